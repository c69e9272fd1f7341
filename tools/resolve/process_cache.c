#include "resolve/process_cache.h"

pm_process_cache *pm_process_cache_new(const pm_recorded_process *process, pm_profile *profile) {
    pm_process_cache *cache = g_new0(pm_process_cache, 1);
    cache->process = process;
    cache->expiring = g_array_new(FALSE, FALSE, sizeof(pm_expiring_step));
    cache->java = pm_java_frames_new(profile);
    return cache;
}

static void clear_tables(pm_process_cache *cache) {
    pm_table_clear(&cache->calls);
    pm_table_clear(&cache->leaves);
    pm_table_clear(&cache->methods);
    g_array_set_size(cache->expiring, 0);
    cache->holds_from = 0;
}

void pm_process_cache_free(pm_process_cache *cache) {
    if (cache != NULL) {
        clear_tables(cache);
        g_array_unref(cache->expiring);
        pm_java_frames_free(cache->java);
        g_free(cache);
    }
}

void pm_process_cache_catch_up(pm_process_cache *cache, uint64_t stamp) {
    if (cache->generation != cache->process->generation) {
        clear_tables(cache);
    }
    cache->generation = cache->process->generation;
    cache->version = cache->process->runtime->version;
    cache->stamp = stamp;
}

static pm_expiring_step *expiring_at(const pm_process_cache *cache, uint32_t value) {
    return &g_array_index(cache->expiring, pm_expiring_step, pm_step_location(value));
}

pm_step_id pm_process_cache_find_same(const pm_process_cache *cache, const pm_table *table,
                                      uint64_t key, const pm_validity *validity) {
    uint32_t value = pm_table_get(table, key);
    if (!(value & PM_STEP_SPARE)) {
        return validity->expires ? 0 : value; // only one answer can last for ever
    }
    const pm_expiring_step *answer = expiring_at(cache, value);
    return answer->source == validity->source ? answer->step : 0;
}

void pm_process_cache_put(pm_process_cache *cache, pm_table *table, uint64_t key, pm_step_id step,
                          const pm_validity *validity) {
    cache->holds_from = MAX(cache->holds_from, validity->from);
    uint32_t *value = pm_table_at(table, key);
    if (!validity->expires) {
        *value = step;
        return;
    }
    if (!(*value & PM_STEP_SPARE)) {
        *value = cache->expiring->len << PM_STEP_SHIFT | PM_STEP_SPARE;
        pm_array_extend(cache->expiring, sizeof(pm_expiring_step));
    }
    *expiring_at(cache, *value) =
        (pm_expiring_step){validity->source, validity->last, step, cache->version};
}
