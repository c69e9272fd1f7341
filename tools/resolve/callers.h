// Restores the callers that frame-pointer chains skip.
//
// A sample in a prologue, an epilogue or a frameless function goes straight from that function to
// the call site in its caller's caller. When the other samples show one function being called from
// that site, it is the candidate. A site with few samples may have other callees, so the candidate
// is taken only if the site was seen often, or if it is the only function seen to call the sampled
// one. Otherwise the gap is shown as `[unknown caller]`.
//
// A call of a Java method now and then passes through HotSpot's own code, which links it or stops
// for a safepoint. So that code is a candidate only at a site that calls nothing else.
#pragma once

#include "profile/profile.h"
#include "resolve/location_table.h"
#include "resolve/step.h"

G_BEGIN_DECLS

enum { PM_CALLS_PENDING = 16, PM_CALLS_CONVINCING = 32 };
// Added to a function of HotSpot's that Java code has called.
#define PM_CALLS_INTO_JVM (UINT32_C(1) << 31)

// The evidence: which functions each call site was seen to call. All zero is none.
typedef struct {
    pm_table seen; // (location, function); function 0 is a gap
    // The latest keys, which are added once their slots have come into the cache; 0 for none.
    uint64_t pending[PM_CALLS_PENDING];
    unsigned oldest;
} pm_calls;

static inline void pm_calls_push(pm_calls *calls, uint64_t key) {
    uint64_t *oldest = &calls->pending[calls->oldest++ % PM_CALLS_PENDING];
    if (*oldest != 0) {
        *pm_table_at(&calls->seen, *oldest) = 1;
    }
    *oldest = key;
    pm_table_prefetch(&calls->seen, key);
}

// `function` is that of the step `callee`.
static inline void pm_calls_see(pm_calls *calls, pm_location_table *locations, pm_step_id caller,
                                pm_step_id callee, uint32_t function) {
    uint32_t site = pm_step_location(caller);
    pm_location *known = pm_location_at(locations, site);
    if (pm_step_sort(caller) == PM_STEP_JAVA && pm_step_sort(callee) == PM_STEP_JVM) {
        function |= PM_CALLS_INTO_JVM;
    }
    known->calls += function != 0 && known->calls < PM_CALLS_CONVINCING;
    if (known->callee != function && known->count > 0) {
        known->callee = function;
        pm_calls_push(calls, pm_table_pair(site, function));
    }
}

typedef struct pm_callers pm_callers;

// All arguments are borrowed.
pm_callers *pm_callers_new(pm_profile *profile, const pm_location_table *locations,
                           pm_calls *calls);
void pm_callers_free(pm_callers *callers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_callers, pm_callers_free)

// Adds below the profile's node `parent` whatever the gap between `site` and `callee` hides.
// Returns the last node of it, and sets `restored` if that holds a caller.
uint32_t pm_callers_fill(pm_callers *callers, uint32_t parent, pm_step_id site, pm_step_id gap,
                         pm_step_id callee, bool *restored);

G_END_DECLS
