#include "resolve/locations.h"

#include "base/mapped_path.h"

#include <string.h>

#define MAX_LOCATIONS (1U << (32 - PM_STEP_SHIFT))

// The native method through which a carrier thread enters a virtual one.
static const char virtual_entry[] = "jdk.internal.vm.Continuation.enterSpecial";

struct pm_locations {
    pm_profile *profile;
    pm_builder_thread *builder;
    pm_names *names;
    pm_unwinder *unwinder;
    uint32_t count;
    GArray *frames; // of the location being named
    bool inlines;   // its code has inlined frames somewhere
    bool is_leaf;   // and it calls nothing
    // Most locations are leaves, and only a call site must be told from others with the same
    // frames.
    pm_tree leaf_frames;
    GArray *leaves;   // pm_step_id, by node of that; 0 until there is one
    pm_table modules; // to a number from 1
    uint32_t module_count;
    pm_table natives, kernel, owners, labels;
    GArray *named; // pm_step_id, by frame of the recording; 0 until it is needed
};

static const pm_validity FOR_EVER = {.last = UINT64_MAX};

// Defines a location by the frames collected for it.
static void define(pm_locations *locations, uint32_t location) {
    GArray *frames = locations->frames;
    const uint32_t *ids = (const uint32_t *)(void *)frames->data;
    pm_definition definition = {location, frames->len, 0, locations->inlines};
    if (frames->len > 0) {
        definition.function = g_array_index(locations->profile->frames, pm_frame, ids[0]).name;
    }
    pm_builder_thread_define(locations->builder, &definition, ids);
    frames->len = 0;
    locations->inlines = false;
}

static pm_step_id add_new(pm_locations *locations) {
    if (locations->count == MAX_LOCATIONS) {
        locations->frames->len = 0;
        pm_names_note(locations->names, "too many distinct addresses; later ones have no names");
        return PM_STEP_UNMAPPED;
    }
    define(locations, locations->count);
    return locations->count++ << PM_STEP_SHIFT;
}

static pm_step_id add(pm_locations *locations) {
    if (!locations->is_leaf) {
        return add_new(locations);
    }
    uint32_t node = PM_ROOT;
    for (guint i = 0; i < locations->frames->len; i++) {
        uint32_t frame = g_array_index(locations->frames, uint32_t, i);
        node = pm_tree_child(&locations->leaf_frames, node, frame << 1 | locations->inlines);
    }
    if (node >= locations->leaves->len) {
        g_array_set_size(locations->leaves, node + 1);
    }
    pm_step_id *step = &g_array_index(locations->leaves, pm_step_id, node);
    if (*step == 0) {
        *step = add_new(locations);
    }
    locations->frames->len = 0;
    locations->inlines = false;
    return *step;
}

static pm_step_id add_frame(pm_locations *locations, uint32_t frame) {
    g_array_append_val(locations->frames, frame);
    return add(locations);
}

static pm_step_id add_mark(pm_locations *locations, const char *name) {
    return add_frame(locations, pm_names_of_mark(locations->names, name));
}

pm_locations *pm_locations_new(pm_profile *profile, pm_builder_thread *builder, pm_names *names,
                               pm_unwinder *unwinder) {
    pm_locations *locations = g_new(pm_locations, 1);
    *locations = (pm_locations){
        .profile = profile,
        .builder = builder,
        .names = names,
        .unwinder = unwinder,
        .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .named = g_array_new(FALSE, TRUE, sizeof(pm_step_id)),
        .leaves = g_array_new(FALSE, TRUE, sizeof(pm_step_id)),
    };
    pm_tree_init(&locations->leaf_frames);
    // In the order of step.h.
    static const char *const fixed[] = {
        NULL, PM_NAME_UNKNOWN, PM_NAME_TRUNCATED, "[guest]", NULL, NULL, NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (fixed[i] != NULL) {
            add_mark(locations, fixed[i]);
        } else {
            add(locations);
        }
    }
    return locations;
}

void pm_locations_free(pm_locations *locations) {
    if (locations == NULL) {
        return;
    }
    g_array_unref(locations->frames);
    g_array_unref(locations->named);
    g_array_unref(locations->leaves);
    pm_tree_clear(&locations->leaf_frames);
    pm_table_clear(&locations->modules);
    pm_table_clear(&locations->natives);
    pm_table_clear(&locations->kernel);
    pm_table_clear(&locations->owners);
    pm_table_clear(&locations->labels);
    g_free(locations);
}

// Adds the Java frames that were collected.
static pm_step_id add_java(pm_locations *locations) {
    uint32_t outermost = g_array_index(locations->frames, uint32_t, 0);
    const pm_frame *frame = &g_array_index(locations->profile->frames, pm_frame, outermost);
    bool is_entry =
        !locations->is_leaf &&
        g_str_has_prefix(pm_profile_string(locations->profile, frame->name), virtual_entry);
    return add(locations) | (is_entry ? PM_STEP_VIRTUAL_ENTRY : PM_STEP_JAVA);
}

static pm_step_id add_native(pm_locations *locations, pm_module *module, uint64_t offset,
                             pm_address_role role) {
    pm_step_id step = add_frame(locations, pm_names_of_native(locations->names, module, offset));
    if (!(role & PM_ADDRESS_CHAINED)) {
        return step;
    }
    if (pm_module_elf(module) == NULL) {
        return step | PM_STEP_OPAQUE;
    }
    bool jvm = pm_mapped_path_is_libjvm(pm_module_path(module));
    // HotSpot is always built with frame pointers, which every call of its own has set up.
    if (!jvm || role & PM_ADDRESS_LEAF) {
        step |= pm_link_of_native(locations->unwinder, module, offset);
    }
    if (jvm) {
        return step | PM_STEP_JVM;
    }
    return pm_is_thread_root(locations->unwinder, module, offset) ? step | PM_STEP_ROOT : step;
}

// Processes that map one binary share its locations.
static pm_step_id find_native(pm_locations *locations, pm_module *module, uint64_t offset,
                              pm_address_role role) {
    // A binary that is out of reach may yet be found through a later process.
    if (offset >> (32 - PM_ADDRESS_BITS) != 0 || pm_module_elf(module) == NULL) {
        return add_native(locations, module, offset, role);
    }
    uint32_t *number = pm_table_at(&locations->modules, (uintptr_t)module);
    if (*number == 0) {
        *number = ++locations->module_count;
    }
    pm_step_id *step = pm_table_at(&locations->natives,
                                   pm_table_pair(*number, (uint32_t)pm_address_key(offset, role)));
    if (*step == 0) {
        *step = add_native(locations, module, offset, role);
    }
    return *step;
}

static pm_step_id name_code(pm_locations *locations, pm_process_cache *cache, const pm_code *code,
                            uint32_t offset, pm_address_role role) {
    pm_jit *jit = pm_runtime_jit(cache->process->runtime);
    bool leaf = (role & PM_ADDRESS_LEAF) != 0;
    if (!leaf && pm_is_virtual_gap(code)) {
        return add_mark(locations, PM_NAME_FROZEN) | PM_STEP_FROZEN;
    }
    uint32_t worked = role & PM_ADDRESS_TIMED ? pm_jit_offset_before(jit, code, offset) : offset;
    if (leaf && pm_is_in_outermost_method(jit, code, worked)) {
        pm_java_frames_of_outermost(cache->java, jit, code, worked, locations->frames);
    } else {
        pm_java_frames_of_code(cache->java, jit, code, worked, locations->frames);
    }
    locations->inlines = code->kind == PM_CODE_METHOD &&
                         !(locations->profile->detail & PM_DETAIL_NO_INLINE) &&
                         pm_jit_has_inlined(jit, code);
    return code->kind == PM_CODE_STUB ? add(locations) | PM_STEP_JVM : add_java(locations);
}

static pm_step_id add_code(pm_locations *locations, pm_process_cache *cache, const pm_code *code,
                           uint64_t address, pm_address_role role) {
    uint32_t offset = (uint32_t)(address - code->start);
    pm_step_id step = name_code(locations, cache, code, offset, role);
    if (role & PM_ADDRESS_CHAINED) {
        step |= pm_link_of_code(locations->unwinder, pm_runtime_jit(cache->process->runtime), code,
                                offset, (role & PM_ADDRESS_LEAF) != 0);
    }
    return step;
}

static pm_step_id add_nameless(pm_locations *locations, const pm_runtime *runtime, bool ambiguous) {
    pm_names_note(locations->names, runtime->problem);
    const pm_jit_identity *journal = pm_runtime_journal(runtime);
    return add_mark(locations, ambiguous ? PM_NAME_AMBIGUOUS : PM_NAME_UNKNOWN) |
           (journal == NULL || journal->frame_pointers ? PM_LINK_OWN : PM_LINK_BROKEN);
}

// Of a journal's answer that holds from `from` up to, excluding, `until`.
static pm_validity validity_of(pm_moment moment, const void *source, uint64_t from,
                               uint64_t until) {
    bool timed = moment.time != PM_TIME_UNKNOWN;
    bool lasting = !timed || until == UINT64_MAX;
    return (pm_validity){.source = source,
                         .from = timed ? from : 0,
                         .last = lasting ? UINT64_MAX : until - 1,
                         .expires = !lasting || moment.cache->process->runtime->grows};
}

static pm_step_id find_generated(pm_locations *locations, pm_moment moment, uint64_t address,
                                 pm_address_role role, bool mapped, pm_validity *validity) {
    const pm_runtime *runtime = moment.cache->process->runtime;
    pm_jit *jit = pm_runtime_jit(runtime);
    uint64_t key = pm_address_key(address, role);
    pm_code_match match = {.until = UINT64_MAX};
    if (jit != NULL) {
        match = pm_jit_find_frame(jit, address, moment.time, !(role & PM_ADDRESS_LEAF));
    }
    if (role == PM_ADDRESS_CHAINED && jit != NULL &&
        (match.code == NULL || match.code->kind != PM_CODE_METHOD)) {
        // No call precedes the address to which thawed frames return, so one less is outside it.
        pm_code_match exact = pm_jit_find(jit, address + 1, moment.time);
        if (exact.code != NULL && pm_is_virtual_gap(exact.code)) {
            match = exact;
            address = MAX(address, exact.code->start);
        }
    }
    // A mapping's record may be lost, so known code counts without one.
    if (!mapped && match.code == NULL && !match.ambiguous) {
        return PM_STEP_UNMAPPED;
    }
    if (role == PM_ADDRESS_CHAINED && match.code != NULL && !pm_is_virtual_gap(match.code) &&
        !pm_is_call_in_code(match.code, (uint32_t)(address - match.code->start))) {
        return PM_STEP_UNMAPPED;
    }
    // The journal itself stands for "several".
    const void *source = match.ambiguous ? (const void *)jit : match.code;
    *validity = validity_of(moment, source, match.from, match.until);
    pm_step_id known = pm_process_cache_find_same(
        moment.cache, pm_address_table(moment.cache, role), key, validity);
    if (known != 0) {
        return known;
    }
    return match.code != NULL ? add_code(locations, moment.cache, match.code, address, role)
                              : add_nameless(locations, runtime, match.ambiguous);
}

pm_step_id pm_locations_find(pm_locations *locations, pm_moment moment, uint64_t address,
                             pm_address_role role, uint64_t *last) {
    pm_table *table = pm_address_table(moment.cache, role);
    uint64_t key = pm_address_key(address, role);
    const pm_region *region = pm_address_space_find(&moment.cache->process->space, address);
    pm_module *module = pm_region_binary(region);
    pm_validity validity = FOR_EVER;
    pm_step_id step = 0;
    locations->is_leaf = (role & PM_ADDRESS_LEAF) != 0;
    if (module == NULL) {
        step = find_generated(locations, moment, address, role, region != NULL, &validity);
    } else if ((step = pm_process_cache_find_same(moment.cache, table, key, &validity)) == 0) {
        step = find_native(locations, module, address - region->start + region->offset, role);
    }
    locations->is_leaf = false;
    // Junk is not remembered: there is no end to it, and its address may be mapped later.
    if (step != PM_STEP_UNMAPPED && key != UINT64_MAX) {
        pm_process_cache_put(moment.cache, table, key, step, &validity);
    }
    *last = MIN(*last, validity.last);
    return step;
}

static pm_step_id add_method(pm_locations *locations, pm_process_cache *cache,
                             const pm_method *method, uint64_t word) {
    const pm_runtime *runtime = cache->process->runtime;
    bool interpreted = pm_word_kind_of(word) == PM_WORD_INTERPRETED;
    if (method == NULL) {
        pm_names_note(locations->names, runtime->problem);
        return add_mark(locations, interpreted ? PM_NAME_INTERPRETED : PM_NAME_UNKNOWN);
    }
    int32_t bci = pm_word_call(word).bci;
    pm_java_frame frame = {method, bci >= 0 ? pm_method_line(method, bci) : 0};
    pm_java_frames_of_method(cache->java, pm_runtime_jit(runtime), frame,
                             interpreted ? PM_FRAME_INTERPRETED : PM_FRAME_JAVA, locations->frames);
    return add_java(locations);
}

pm_step_id pm_locations_of_method(pm_locations *locations, pm_moment moment, uint64_t word,
                                  uint64_t *last) {
    pm_process_cache *cache = moment.cache;
    word = locations->profile->detail & PM_DETAIL_LINES ? word : pm_word_without_bci(word);
    pm_step_id step = pm_process_cache_get(cache, &cache->methods, word, moment.time, last);
    if (step != 0) {
        return step;
    }
    pm_jit *jit = pm_runtime_jit(cache->process->runtime);
    pm_method_match match = {.until = UINT64_MAX};
    if (jit != NULL) {
        match = pm_jit_find_method(jit, pm_word_call(word).method, moment.time);
    }
    pm_validity validity = validity_of(moment, match.method, match.from, match.until);
    step = pm_process_cache_find_same(cache, &cache->methods, word, &validity);
    if (step == 0) {
        step = add_method(locations, cache, match.method, word);
    }
    pm_process_cache_put(cache, &cache->methods, word, step, &validity);
    *last = MIN(*last, validity.last);
    return step;
}

pm_step_id pm_locations_of_kernel(pm_locations *locations, uint64_t address) {
    pm_step_id *step = pm_table_at(&locations->kernel, address);
    if (*step == 0) {
        *step = add(locations);
    }
    return *step;
}

static pm_step_id add_named(pm_locations *locations, const pm_frame_spec *spec) {
    bool is_inlined =
        spec->kind == PM_FRAME_INLINED || strcmp(spec->name, PM_NAME_INLINED_CODE) == 0;
    if (is_inlined && locations->profile->detail & PM_DETAIL_NO_INLINE) {
        return PM_STEP_HIDDEN;
    }
    uint32_t frame = pm_profile_add_frame(locations->profile, spec);
    g_array_append_val(locations->frames, frame);
    if (strcmp(spec->name, PM_NAME_FROZEN) == 0) {
        return add(locations) | PM_STEP_FROZEN;
    }
    bool is_java = spec->kind == PM_FRAME_COMPILED || spec->kind == PM_FRAME_INTERPRETED ||
                   strcmp(spec->name, PM_NAME_INTERPRETED) == 0;
    return is_java ? add_java(locations) : add(locations);
}

pm_step_id pm_locations_of_named(pm_locations *locations, const pm_recording *recording,
                                 uint32_t frame) {
    if (G_UNLIKELY(frame >= locations->named->len)) {
        g_array_set_size(locations->named, recording->frames->len);
    }
    pm_step_id *step = &g_array_index(locations->named, pm_step_id, frame);
    if (G_UNLIKELY(*step == 0)) {
        *step = add_named(locations, &g_array_index(recording->frames, pm_frame_spec, frame));
    }
    return *step;
}

pm_step_id pm_locations_of_label(pm_locations *locations, const char *label) {
    pm_step_id *step =
        pm_table_at(&locations->labels, pm_profile_add_string(locations->profile, label));
    if (*step == 0) {
        pm_frame_spec spec = {.name = label, .kind = PM_FRAME_LABEL};
        *step =
            add_frame(locations, pm_profile_add_frame(locations->profile, &spec)) | PM_STEP_LABEL;
    }
    return *step;
}

pm_step_id pm_locations_of_owner(pm_locations *locations, uint32_t thread) {
    pm_step_id *step = pm_table_at(&locations->owners, thread);
    if (*step == 0) {
        uint32_t frames[PM_MAX_ROOT_FRAMES];
        g_array_append_vals(locations->frames, frames,
                            pm_profile_root_frames(locations->profile, thread, frames));
        *step = add(locations);
    }
    return *step;
}

void pm_locations_finish(pm_locations *locations) {
    for (uint32_t i = 0; i < locations->kernel.capacity; i++) {
        pm_table_slot slot = locations->kernel.slots[i];
        if (slot.value > PM_STEP_UNMAPPED) {
            uint32_t frame = pm_names_of_kernel(locations->names, slot.key);
            g_array_append_val(locations->frames, frame);
            define(locations, pm_step_location(slot.value));
        }
    }
}
