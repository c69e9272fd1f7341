// The frames that each location stands for.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

enum { PM_FRAMES_AT_HAND = 5 };

// Half a cache line, which for most locations holds all that a sample needs.
typedef struct {
    uint32_t count : 23;  // 0 for a gap, and for a location that is named only at the end
    uint32_t inlines : 1; // its code has inlined frames, here or elsewhere
    uint32_t calls : 8;   // how many were seen from here, up to PM_CALLS_CONVINCING
    uint32_t function;    // the name of the first frame: the same at any tier and address
    uint32_t callee;      // the function last seen called from here; see callers.h
    uint32_t frames[PM_FRAMES_AT_HAND]; // outermost first; when there are more, [0] says where
} pm_location;

// A location's frames, as whoever names it gives them.
typedef struct {
    uint32_t location, count, function;
    uint32_t thread; // of the profile, whose stacks start here; else 0
    bool inlines;
} pm_definition;

typedef struct {
    GArray *all;  // pm_location, by id
    GArray *more; // the frames of those that have many
} pm_location_table;

void pm_location_table_init(pm_location_table *table);
void pm_location_table_clear(pm_location_table *table);
void pm_location_table_define(pm_location_table *table, const pm_definition *definition,
                              const uint32_t *frames);

static inline pm_location *pm_location_at(const pm_location_table *table, uint32_t id) {
    return &g_array_index(table->all, pm_location, id);
}

static inline const uint32_t *pm_location_frames(const pm_location_table *table,
                                                 const pm_location *location) {
    return location->count <= PM_FRAMES_AT_HAND
               ? location->frames
               : &g_array_index(table->more, uint32_t, location->frames[0]);
}

G_END_DECLS
