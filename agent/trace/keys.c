#include "keys.h"

#include <search.h>
#include <stdlib.h>

typedef struct {
    const void *key;
    size_t size;
    uint32_t number;
} entry;

static int compare(const void *left, const void *right) {
    const entry *first = left;
    const entry *second = right;
    if (first->size != second->size) {
        return first->size < second->size ? -1 : 1;
    }
    return memcmp(first->key, second->key, first->size);
}

uint32_t *pm_keys_find(const pm_keys *keys, const void *key, size_t size) {
    entry wanted = {key, size, 0};
    entry **found = tfind(&wanted, &keys->root, compare);
    return found != NULL ? &(*found)->number : NULL;
}

uint32_t *pm_keys_add(pm_keys *keys, const void *key, size_t size) {
    uint32_t *number = pm_keys_find(keys, key, size);
    if (number != NULL) {
        return number;
    }
    entry *added = malloc(sizeof *added + size);
    if (added == NULL) {
        return NULL;
    }
    *added = (entry){memcpy(added + 1, key, size), size, 0};
    if (tsearch(added, &keys->root, compare) == NULL) {
        free(added);
        return NULL;
    }
    keys->memory += 2 * sizeof *added + size;
    return &added->number;
}

void pm_keys_clear(pm_keys *keys) {
    tdestroy(keys->root, free);
    *keys = (pm_keys){0};
}
