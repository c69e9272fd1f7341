#include "resolve/locations.h"

#define MAX_LOCATIONS (1U << (32 - PM_STEP_SHIFT))

// Defines a location by the frames collected for it.
static void define(pm_locations *locations, uint32_t location, uint32_t innermost) {
    GArray *frames = locations->frames;
    const uint32_t *ids = (const uint32_t *)(void *)frames->data;
    pm_definition definition = {location, frames->len, innermost, 0, locations->inlines};
    if (frames->len > 0) {
        definition.function = g_array_index(locations->profile->frames, pm_frame, ids[0]).name;
    }
    pm_conveyor_define(locations->conveyor, &definition, ids);
    frames->len = 0;
    locations->inlines = false;
}

static pm_step_id add(pm_locations *locations, uint32_t innermost, pm_lease lease) {
    uint32_t location = locations->leases->len;
    if (location == MAX_LOCATIONS) {
        locations->frames->len = 0;
        pm_names_note(locations->names, "too many distinct addresses; later ones have no names");
        return PM_STEP_UNMAPPED;
    }
    *(pm_lease *)pm_array_extend(locations->leases, sizeof lease) = lease;
    define(locations, location, innermost);
    return location << PM_STEP_SHIFT;
}

static const pm_lease FOR_EVER = {NULL, UINT64_MAX};

static pm_step_id add_frame(pm_locations *locations, uint32_t frame, pm_lease lease) {
    g_array_append_val(locations->frames, frame);
    return add(locations, frame, lease);
}

void pm_locations_init(pm_locations *locations, pm_profile *profile, pm_conveyor *conveyor,
                       pm_names *names, pm_unwinder *unwinder) {
    *locations = (pm_locations){
        .profile = profile,
        .conveyor = conveyor,
        .names = names,
        .unwinder = unwinder,
        .java = pm_java_frames_new(profile),
        .leases = g_array_new(FALSE, FALSE, sizeof(pm_lease)),
        .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .runtimes = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)pm_runtime_unref, NULL),
    };
    // In the order of step.h.
    static const char *const fixed[] = {NULL, PM_NAME_UNKNOWN, PM_NAME_TRUNCATED, "[guest]", NULL,
                                        NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (fixed[i] != NULL) {
            add_frame(locations, pm_names_of_mark(names, fixed[i]), FOR_EVER);
        } else {
            add(locations, 0, FOR_EVER);
        }
    }
}

void pm_locations_clear(pm_locations *locations) {
    g_clear_pointer(&locations->java, pm_java_frames_free);
    g_clear_pointer(&locations->leases, g_array_unref);
    g_clear_pointer(&locations->frames, g_array_unref);
    g_clear_pointer(&locations->runtimes, g_hash_table_unref);
    pm_table_clear(&locations->kernel);
    pm_table_clear(&locations->owners);
    pm_table_clear(&locations->methods);
    pm_table_clear(&locations->lines);
}

void pm_locations_hold(pm_locations *locations, pm_runtime *runtime) {
    if (!g_hash_table_contains(locations->runtimes, runtime)) {
        g_hash_table_add(locations->runtimes, pm_runtime_ref(runtime));
    }
}

static pm_step_id add_native(pm_locations *locations, pm_module *module, uint64_t offset,
                             pm_address_role role) {
    pm_step_id step =
        add_frame(locations, pm_names_of_native(locations->names, module, offset), FOR_EVER);
    if (!(role & PM_ADDRESS_CHAINED)) {
        return step;
    }
    if (pm_module_elf(module) == NULL) {
        return step | PM_STEP_OPAQUE;
    }
    bool jvm = g_str_has_suffix(pm_module_path(module), "/libjvm.so");
    // HotSpot is always built with frame pointers, which every call of its own has set up.
    if (!jvm || role & PM_ADDRESS_LEAF) {
        step |= pm_link_of_native(locations->unwinder, module, offset);
    }
    if (jvm) {
        return step | PM_STEP_JVM;
    }
    return pm_is_thread_root(locations->unwinder, module, offset) ? step | PM_STEP_ROOT : step;
}

static pm_step_id add_code(pm_locations *locations, pm_jit *jit, pm_lease lease, uint64_t address,
                           pm_address_role role) {
    const pm_code *code = lease.code;
    uint32_t offset = (uint32_t)(address - code->start);
    uint32_t worked = role & PM_ADDRESS_TIMED && offset > 0 ? offset - 1 : offset;
    bool outermost = (role & (PM_ADDRESS_LEAF | PM_ADDRESS_TIMED)) &&
                     pm_is_in_outermost_method(jit, code, worked);
    uint32_t innermost =
        outermost
            ? pm_java_frames_of_outermost(locations->java, jit, code, worked, locations->frames)
            : pm_java_frames_of_code(locations->java, jit, code, worked, locations->frames);
    locations->inlines = code->kind == PM_CODE_METHOD &&
                         !(locations->profile->detail & PM_DETAIL_NO_INLINE) &&
                         pm_jit_has_inlined(jit, code);
    pm_step_id step = add(locations, innermost, lease) |
                      (code->kind == PM_CODE_STUB ? PM_STEP_JVM : PM_STEP_JAVA);
    bool leaf = (role & PM_ADDRESS_LEAF) != 0;
    return role & PM_ADDRESS_CHAINED
               ? step | pm_link_of_code(locations->unwinder, jit, code, offset, leaf)
               : step;
}

static pm_step_id add_nameless(pm_locations *locations, const pm_runtime *runtime, pm_lease lease,
                               bool ambiguous) {
    pm_names_note(locations->names, runtime->problem);
    uint32_t frame =
        pm_names_of_mark(locations->names, ambiguous ? PM_NAME_AMBIGUOUS : PM_NAME_UNKNOWN);
    const pm_jit_identity *journal = pm_runtime_journal(runtime);
    return add_frame(locations, frame, lease) |
           (journal == NULL || journal->frame_pointers ? PM_LINK_OWN : PM_LINK_BROKEN);
}

static pm_step_id find_generated(pm_locations *locations, pm_process *process, uint64_t address,
                                 pm_address_role role, uint64_t time, bool mapped) {
    pm_jit *jit = pm_runtime_jit(process->runtime);
    pm_code_match match = {.until = UINT64_MAX};
    if (jit != NULL) {
        match = pm_jit_find(jit, address, time);
    }
    // A mapping's record may be lost, so known code counts without one.
    if (!mapped && match.code == NULL && !match.ambiguous) {
        return PM_STEP_UNMAPPED;
    }
    if (role == PM_ADDRESS_CHAINED && match.code != NULL &&
        !pm_is_call_in_code(match.code, (uint32_t)(address - match.code->start))) {
        return PM_STEP_UNMAPPED;
    }
    bool lasting = time == PM_TIME_UNKNOWN || match.until == UINT64_MAX;
    pm_lease lease = {match.code, lasting ? UINT64_MAX : match.until - 1};
    pm_step_id step = pm_table_get(pm_address_table(process, role), pm_address_key(address, role));
    pm_lease *before = &g_array_index(locations->leases, pm_lease, pm_step_location(step));
    if (step != 0 && before->code == match.code && !match.ambiguous) {
        *before = lease;
        return step;
    }
    step = match.code != NULL ? add_code(locations, jit, lease, address, role)
                              : add_nameless(locations, process->runtime, lease, match.ambiguous);
    return lasting && !locations->live ? step : step | PM_STEP_EXPIRES;
}

pm_step_id pm_locations_find(pm_locations *locations, pm_process *process, uint64_t address,
                             pm_address_role role, uint64_t time) {
    const pm_region *region = pm_address_space_find(&process->space, address);
    pm_step_id step =
        region != NULL && region->module != NULL
            ? add_native(locations, region->module, address - region->start + region->offset, role)
            : find_generated(locations, process, address, role, time, region != NULL);
    // Junk is not remembered: there is no end to it, and its address may be mapped later.
    uint64_t key = pm_address_key(address, role);
    if (step != PM_STEP_UNMAPPED && key != UINT64_MAX) {
        *pm_table_at(pm_address_table(process, role), key) = step;
    }
    return step;
}

static pm_step_id add_method(pm_locations *locations, pm_jit *jit, pm_java_frame frame) {
    uint32_t innermost =
        pm_java_frames_of_interpreted(locations->java, jit, frame, locations->frames);
    return add(locations, innermost, FOR_EVER) | PM_STEP_JAVA;
}

pm_step_id pm_locations_of_method(pm_locations *locations, pm_jit *jit, pm_java_frame frame) {
    pm_step_id *whole = pm_table_at(&locations->methods, (uintptr_t)frame.method);
    if (*whole == 0) {
        *whole = add_method(locations, jit, (pm_java_frame){frame.method, 0});
    }
    if (frame.line == 0 ||
        !(locations->profile->detail & (PM_DETAIL_LINES | PM_DETAIL_LEAF_LINES))) {
        return *whole;
    }
    pm_step_id *step = pm_table_at(&locations->lines, pm_table_pair(*whole, frame.line));
    if (*step == 0) {
        *step = add_method(locations, jit, frame);
    }
    return *step;
}

pm_step_id pm_locations_of_kernel(pm_locations *locations, uint64_t address) {
    pm_step_id *step = pm_table_at(&locations->kernel, address);
    if (*step == 0) {
        *step = add(locations, 0, FOR_EVER);
    }
    return *step;
}

pm_step_id pm_locations_of_owner(pm_locations *locations, uint32_t thread) {
    pm_step_id *step = pm_table_at(&locations->owners, thread);
    if (*step == 0) {
        uint32_t frames[PM_MAX_ROOT_FRAMES];
        g_array_append_vals(locations->frames, frames,
                            pm_profile_root_frames(locations->profile, thread, frames));
        *step = add(locations, 0, FOR_EVER);
    }
    return *step;
}

void pm_locations_expire(pm_locations *locations) {
    for (guint i = 0; i < locations->leases->len; i++) {
        g_array_index(locations->leases, pm_lease, i).last = 0;
    }
}

void pm_locations_finish(pm_locations *locations) {
    for (uint32_t i = 0; i < locations->kernel.capacity; i++) {
        pm_table_slot slot = locations->kernel.slots[i];
        if (slot.value > PM_STEP_UNMAPPED) {
            uint32_t frame = pm_names_of_kernel(locations->names, slot.key);
            g_array_append_val(locations->frames, frame);
            define(locations, pm_step_location(slot.value), frame);
        }
    }
}
