// Gives each distinct piece of text a number, counting from 0. It runs for every frame of every
// sample, where GHashTable's byte-wise hash would take most of the time.
#pragma once

#include "base/table.h"

#include <stdbool.h>
#include <string.h>

G_BEGIN_DECLS

typedef struct {
    const char *text; // terminated
    size_t size;
} pm_piece;

typedef struct {
    pm_table by_hash;
    GArray *pieces; // pm_piece
    GStringChunk *storage;
} pm_pool;

#define PM_POOL_ABSENT UINT32_MAX

void pm_pool_init(pm_pool *pool);
void pm_pool_clear(pm_pool *pool);

// The number of the text, or PM_POOL_ABSENT.
uint32_t pm_pool_find(const pm_pool *pool, const char *text, size_t size);
// The number of the text, which is copied if it is new. It then has the highest number.
uint32_t pm_pool_add(pm_pool *pool, const char *text, size_t size);

// The text stays in place for as long as the pool lives.
static inline const char *pm_pool_text(const pm_pool *pool, uint32_t number) {
    return g_array_index(pool->pieces, pm_piece, number).text;
}

G_END_DECLS
