// Gives each distinct piece of text or bytes a number, counting from 0. It runs for every frame of
// every sample, where GHashTable's byte-wise hash would take most of the time.
#pragma once

#include "base/table.h"

#include <stdbool.h>
#include <string.h>

G_BEGIN_DECLS

// Not terminated.
typedef struct {
    const char *text;
    size_t size;
} pm_piece;

typedef struct {
    pm_table by_hash;
    GArray *pieces; // pm_piece
    GStringChunk *storage;
} pm_interner;

#define PM_INTERNER_ABSENT UINT32_MAX
#define PM_INTERNER_BATCH 128

void pm_interner_init(pm_interner *interner);
void pm_interner_clear(pm_interner *interner);

// The number of the text, or PM_INTERNER_ABSENT.
uint32_t pm_interner_find(const pm_interner *interner, const char *text, size_t size);
// As pm_interner_find, for up to PM_INTERNER_BATCH texts. Their waits for memory overlap.
void pm_interner_find_all(const pm_interner *interner, const pm_piece *texts, size_t count,
                          uint32_t *numbers);
// The number of the text, which is copied if it is new. It then has the highest number.
uint32_t pm_interner_add(pm_interner *interner, const char *text, size_t size);

// The piece is terminated, and stays in place for as long as the interner lives.
static inline pm_piece pm_interner_piece(const pm_interner *interner, uint32_t number) {
    return g_array_index(interner->pieces, pm_piece, number);
}

static inline const char *pm_interner_text(const pm_interner *interner, uint32_t number) {
    return pm_interner_piece(interner, number).text;
}

// Whether the piece has this number, which may be PM_INTERNER_ABSENT.
static inline bool pm_interner_is(const pm_interner *interner, uint32_t number, pm_piece piece) {
    if (number == PM_INTERNER_ABSENT) {
        return false;
    }
    pm_piece known = pm_interner_piece(interner, number);
    return known.size == piece.size && memcmp(known.text, piece.text, piece.size) == 0;
}

G_END_DECLS
