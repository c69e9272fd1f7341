// The frames that each location stands for.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

enum { PM_FRAMES_AT_HAND = 4 };

// Half a cache line, which for most locations holds all that a sample needs.
typedef struct {
    uint32_t count : 31;  // 0 for a gap, and for a location that is named only at the end
    uint32_t inlines : 1; // its code has inlined frames, here or elsewhere
    uint32_t innermost;   // replaces the last frame when no Java frame follows
    uint32_t function;    // the name of the first frame: the same at any tier and address
    uint32_t callee;      // the function last seen called from here; see callers.h
    uint32_t frames[PM_FRAMES_AT_HAND]; // outermost first; when there are more, [0] says where
} pm_meaning;

// A location's frames, as whoever names it gives them.
typedef struct {
    uint32_t location, count, innermost, function;
    uint32_t inlines;
} pm_definition;

typedef struct {
    GArray *all;  // pm_meaning, by location
    GArray *more; // the frames of those that have many
} pm_meanings;

void pm_meanings_init(pm_meanings *meanings);
void pm_meanings_clear(pm_meanings *meanings);
void pm_meanings_define(pm_meanings *meanings, const pm_definition *definition,
                        const uint32_t *frames);

static inline pm_meaning *pm_meaning_of(const pm_meanings *meanings, uint32_t location) {
    return &g_array_index(meanings->all, pm_meaning, location);
}

static inline const uint32_t *pm_meaning_frames(const pm_meanings *meanings,
                                                const pm_meaning *meaning) {
    return meaning->count <= PM_FRAMES_AT_HAND
               ? meaning->frames
               : &g_array_index(meanings->more, uint32_t, meaning->frames[0]);
}

G_END_DECLS
