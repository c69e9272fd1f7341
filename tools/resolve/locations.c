#include "resolve/locations.h"

#include "profile/profile.h"

enum { ROLE_BITS = 2 };

void pm_locations_init(pm_locations *locations, pm_unwinder *unwinder) {
    static const pm_location fixed[] = {
        [0] = {.kind = PM_AT_MARK, .name = ""},
        [PM_LOCATION_UNMAPPED] = {.kind = PM_AT_MARK,
                                  .name = PM_NAME_UNKNOWN,
                                  .link = PM_LINK_BROKEN},
        [PM_LOCATION_TRUNCATED] = {.kind = PM_AT_MARK, .name = PM_NAME_TRUNCATED},
        [PM_LOCATION_FOREIGN] = {.kind = PM_AT_MARK, .name = "[guest]"},
        [PM_LOCATION_SKIPPED] = {.kind = PM_AT_GAP},
        [PM_LOCATION_MAYBE_SKIPPED] = {.kind = PM_AT_GAP},
    };
    *locations = (pm_locations){
        .all = g_array_new(FALSE, FALSE, sizeof(pm_location)),
        .unwinder = unwinder,
        .runtimes = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)pm_runtime_unref, NULL),
    };
    g_array_append_vals(locations->all, fixed, G_N_ELEMENTS(fixed));
}

void pm_locations_clear(pm_locations *locations) {
    g_clear_pointer(&locations->all, g_array_unref);
    g_clear_pointer(&locations->runtimes, g_hash_table_unref);
    pm_table_clear(&locations->kernel);
    pm_table_clear(&locations->owners);
    pm_table_clear(&locations->methods);
    pm_table_clear(&locations->lines);
}

uint32_t pm_locations_add(pm_locations *locations, pm_location location) {
    g_array_append_val(locations->all, location);
    return locations->all->len - 1;
}

pm_runtime *pm_locations_hold(pm_locations *locations, pm_runtime *runtime) {
    if (!g_hash_table_contains(locations->runtimes, runtime)) {
        g_hash_table_add(locations->runtimes, pm_runtime_ref(runtime));
    }
    return runtime;
}

static pm_location locate_native(pm_locations *locations, const pm_region *region, uint64_t address,
                                 pm_address_role role) {
    pm_location location = {.kind = PM_AT_NATIVE,
                            .module = region->module,
                            .address = address - region->start + region->offset,
                            .last = UINT64_MAX};
    if (role != PM_ADDRESS_WALKED) {
        location.link =
            (uint8_t)pm_link_of_native(locations->unwinder, location.module, location.address);
        location.root = pm_module_elf(location.module) == NULL ||
                        pm_is_thread_root(locations->unwinder, location.module, location.address);
    }
    return location;
}

static pm_location locate_generated(pm_locations *locations, pm_runtime *runtime, uint64_t address,
                                    pm_address_role role, uint64_t time) {
    pm_jit *jit = pm_runtime_jit(runtime);
    pm_code_match match = {.until = UINT64_MAX};
    if (jit != NULL) {
        match = pm_jit_find(jit, address, time);
    }
    bool lasting = time == PM_TIME_UNKNOWN || match.until == UINT64_MAX;
    pm_location location = {.kind = match.ambiguous ? PM_AT_AMBIGUOUS : PM_AT_UNKNOWN_CODE,
                            .runtime = pm_locations_hold(locations, runtime),
                            .last = lasting ? UINT64_MAX : match.until - 1};
    if (match.code == NULL) {
        const pm_jit_identity *journal = pm_runtime_journal(runtime);
        location.link = journal == NULL || journal->frame_pointers ? PM_LINK_OWN : PM_LINK_BROKEN;
        return location;
    }
    location.kind = PM_AT_CODE;
    location.code = match.code;
    location.value = (uint32_t)(address - match.code->start);
    if (role != PM_ADDRESS_WALKED) {
        location.link = (uint8_t)pm_link_of_code(locations->unwinder, jit, match.code,
                                                 location.value, role == PM_ADDRESS_LEAF);
    }
    return location;
}

static uint32_t locate(pm_locations *locations, pm_process *process, uint64_t address,
                       pm_address_role role, uint64_t time) {
    const pm_region *region = pm_address_space_find(&process->space, address);
    pm_location location = region != NULL && region->module != NULL
                               ? locate_native(locations, region, address, role)
                               : locate_generated(locations, process->runtime, address, role, time);
    // The mapping's record may be lost, so known code counts without one. Junk is not remembered:
    // there is no end to it, and its address may be mapped later.
    if (region == NULL && location.kind == PM_AT_UNKNOWN_CODE) {
        return PM_LOCATION_UNMAPPED;
    }
    uint32_t *id = pm_table_at(&process->located, address << ROLE_BITS | role);
    pm_location *known = &g_array_index(locations->all, pm_location, *id);
    if (*id != 0 && known->kind == location.kind && known->code == location.code) {
        *known = location;
    } else {
        *id = pm_locations_add(locations, location);
    }
    return *id;
}

uint32_t pm_locations_of_user(pm_locations *locations, pm_process *process, uint64_t address,
                              pm_address_role role, uint64_t time) {
    if (address > UINT64_MAX >> ROLE_BITS) {
        return PM_LOCATION_UNMAPPED;
    }
    uint32_t id = pm_table_get(&process->located, address << ROLE_BITS | role);
    return id != 0 && time <= pm_location_at(locations, id)->last
               ? id
               : locate(locations, process, address, role, time);
}

uint32_t pm_locations_of_method(pm_locations *locations, pm_runtime *runtime,
                                const pm_method *method, uint32_t line) {
    uint32_t *whole = pm_table_at(&locations->methods, (uintptr_t)method);
    if (*whole == 0) {
        *whole = pm_locations_add(locations,
                                  (pm_location){.kind = PM_AT_INTERPRETED,
                                                .method = method,
                                                .runtime = pm_locations_hold(locations, runtime),
                                                .last = UINT64_MAX});
    }
    if (line == 0) {
        return *whole;
    }
    uint32_t *id = pm_table_at(&locations->lines, pm_table_pair(*whole, line));
    if (*id == 0) {
        pm_location location = *pm_location_at(locations, *whole);
        location.value = line;
        *id = pm_locations_add(locations, location);
    }
    return *id;
}

uint32_t pm_locations_of_kernel(pm_locations *locations, uint64_t address) {
    uint32_t *id = pm_table_at(&locations->kernel, address);
    if (*id == 0) {
        *id = pm_locations_add(locations, (pm_location){.kind = PM_AT_KERNEL, .address = address});
    }
    return *id;
}

uint32_t pm_locations_of_owner(pm_locations *locations, uint32_t thread) {
    uint32_t *id = pm_table_at(&locations->owners, thread);
    if (*id == 0) {
        *id = pm_locations_add(locations, (pm_location){.kind = PM_AT_OWNER, .value = thread});
    }
    return *id;
}

void pm_locations_expire(pm_locations *locations) {
    for (guint i = 0; i < locations->all->len; i++) {
        pm_location *location = &g_array_index(locations->all, pm_location, i);
        if (location->kind == PM_AT_CODE || location->kind == PM_AT_UNKNOWN_CODE ||
            location->kind == PM_AT_AMBIGUOUS) {
            location->last = 0;
        }
    }
}
