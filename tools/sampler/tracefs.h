// The kernel's tracepoints, and the probes that `perf probe` has made, by name.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct {
    char *name; // SYSTEM:NAME
    uint64_t id;
} pm_tracepoint;

// Those that SYSTEM:NAME matches, as pm_tracepoint in the order of their names. Both parts may
// have `*` and `?`. Fails when there is none.
GArray *pm_tracefs_find(const char *pattern, GError **error);

G_END_DECLS
