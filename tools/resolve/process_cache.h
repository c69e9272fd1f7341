// What one profile remembers about one process: the step for each address and method in it.
#pragma once

#include "base/table.h"
#include "resolve/java_frames.h"
#include "resolve/step.h"
#include "resolve/tasks.h"

G_BEGIN_DECLS

// An answer from a journal that may cease to hold.
typedef struct {
    const void *source; // the pm_code or pm_method that it was made from
    uint64_t last;      // the last time for which it holds, on the runtime's clock
    pm_step_id step;
    uint32_t version; // the runtime's, when that was checked
} pm_expiring_step;

typedef struct {
    const pm_recorded_process *process;
    uint32_t generation, version; // the process's and its runtime's, as last seen
    // Changes whenever a stack that was followed earlier may mean something else.
    uint64_t stamp;
    // Every answer holds from this time on. An older sample must ask the journal.
    uint64_t holds_from;
    // The values are steps, or with PM_STEP_SPARE an index of `expiring` in a location's place.
    // Calls are few and hot, so they are kept apart from the sampled instructions, which are many
    // and cold.
    pm_table calls, leaves, methods;
    GArray *expiring; // pm_expiring_step
    pm_java_frames *java;

    // For the profile's report:
    bool chained;   // some samples had frame-pointer chains
    bool monotonic; // their event's times are on CLOCK_MONOTONIC
} pm_process_cache;

// `process` and `profile` are borrowed.
pm_process_cache *pm_process_cache_new(const pm_recorded_process *process, pm_profile *profile);
void pm_process_cache_free(pm_process_cache *cache);

// Whether the process has changed since the cache last caught up with it.
static inline bool pm_process_cache_is_behind(const pm_process_cache *cache) {
    return cache->generation != cache->process->generation ||
           cache->version != cache->process->runtime->version;
}

// `stamp` is one that no cache has had.
void pm_process_cache_catch_up(pm_process_cache *cache, uint64_t stamp);

// The step that one of the cache's tables has for `key` at `time`, or 0. Lowers `*last` to the last
// time for which it holds.
static inline pm_step_id pm_process_cache_get(const pm_process_cache *cache, const pm_table *table,
                                              uint64_t key, uint64_t time, uint64_t *last) {
    uint32_t value = time >= cache->holds_from ? pm_table_get(table, key) : 0;
    if (!(value & PM_STEP_SPARE)) {
        return value;
    }
    const pm_expiring_step *answer =
        &g_array_index(cache->expiring, pm_expiring_step, pm_step_location(value));
    if (time > answer->last || answer->version != cache->version) {
        return 0;
    }
    *last = MIN(*last, answer->last);
    return answer->step;
}

// What a journal says of an address or a method.
typedef struct {
    const void *source;
    uint64_t from, last;
    bool expires; // `last` is finite, or the journal still grows
} pm_validity;

// The step that the table has for `key`, whatever its time, if it was made from the same; else 0.
pm_step_id pm_process_cache_find_same(const pm_process_cache *cache, const pm_table *table,
                                      uint64_t key, const pm_validity *validity);
void pm_process_cache_put(pm_process_cache *cache, pm_table *table, uint64_t key, pm_step_id step,
                          const pm_validity *validity);

G_END_DECLS
