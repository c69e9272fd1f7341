#include "live/timetable.h"

#include "host/system.h"

// The last interval takes what little comes after its planned end.
static bool leaves_only_a_stub(const pm_timetable *table, uint64_t cut, uint64_t end) {
    return cut + MIN(table->interval / 10, 200 * PM_MILLISECOND) >= end;
}

// Cuts stay on multiples of the interval, however late one of them comes.
static void plan_cut(pm_timetable *table, uint64_t after) {
    table->next_cut = PM_NEVER;
    if (table->interval == 0) {
        return;
    }
    uint64_t cut = table->start + ((after - table->start) / table->interval + 1) * table->interval;
    if (!leaves_only_a_stub(table, cut, table->deadline)) {
        table->next_cut = cut;
    }
}

void pm_timetable_init(pm_timetable *table, uint64_t start, uint64_t duration, uint64_t interval) {
    *table = (pm_timetable){.start = start,
                            .interval = interval,
                            .deadline = duration != 0 ? start + duration : PM_NEVER,
                            .open_since = start,
                            .cuts = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    plan_cut(table, start);
}

void pm_timetable_clear(pm_timetable *table) {
    g_clear_pointer(&table->cuts, g_array_unref);
}

void pm_timetable_cut(pm_timetable *table, uint64_t time) {
    g_array_append_val(table->cuts, time);
    plan_cut(table, MAX(time, table->next_cut));
}

void pm_timetable_stop(pm_timetable *table, uint64_t time) {
    table->next_cut = table->deadline = PM_NEVER;
    GArray *cuts = table->cuts;
    if (cuts->len > 0 &&
        leaves_only_a_stub(table, g_array_index(cuts, uint64_t, cuts->len - 1), time)) {
        g_array_set_size(cuts, cuts->len - 1);
    }
}

uint64_t pm_timetable_open_until(const pm_timetable *table) {
    return table->cuts->len > 0 ? g_array_index(table->cuts, uint64_t, 0) : PM_NEVER;
}

void pm_timetable_close(pm_timetable *table) {
    table->open_since = pm_timetable_open_until(table);
    g_array_remove_index(table->cuts, 0);
}
