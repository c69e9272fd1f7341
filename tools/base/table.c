#include "base/table.h"

#include <string.h>

enum { FIRST_CAPACITY = 64 };

void pm_table_clear(pm_table *table) {
    g_free(table->slots);
    *table = (pm_table){0};
}

void pm_table_grow(pm_table *table) {
    pm_table grown = {.capacity = MAX(table->capacity * 2, FIRST_CAPACITY)};
    // Not g_new0: probing reads before it writes, which would fault each fresh page twice.
    grown.slots = g_new(pm_table_slot, grown.capacity);
    pm_memory_advise_huge(grown.slots, sizeof *grown.slots * grown.capacity);
    explicit_bzero(grown.slots, sizeof *grown.slots * grown.capacity);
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
