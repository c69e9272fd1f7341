// A hash table from 64-bit keys to pointers that are not null. All zero is an empty table. Nothing
// is ever removed, and the caller locks. uthash would add 56 bytes to each of a JVM's methods.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    const void *value;
} pm_pointer_table_slot;

typedef struct {
    pm_pointer_table_slot *slots;
    size_t capacity, count;
} pm_pointer_table;

void pm_pointer_table_free(pm_pointer_table *table);
// The key's value, or null.
const void *pm_pointer_table_get(const pm_pointer_table *table, uint64_t key);
// Adds or replaces. False when memory has run out.
bool pm_pointer_table_set(pm_pointer_table *table, uint64_t key, const void *value);
// A key for a string.
uint64_t pm_string_hash(const char *string);
