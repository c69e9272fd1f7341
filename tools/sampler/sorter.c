#include "sampler/sorter.h"

struct pm_record_sorter {
    const pm_sampling_plan *plan;
    GPtrArray *records;
};

static GPtrArray *new_list(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)pm_kept_record_unref);
}

pm_record_sorter *pm_record_sorter_new(const pm_sampling_plan *plan) {
    pm_record_sorter *sorter = g_new(pm_record_sorter, 1);
    *sorter = (pm_record_sorter){plan, new_list()};
    return sorter;
}

void pm_record_sorter_free(pm_record_sorter *sorter) {
    if (sorter != NULL) {
        g_ptr_array_unref(sorter->records);
        g_free(sorter);
    }
}

void pm_record_sorter_add(pm_record_sorter *sorter, const pm_record *record) {
    pm_kept_record *kept = pm_kept_record_new(record, sorter->plan->recording);
    kept->record->time += (uint64_t)sorter->plan->clock_offset;
    g_ptr_array_add(sorter->records, kept);
}

static uint64_t time_of(const pm_kept_record *kept) {
    return kept->record->time;
}

static int compare_times(const void *first, const void *second) {
    uint64_t left = time_of(*(pm_kept_record *const *)first);
    uint64_t right = time_of(*(pm_kept_record *const *)second);
    return (left > right) - (left < right);
}

GPtrArray *pm_record_sorter_take(pm_record_sorter *sorter, uint64_t time) {
    GPtrArray *taken = sorter->records;
    g_ptr_array_sort(taken, compare_times);
    guint count = taken->len;
    while (count > 0 && time_of(taken->pdata[count - 1]) > time) {
        count--;
    }
    sorter->records = new_list();
    for (guint i = count; i < taken->len; i++) {
        g_ptr_array_add(sorter->records, g_atomic_rc_box_acquire(taken->pdata[i]));
    }
    g_ptr_array_set_size(taken, (int)count);
    return taken;
}
