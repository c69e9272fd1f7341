#include "import/pprof/columns.h"

#include "profile/measure.h"

#include <string.h>

static const char *type_of(const Pprof__Profile *message, size_t column) {
    return pm_pprof_string(message, message->sample_types[column]->type);
}

// Other counts, such as `alloc_objects`, are estimates that were scaled up.
static bool counts_samples(const Pprof__Profile *message, size_t column) {
    return strcmp(type_of(message, column), "samples") == 0 ||
           strcmp(type_of(message, column), "calls") == 0;
}

static pm_period_unit find_unit(const char *name, uint64_t *scale) {
    static const struct {
        const char *name;
        pm_period_unit unit;
        uint64_t scale;
    } units[] = {{"nanoseconds", PM_PERIOD_NANOSECONDS, 1},
                 {"microseconds", PM_PERIOD_NANOSECONDS, 1000},
                 {"milliseconds", PM_PERIOD_NANOSECONDS, 1000000},
                 {"seconds", PM_PERIOD_NANOSECONDS, 1000000000},
                 {"bytes", PM_PERIOD_BYTES, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (strcmp(name, units[i].name) == 0) {
            *scale = units[i].scale;
            return units[i].unit;
        }
    }
    *scale = 1;
    return PM_PERIOD_EVENTS;
}

static void add_event(const Pprof__Profile *message, size_t column, pm_recording *recording,
                      GArray *all) {
    const Pprof__ValueType *type = message->sample_types[column];
    pm_pprof_columns columns = {column, 1, PM_NO_COLUMN};
    pm_event event = {.name = "", .unit = PM_PERIOD_SAMPLES};
    if (counts_samples(message, column)) {
        columns.count = column;
    } else {
        event.name = (char *)pm_measure_event_of_type(type_of(message, column));
        event.unit = find_unit(pm_pprof_string(message, type->unit), &columns.scale);
        columns.count = counts_samples(message, 0) ? 0 : PM_NO_COLUMN;
        event.weighted =
            columns.count == PM_NO_COLUMN || type->type == message->default_sample_type;
    }
    event.uncounted =
        columns.count == PM_NO_COLUMN || pm_pprof_comment(message, PM_PPROF_UNCOUNTED) != NULL;
    const char *own_name = pm_pprof_comment(message, PM_PPROF_EVENT);
    event.name = own_name != NULL ? (char *)own_name : event.name;
    pm_recording_add_event(recording, &event);
    g_array_append_val(all, columns);
}

// Without a word on it, pprof shows the last column.
static size_t default_column(const Pprof__Profile *message) {
    for (size_t column = 0; column < message->n_sample_types; column++) {
        if (message->sample_types[column]->type == message->default_sample_type &&
            !counts_samples(message, column)) {
            return column;
        }
    }
    return message->n_sample_types - 1;
}

GArray *pm_pprof_columns_find(const Pprof__Profile *message, pm_recording *recording) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(pm_pprof_columns));
    size_t first = default_column(message);
    add_event(message, first, recording, all);
    for (size_t column = 0; column < message->n_sample_types; column++) {
        if (column != first && !counts_samples(message, column)) {
            add_event(message, column, recording, all);
        }
    }
    return all;
}
