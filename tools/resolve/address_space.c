#include "resolve/address_space.h"

void pm_address_space_clear(pm_address_space *space) {
    g_clear_pointer(&space->regions, g_array_unref);
}

void pm_address_space_copy(pm_address_space *space, const pm_address_space *from) {
    pm_address_space_clear(space);
    space->regions = from->regions != NULL ? g_array_copy(from->regions) : NULL;
}

static pm_region *region_at(const pm_address_space *space, guint index) {
    return &g_array_index(space->regions, pm_region, index);
}

static guint first_ending_after(const pm_address_space *space, uint64_t address) {
    guint low = 0;
    for (guint high = space->regions->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (region_at(space, middle)->end <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool mean_the_same(const pm_region *a, const pm_region *b) {
    return a->module == b->module &&
           (a->module == NULL || a->start - a->offset == b->start - b->offset);
}

bool pm_address_space_map(pm_address_space *space, pm_region region, bool executable) {
    if (region.end <= region.start) {
        return false;
    }
    if (space->regions == NULL) {
        space->regions = g_array_new(FALSE, FALSE, sizeof(pm_region));
    }
    guint first = first_ending_after(space, region.start);
    guint past = first;
    bool changed = false;
    for (; past < space->regions->len && region_at(space, past)->start < region.end; past++) {
        changed |= !executable || !mean_the_same(region_at(space, past), &region);
    }

    pm_region pieces[3];
    guint count = 0;
    if (first < past && region_at(space, first)->start < region.start) {
        pieces[count] = *region_at(space, first);
        pieces[count++].end = region.start;
    }
    if (executable) {
        pieces[count++] = region;
    }
    if (first < past && region_at(space, past - 1)->end > region.end) {
        pieces[count] = *region_at(space, past - 1);
        pieces[count].offset += region.end - pieces[count].start;
        pieces[count++].start = region.end;
    }
    g_array_remove_range(space->regions, first, past - first);
    g_array_insert_vals(space->regions, first, pieces, count);
    return changed;
}

const pm_region *pm_address_space_find(const pm_address_space *space, uint64_t address) {
    if (space->regions == NULL) {
        return NULL;
    }
    guint index = first_ending_after(space, address);
    return index < space->regions->len && region_at(space, index)->start <= address
               ? region_at(space, index)
               : NULL;
}

void pm_address_space_list_modules(const pm_address_space *space, GHashTable *modules) {
    for (guint i = 0; space->regions != NULL && i < space->regions->len; i++) {
        if (region_at(space, i)->module != NULL) {
            g_hash_table_add(modules, region_at(space, i)->module);
        }
    }
}
