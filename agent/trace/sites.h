// The methods that have ever been chosen for tracing, by the number that their code passes to the
// hooks. A frame can run rewritten code long after its class was restored, so a site is never
// freed; tracing the method again finds the same one. Any thread may call these.
#pragma once

#include "class_rewrite.h"
#include "perfmap/trace.h"
#include "probes.h"

#include <stdatomic.h>

typedef struct {
    uint32_t number;
    pm_probe_method method;   // in UTF-8
    atomic_bool in_jdk;       // the boot loader has defined a class with this method
    atomic_bool lacks_probes; // a copy of it was to fire probes, and was not rewritten
    atomic_bool warned;       // the JVM's stderr has been told that it cannot be traced
    // The last tallies that were told that the method is traced, and that it is not.
    atomic_uint traced_in, refused_in;
} pm_trace_site;

// Null when there are too many, or memory has run out.
pm_trace_site *pm_trace_site_for(const pm_class_method *method);

extern pm_trace_site *_Atomic pm_trace_sites[PM_TRACE_MAX_SITES];

// Null for a number that is no site's.
static inline pm_trace_site *pm_trace_site_at(uint32_t number) {
    return number < PM_TRACE_MAX_SITES ? pm_trace_sites[number] : NULL;
}
