// A map from byte strings to numbers. It belongs to one thread at a time; a zeroed one is empty.
#pragma once

#include "buffer.h"

typedef struct {
    void *root;
    size_t memory; // about the bytes that it holds
} pm_keys;

// Where the key's number is kept, or null.
uint32_t *pm_keys_find(const pm_keys *keys, const void *key, size_t size);
// The same, but a new key is copied in with the number 0. Null when memory has run out.
uint32_t *pm_keys_add(pm_keys *keys, const void *key, size_t size);
void pm_keys_clear(pm_keys *keys);
