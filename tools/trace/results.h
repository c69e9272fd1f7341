// What a trace found, added up over the tallies (perfmap/trace.h) of any number of JVMs.
// Results belong to one thread.
#pragma once

#include "jvm/link.h"
#include "trace/calls.h"

G_BEGIN_DECLS

// Methods that several class loaders or JVMs define under one name are one. Names are printable.
typedef struct {
    char *name;      // com.shop.Cart.total
    char *signature; // the same with its parameter types
    char *refusal;   // why it is not traced, everywhere or somewhere; or null
    bool traced;
    uint64_t calls, exceptions;        // of those that ended and were slow enough
    uint64_t quick, unfinished;        // the other calls
    uint64_t total, shortest, longest; // nanoseconds
    uint64_t *rows[PM_TALLY_ROWS];     // the histogram; null where empty
} pm_traced_method;

typedef struct {
    GPtrArray *methods; // pm_traced_method, in the order of their appearance
    GHashTable *by_signature;
    uint8_t matches[PM_TRACE_MAX_PATTERNS]; // pm_trace_match
    uint64_t dropped;
    pm_traced_calls *calls; // or null
} pm_trace_results;

// The results keep the stacks too if they are given `calls`, which they take over.
pm_trace_results *pm_trace_results_new(pm_traced_calls *calls);
void pm_trace_results_free(pm_trace_results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_trace_results, pm_trace_results_free)

// Adds a copy of a tally, in which nothing is trusted. At damage, what came before it is kept.
bool pm_trace_results_add(pm_trace_results *results, const uint8_t *tally, size_t size,
                          const pm_tally_origin *origin, GError **error);
// Adds the tally of a link as it is now, if there is one.
bool pm_trace_results_read(pm_trace_results *results, const pm_agent_link *link, GError **error);

// The duration that `percent` of the calls did not exceed, to within 2%. There must be calls.
uint64_t pm_traced_method_percentile(const pm_traced_method *method, unsigned percent);

G_END_DECLS
