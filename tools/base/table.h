// A hash table from 64-bit keys to non-zero 32-bit values, for the paths that run per frame of
// every sample. GHashTable costs three cache misses and two indirect calls where this costs one
// miss. All zero is an empty table.
#pragma once

#include "base/memory.h"

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t value;
} pm_table_slot;

typedef struct {
    pm_table_slot *slots;
    uint32_t capacity; // 0 or a power of two
    uint32_t room;     // keys that may still be added before the table must grow
} pm_table;

// Frees the slots and leaves the table empty.
void pm_table_clear(pm_table *table);
void pm_table_grow(pm_table *table);

// The hash's top bits, so that growing the table reads and writes it in order.
static inline uint32_t pm_table_home(const pm_table *table, uint64_t key) {
    return (uint32_t)((((key ^ (key >> 29)) * UINT64_C(0x9e3779b97f4a7c15)) >> 32) *
                          table->capacity >>
                      32);
}

PM_PREFETCHER void pm_table_prefetch(const pm_table *table, uint64_t key) {
    if (table->capacity > 0) {
        // The slot, or the one after it, may reach into the next cache line.
        const char *slot = (const char *)&table->slots[pm_table_home(table, key)];
        __builtin_prefetch(slot);
        __builtin_prefetch(slot + 2 * sizeof(pm_table_slot) - 1);
    }
}

static inline pm_table_slot *pm_table_probe(const pm_table *table, uint64_t key) {
    uint32_t mask = table->capacity - 1;
    uint32_t at = pm_table_home(table, key);
    while (table->slots[at].value != 0 && table->slots[at].key != key) {
        at = (at + 1) & mask;
    }
    return &table->slots[at];
}

// The key's value, or 0.
static inline uint32_t pm_table_get(const pm_table *table, uint64_t key) {
    return table->capacity > 0 ? pm_table_probe(table, key)->value : 0;
}

// Where the key's value is kept, until the next addition. For a new key it holds 0, and the caller
// stores the value.
static inline uint32_t *pm_table_at(pm_table *table, uint64_t key) {
    if (G_UNLIKELY(table->room == 0)) {
        pm_table_grow(table);
    }
    pm_table_slot *slot = pm_table_probe(table, key);
    if (slot->value == 0) {
        slot->key = key;
        table->room--;
    }
    return &slot->value;
}

static inline uint64_t pm_table_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

G_END_DECLS
