#include "table.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4096 };

// Fibonacci hashing: the high half of the product depends on all of the key.
static uint64_t mix(uint64_t key) {
    uint64_t product = key * UINT64_C(0x9e3779b97f4a7c15);
    return product ^ product >> 32;
}

static pm_pointer_table_slot *find_slot(const pm_pointer_table *table, uint64_t key) {
    for (size_t at = mix(key);; at++) {
        pm_pointer_table_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (slot->value == NULL || slot->key == key) {
            return slot;
        }
    }
}

static bool grow(pm_pointer_table *table) {
    size_t capacity = table->capacity > 0 ? table->capacity * 2 : FIRST_CAPACITY;
    pm_pointer_table grown = {calloc(capacity, sizeof(pm_pointer_table_slot)), capacity,
                              table->count};
    if (grown.slots == NULL) {
        return false;
    }
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->slots[i].value != NULL) {
            *find_slot(&grown, table->slots[i].key) = table->slots[i];
        }
    }
    free(table->slots);
    *table = grown;
    return true;
}

void pm_pointer_table_free(pm_pointer_table *table) {
    free(table->slots);
    *table = (pm_pointer_table){0};
}

const void *pm_pointer_table_get(const pm_pointer_table *table, uint64_t key) {
    return table->capacity > 0 ? find_slot(table, key)->value : NULL;
}

bool pm_pointer_table_set(pm_pointer_table *table, uint64_t key, const void *value) {
    if (table->count >= table->capacity / 4 * 3 && !grow(table)) {
        return false;
    }
    pm_pointer_table_slot *slot = find_slot(table, key);
    table->count += slot->value == NULL;
    *slot = (pm_pointer_table_slot){key, value};
    return true;
}

uint64_t pm_string_hash(const char *string) {
    size_t size = strlen(string);
    uint64_t hash = size;
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, string += sizeof word) {
        memcpy(&word, string, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; size > 0; size--) {
        word = word << 8 | (uint8_t)*string++;
    }
    return mix(hash ^ word);
}
