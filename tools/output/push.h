// Sends profiles to a collector, by OTLP over HTTP. Threads of its own encode and send them, from a
// queue of bounded size, so the caller never waits for the network. The functions belong to one
// thread. No message shows a header's value, or the password or query of the URL.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

typedef struct pm_push pm_push;

// In profiles. One that was split into several requests is dropped if any of them was.
typedef struct {
    uint64_t sent, dropped;
} pm_push_totals;

// `url` is the collector's base, as in OTEL_EXPORTER_OTLP_ENDPOINT. Checks it and the other
// OTEL_EXPORTER_OTLP_* variables, but connects to nothing yet.
pm_push *pm_push_new(const char *url, GError **error);
// Drops what was not sent.
void pm_push_free(pm_push *push);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_push, pm_push_free)

// Takes the profile, which should have the detail of the format "otlp". When the queue is full, the
// oldest profile is dropped.
void pm_push_add(pm_push *push, pm_profile *profile);
// The next sentence for the user, such as why the collector refuses; or null. The caller frees it.
// A lasting failure is told once, and so is its end.
char *pm_push_next_message(pm_push *push);
// Goes on sending until the queue is empty, for at most the time of OTEL_EXPORTER_OTLP_TIMEOUT
// (10 s), and drops the rest. Nothing may be added afterwards; messages may still be waiting.
pm_push_totals pm_push_finish(pm_push *push);

G_END_DECLS
