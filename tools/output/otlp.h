// A profile as requests of OTLP, the OpenTelemetry protocol: one resource for each process, and in
// it one profile for each event.
#pragma once

#include "output/output.h"

G_BEGIN_DECLS

// Of one request. Its size is counted as a store that turns it into pprof would count it.
typedef struct {
    size_t samples, bytes;
} pm_otlp_limits;

// Each request stands by itself. The callee may take a reference.
typedef void (*pm_otlp_receiver)(GBytes *request, void *data);

// A profile without samples gives no request.
void pm_otlp_encode(const pm_report *report, pm_otlp_limits limits, pm_otlp_receiver receive,
                    void *data);

G_END_DECLS
