#include "base/interner.h"

#include "base/cursor.h"

enum { STEP = 16 };

void pm_interner_init(pm_interner *interner) {
    *interner = (pm_interner){.pieces = g_array_new(FALSE, FALSE, sizeof(pm_piece)),
                              .storage = g_string_chunk_new(1 << 16)};
}

void pm_interner_clear(pm_interner *interner) {
    pm_table_clear(&interner->by_hash);
    g_clear_pointer(&interner->pieces, g_array_unref);
    g_clear_pointer(&interner->storage, g_string_chunk_free);
}

// Folds STEP bytes into the hash with one wide multiplication.
static inline uint64_t mix(uint64_t hash, const void *bytes) {
    unsigned __int128 product =
        (unsigned __int128)(pm_word_at(bytes, 0) ^ UINT64_C(0x9e3779b97f4a7c15)) *
        (pm_word_at(bytes, 1) ^ UINT64_C(0xc2b2ae3d27d4eb4f) ^ hash);
    return hash ^ (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_of(const char *text, size_t size) {
    uint64_t hash = size;
    if (size < STEP) {
        char padded[STEP] = {0};
        memcpy(padded, text, size);
        return mix(hash, padded);
    }
    for (size_t at = 0; at + STEP < size; at += STEP) {
        hash = mix(hash, text + at);
    }
    return mix(hash, text + size - STEP);
}

// Most texts differ near an end, and a fixed amount of work leaves no branch to mispredict.
static inline uint64_t hash_of_ends(const char *text, size_t size) {
    if (size < 2 * STEP) {
        return hash_of(text, size);
    }
    return mix(mix(mix(size, text), text + STEP), text + size - STEP);
}

// Leaves `key` at the text's key, or at the free one that it would get. Of several texts with
// the same ends, the first has their hash as its key and the others that of their whole.
static inline uint32_t search(const pm_interner *interner, const char *text, size_t size,
                              uint64_t *key) {
    *key = hash_of_ends(text, size);
    for (bool first = true;; first = false) {
        uint32_t value = pm_table_get(&interner->by_hash, *key);
        if (value == 0) {
            return PM_INTERNER_ABSENT;
        }
        if (pm_interner_is(interner, value - 1, (pm_piece){text, size})) {
            return value - 1;
        }
        *key = first ? ~hash_of(text, size) : *key + 1;
    }
}

uint32_t pm_interner_find(const pm_interner *interner, const char *text, size_t size) {
    uint64_t key = 0;
    return search(interner, text, size, &key);
}

// A look-up follows three pointers, each likely to miss the cache. Every pass follows one of them
// for all the texts, and starts the loads of the next.
void pm_interner_find_all(const pm_interner *interner, const pm_piece *texts, size_t count,
                          uint32_t *numbers) {
    uint64_t keys[PM_INTERNER_BATCH];
    for (size_t i = 0; i < count; i++) {
        keys[i] = hash_of_ends(texts[i].text, texts[i].size);
    }
    for (size_t i = 0; i < count; i++) {
        numbers[i] = pm_table_get(&interner->by_hash, keys[i]) - 1; // 0 becomes PM_INTERNER_ABSENT
        if (numbers[i] != PM_INTERNER_ABSENT) {
            __builtin_prefetch(&g_array_index(interner->pieces, pm_piece, numbers[i]));
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] != PM_INTERNER_ABSENT) {
            pm_piece piece = pm_interner_piece(interner, numbers[i]);
            __builtin_prefetch(piece.text);
            __builtin_prefetch(piece.text + piece.size);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] != PM_INTERNER_ABSENT && !pm_interner_is(interner, numbers[i], texts[i])) {
            numbers[i] = pm_interner_find(interner, texts[i].text, texts[i].size);
        }
    }
}

uint32_t pm_interner_add(pm_interner *interner, const char *text, size_t size) {
    uint64_t key = 0;
    uint32_t number = search(interner, text, size, &key);
    if (number != PM_INTERNER_ABSENT) {
        return number;
    }
    pm_piece piece = {g_string_chunk_insert_len(interner->storage, text, (gssize)size), size};
    g_array_append_val(interner->pieces, piece);
    *pm_table_at(&interner->by_hash, key) = interner->pieces->len;
    return interner->pieces->len - 1;
}
