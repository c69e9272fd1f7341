#include "resolve/locations.h"

#include "base/mapped_path.h"

#include <string.h>

#define MAX_LOCATIONS (1U << (32 - PM_STEP_SHIFT))

struct pm_locations {
    unsigned detail;
    pm_pipeline *pipeline;
    pm_names *names;
    pm_unwinder *unwinder;
    uint32_t count;
    pm_table modules; // to a number from 1
    uint32_t module_count;
    pm_table natives, kernel, labels;
    // By the symbol's address, or a module's that has none. Only a call site must be told from
    // others with the same name.
    pm_table native_leaves;
    GHashTable *owners; // pm_owner * to its step
    GArray *named;      // pm_step_id, by frame of the recording; 0 until it is needed
};

static const pm_validity FOR_EVER = {.last = UINT64_MAX};

// `ticket` may be null.
static pm_step_id add(pm_locations *locations, pm_place place, size_t *ticket) {
    if (locations->count == MAX_LOCATIONS) {
        pm_names_note(locations->names, "too many distinct addresses; later ones have no names");
        return PM_STEP_UNMAPPED;
    }
    place.location = locations->count++;
    size_t given = pm_pipeline_define(locations->pipeline, &place);
    if (ticket != NULL) {
        *ticket = given;
    }
    return place.location << PM_STEP_SHIFT;
}

static pm_step_id add_empty(pm_locations *locations) {
    return add(locations, (pm_place){.kind = PM_PLACE_NONE}, NULL);
}

static pm_step_id add_frame(pm_locations *locations, pm_frame_spec frame) {
    return add(locations, (pm_place){.kind = PM_PLACE_FRAME, .frame = frame}, NULL);
}

// `name` is a string constant.
static pm_step_id add_mark(pm_locations *locations, const char *name) {
    return add_frame(locations, (pm_frame_spec){.name = name, .kind = PM_FRAME_MARK});
}

static pm_step_id add_java(pm_locations *locations, pm_process_cache *cache, pm_java_place java) {
    pm_runtime *runtime = cache->process->runtime;
    java.known = cache->java;
    java.jit = pm_runtime_jit(runtime);
    return add(locations, (pm_place){.kind = PM_PLACE_JAVA, .java = java}, &runtime->ticket);
}

// Their texts are kept ones, so equal texts have one address.
static guint hash_owner(const void *key) {
    const pm_owner *owner = key;
    return (g_direct_hash(owner->name) ^ g_direct_hash(owner->process_name)) + owner->pid * 31 +
           owner->tid;
}

static gboolean equal_owners(const void *left, const void *right) {
    const pm_owner *a = left;
    const pm_owner *b = right;
    return a->pid == b->pid && a->tid == b->tid && a->is_virtual == b->is_virtual &&
           a->process_name == b->process_name && a->name == b->name && a->service == b->service &&
           a->container == b->container && a->pod == b->pod && a->unit == b->unit;
}

pm_locations *pm_locations_new(unsigned detail, pm_pipeline *pipeline, pm_names *names,
                               pm_unwinder *unwinder) {
    pm_locations *locations = g_new(pm_locations, 1);
    *locations = (pm_locations){
        .detail = detail,
        .pipeline = pipeline,
        .names = names,
        .unwinder = unwinder,
        .owners = g_hash_table_new_full(hash_owner, equal_owners, g_free, NULL),
        .named = g_array_new(FALSE, TRUE, sizeof(pm_step_id)),
    };
    // In the order of step.h.
    static const char *const fixed[] = {
        NULL, PM_NAME_UNKNOWN, PM_NAME_TRUNCATED, "[guest]", NULL, NULL, NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (fixed[i] != NULL) {
            add_mark(locations, fixed[i]);
        } else {
            add_empty(locations);
        }
    }
    return locations;
}

void pm_locations_free(pm_locations *locations) {
    if (locations == NULL) {
        return;
    }
    g_array_unref(locations->named);
    g_hash_table_unref(locations->owners);
    pm_table_clear(&locations->modules);
    pm_table_clear(&locations->natives);
    pm_table_clear(&locations->native_leaves);
    pm_table_clear(&locations->kernel);
    pm_table_clear(&locations->labels);
    g_free(locations);
}

static pm_step_id name_native(pm_locations *locations, pm_module *module, uint64_t offset,
                              pm_address_role role) {
    const char *symbol = pm_module_symbol(module, offset);
    if (symbol == NULL) {
        pm_names_note(locations->names, pm_module_problem(module));
    }
    if (!(role & PM_ADDRESS_LEAF)) {
        return add_frame(locations, pm_names_of_native(locations->names, module, symbol));
    }
    uintptr_t source = symbol != NULL ? (uintptr_t)symbol : (uintptr_t)module;
    pm_step_id *step = pm_table_at(&locations->native_leaves, source);
    if (*step == 0) {
        *step = add_frame(locations, pm_names_of_native(locations->names, module, symbol));
    }
    return *step;
}

static pm_step_id add_native(pm_locations *locations, pm_module *module, uint64_t offset,
                             pm_address_role role) {
    pm_step_id step = name_native(locations, module, offset, role);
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
    bool leaf = (role & PM_ADDRESS_LEAF) != 0;
    if (!leaf && pm_is_virtual_gap(code)) {
        return add_mark(locations, PM_NAME_FROZEN) | PM_STEP_FROZEN;
    }
    pm_step_id step = add_java(locations, cache,
                               (pm_java_place){.code = code,
                                               .offset = offset,
                                               .is_leaf = leaf,
                                               .is_timed = (role & PM_ADDRESS_TIMED) != 0});
    if (code->kind == PM_CODE_STUB) {
        return step | PM_STEP_JVM;
    }
    bool is_entry = !leaf && pm_is_virtual_entry(pm_runtime_jit(cache->process->runtime), code);
    return step | (is_entry ? PM_STEP_VIRTUAL_ENTRY : PM_STEP_JAVA);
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
    if (module == NULL) {
        step = find_generated(locations, moment, address, role, region != NULL, &validity);
    } else if ((step = pm_process_cache_find_same(moment.cache, table, key, &validity)) == 0) {
        step = find_native(locations, module, address - region->start + region->offset, role);
    }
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
    pm_java_place place = {
        .method = method, .bci = pm_word_call(word).bci, .is_interpreted = interpreted};
    return add_java(locations, cache, place) | PM_STEP_JAVA;
}

pm_step_id pm_locations_of_method(pm_locations *locations, pm_moment moment, uint64_t word,
                                  uint64_t *last) {
    pm_process_cache *cache = moment.cache;
    word = locations->detail & PM_DETAIL_LINES ? word : pm_word_without_bci(word);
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
        *step = add_empty(locations);
    }
    return *step;
}

static pm_step_id add_named(pm_locations *locations, const pm_frame_spec *spec) {
    bool is_inlined =
        spec->kind == PM_FRAME_INLINED || strcmp(spec->name, PM_NAME_INLINED_CODE) == 0;
    if (is_inlined && locations->detail & PM_DETAIL_NO_INLINE) {
        return PM_STEP_HIDDEN;
    }
    pm_step_id step = add_frame(locations, *spec);
    if (strcmp(spec->name, PM_NAME_FROZEN) == 0) {
        return step | PM_STEP_FROZEN;
    }
    bool is_java = spec->kind == PM_FRAME_COMPILED || spec->kind == PM_FRAME_INTERPRETED ||
                   strcmp(spec->name, PM_NAME_INTERPRETED) == 0;
    if (!is_java) {
        return step;
    }
    return step |
           (g_str_has_prefix(spec->name, PM_VIRTUAL_ENTRY) ? PM_STEP_VIRTUAL_ENTRY : PM_STEP_JAVA);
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
    const char *kept = pm_names_keep(locations->names, label);
    pm_step_id *step = pm_table_at(&locations->labels, (uintptr_t)kept);
    if (*step == 0) {
        *step = add_frame(locations, (pm_frame_spec){.name = kept, .kind = PM_FRAME_LABEL}) |
                PM_STEP_LABEL;
    }
    return *step;
}

pm_step_id pm_locations_of_owner(pm_locations *locations, pm_owner *owner) {
    const char **texts[] = {&owner->process_name, &owner->name, &owner->service,
                            &owner->container,    &owner->pod,  &owner->unit};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        *texts[i] = pm_names_keep(locations->names, *texts[i]);
    }
    pm_step_id step = GPOINTER_TO_UINT(g_hash_table_lookup(locations->owners, owner));
    if (step == 0) {
        pm_owner *kept = g_memdup2(owner, sizeof *owner);
        step = add(locations, (pm_place){.kind = PM_PLACE_OWNER, .owner = kept}, NULL);
        g_hash_table_insert(locations->owners, kept, GUINT_TO_POINTER(step));
    }
    return step;
}

void pm_locations_finish(pm_locations *locations) {
    pm_pipeline_await(locations->pipeline, SIZE_MAX); // so that these overtake no sample
    for (uint32_t i = 0; i < locations->kernel.capacity; i++) {
        pm_table_slot slot = locations->kernel.slots[i];
        if (slot.value > PM_STEP_UNMAPPED) {
            pm_place place = {.kind = PM_PLACE_FRAME,
                              .location = pm_step_location(slot.value),
                              .frame = pm_names_of_kernel(locations->names, slot.key)};
            pm_pipeline_define(locations->pipeline, &place);
        }
    }
}
