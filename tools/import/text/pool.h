// Gives each distinct piece of text a number, counting from 0. It runs for every frame of every
// sample, where GHashTable's byte-wise hash would take most of the time.
#pragma once

#include "base/table.h"
#include "import/text/lines.h"

typedef struct {
    pm_table by_hash;
    GArray *pieces; // pm_line
    GStringChunk *storage;
} pm_pool;

#define PM_POOL_ABSENT UINT32_MAX
#define PM_POOL_BATCH 64

void pm_pool_init(pm_pool *pool);
void pm_pool_clear(pm_pool *pool);

// The number of the text, or PM_POOL_ABSENT.
uint32_t pm_pool_find(const pm_pool *pool, const char *text, size_t size);
// As pm_pool_find, for up to PM_POOL_BATCH texts. Their waits for memory overlap.
void pm_pool_find_all(const pm_pool *pool, const pm_line *texts, size_t count, uint32_t *numbers);
// The number of the text, which is copied if it is new. It then has the highest number.
uint32_t pm_pool_add(pm_pool *pool, const char *text, size_t size);

// The text is terminated, and stays in place for as long as the pool lives.
static inline const char *pm_pool_text(const pm_pool *pool, uint32_t number) {
    return g_array_index(pool->pieces, pm_line, number).text;
}
