#include "resolve/location_table.h"

#include "base/memory.h"

#include <string.h>

void pm_location_table_init(pm_location_table *table) {
    table->all = g_array_new(FALSE, FALSE, sizeof(pm_location));
    table->more = g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void pm_location_table_clear(pm_location_table *table) {
    g_clear_pointer(&table->all, g_array_unref);
    g_clear_pointer(&table->more, g_array_unref);
}

void pm_location_table_define(pm_location_table *table, const pm_definition *definition,
                              const uint32_t *frames) {
    if (definition->location == table->all->len) {
        pm_array_extend(table->all, sizeof(pm_location));
    }
    pm_location *location = pm_location_at(table, definition->location);
    *location = (pm_location){.count = definition->count,
                              .inlines = definition->inlines,
                              .function = definition->function,
                              .callee = UINT32_MAX};
    if (location->count > PM_FRAMES_AT_HAND) {
        location->frames[0] = table->more->len;
        g_array_append_vals(table->more, frames, location->count);
    } else if (location->count > 0) {
        memcpy(location->frames, frames, location->count * sizeof *frames);
    }
}
