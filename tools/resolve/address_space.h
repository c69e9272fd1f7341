// The executable mappings of one process at one moment. All zero is an empty space.
#pragma once

#include "native/module.h"

G_BEGIN_DECLS

typedef struct {
    uint64_t start, end;
    uint64_t offset;   // in the file, of `start`
    pm_module *module; // null for memory without a file, where generated code lives
    bool is_memfd;     // which may hold a library or generated code
} pm_region;

typedef struct {
    GArray *regions; // sorted and disjoint
} pm_address_space;

void pm_address_space_clear(pm_address_space *space);
void pm_address_space_copy(pm_address_space *space, const pm_address_space *from);

// Replaces whatever lay in the region's range; with `executable` false, by nothing. Returns whether
// an address that was mapped now means something else.
bool pm_address_space_map(pm_address_space *space, pm_region region, bool executable);
// Valid until the next change; null when the address is not executable.
const pm_region *pm_address_space_find(const pm_address_space *space, uint64_t address);

// Adds its modules to a set.
void pm_address_space_list_modules(const pm_address_space *space, GHashTable *modules);

// The binary whose code is in the region; null for generated code, and for a null region.
static inline pm_module *pm_region_binary(const pm_region *region) {
    bool generated = region == NULL || (region->is_memfd && pm_module_elf(region->module) == NULL);
    return generated ? NULL : region->module;
}

G_END_DECLS
