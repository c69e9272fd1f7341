#include "base/table.h"

enum { FIRST_CAPACITY = 64 };

void pm_table_clear(pm_table *table) {
    g_free(table->slots);
    *table = (pm_table){0};
}

void pm_table_grow(pm_table *table) {
    pm_table grown = {.capacity = MAX(table->capacity * 2, FIRST_CAPACITY)};
    grown.slots = pm_memory_new_table(grown.capacity, sizeof *grown.slots);
    grown.room = grown.capacity / 2;
    for (uint32_t i = 0; i < table->capacity; i++) {
        if (table->slots[i].value != 0) {
            *pm_table_probe(&grown, table->slots[i].key) = table->slots[i];
            grown.room--;
        }
    }
    g_free(table->slots);
    *table = grown;
}
