#include "profile/profile.h"

#include "base/interner.h"
#include "base/text.h"

#include <string.h>

struct pm_profile_index {
    GStringChunk *text;
    GHashTable *strings; // text, as given and as kept, to id
    pm_interner frames, threads;
};

pm_profile *pm_profile_new(unsigned detail) {
    pm_profile_index *index = g_new0(pm_profile_index, 1);
    index->text = g_string_chunk_new(1 << 16);
    index->strings = g_hash_table_new(g_str_hash, g_str_equal);
    pm_interner_init(&index->frames);
    pm_interner_init(&index->threads);

    pm_profile *profile = g_new(pm_profile, 1);
    *profile = (pm_profile){
        .detail = detail,
        .strings = g_ptr_array_new(),
        .frames = g_array_new(FALSE, FALSE, sizeof(pm_frame)),
        .threads = g_array_new(FALSE, FALSE, sizeof(pm_thread)),
        .collections = g_array_new(FALSE, FALSE, sizeof(pm_span)),
        .events = g_array_new(FALSE, FALSE, sizeof(pm_profile_event)),
        .facts = g_array_new(FALSE, FALSE, sizeof(pm_fact)),
        .quality.notes = g_ptr_array_new_with_free_func(g_free),
        .index = index,
    };
    pm_tree_init(&profile->tree);
    profile->nodes = profile->tree.nodes;
    pm_counts_init(&profile->counter, (detail & PM_DETAIL_TIME) != 0);
    profile->counts = profile->counter.counts;
    // Id 0 of each table is the nameless one.
    pm_profile_add_string(profile, "");
    pm_profile_add_frame(profile, &(pm_frame_spec){.name = "", .kind = PM_FRAME_PROCESS});
    pm_profile_add_thread(profile, 0, 0, "", "");
    return profile;
}

void pm_profile_free(pm_profile *profile) {
    if (profile == NULL) {
        return;
    }
    pm_profile_index *index = profile->index;
    g_string_chunk_free(index->text);
    g_hash_table_unref(index->strings);
    pm_interner_clear(&index->frames);
    pm_interner_clear(&index->threads);
    pm_tree_clear(&profile->tree);
    pm_counts_clear(&profile->counter);
    g_free(index);
    g_ptr_array_unref(profile->strings);
    g_array_unref(profile->frames);
    g_array_unref(profile->threads);
    g_array_unref(profile->collections);
    g_array_unref(profile->events);
    g_array_unref(profile->facts);
    g_ptr_array_unref(profile->quality.notes);
    g_free(profile);
}

uint32_t pm_profile_add_string(pm_profile *profile, const char *text) {
    pm_profile_index *index = profile->index;
    void *id = NULL;
    if (g_hash_table_lookup_extended(index->strings, text, NULL, &id)) {
        return GPOINTER_TO_UINT(id);
    }
    char *kept = g_string_chunk_insert(index->text, text);
    g_autofree char *printable = pm_text_printable(text);
    if (strcmp(printable, text) == 0) {
        id = GUINT_TO_POINTER(profile->strings->len);
        g_ptr_array_add(profile->strings, kept);
    } else {
        id = GUINT_TO_POINTER(pm_profile_add_string(profile, printable));
    }
    g_hash_table_insert(index->strings, kept, id);
    return GPOINTER_TO_UINT(id);
}

// `value` is an element of `values`, and `key` identifies it without padding bytes.
static uint32_t intern(pm_interner *index, GArray *values, const void *value, const void *key,
                       size_t key_size) {
    uint32_t id = pm_interner_add(index, key, key_size);
    if (id == values->len) {
        g_array_append_vals(values, value, 1);
    }
    return id;
}

static pm_frame_kind plain_kind(pm_frame_kind kind) {
    switch (kind) {
    case PM_FRAME_INTERPRETED:
    case PM_FRAME_JAVA:
        return PM_FRAME_COMPILED;
    case PM_FRAME_JVM:
    case PM_FRAME_MARK:
        return PM_FRAME_NATIVE;
    default:
        return kind;
    }
}

uint32_t pm_profile_add_frame(pm_profile *profile, const pm_frame_spec *spec) {
    pm_frame frame = {.name = pm_profile_add_string(profile, spec->name),
                      .kind = (uint8_t)plain_kind(spec->kind)};
    if (profile->detail & PM_DETAIL_KINDS) {
        frame.kind = (uint8_t)spec->kind;
        frame.tier = spec->tier;
    }
    if (profile->detail & PM_DETAIL_LINES) {
        frame.line = spec->line;
    }
    if (profile->detail & PM_DETAIL_SOURCES) {
        frame.file = spec->file != NULL ? pm_profile_add_string(profile, spec->file) : 0;
        frame.module = spec->module != NULL ? pm_profile_add_string(profile, spec->module) : 0;
    }
    uint32_t key[] = {frame.name, frame.file, frame.module, frame.line,
                      (uint32_t)frame.kind << 8 | frame.tier};
    return intern(&profile->index->frames, profile->frames, &frame, key, sizeof key);
}

pm_frame_spec pm_profile_spec(const pm_profile *profile, uint32_t frame) {
    const pm_frame *stored = &g_array_index(profile->frames, pm_frame, frame);
    return (pm_frame_spec){.name = pm_profile_string(profile, stored->name),
                           .file = pm_profile_string(profile, stored->file),
                           .module = pm_profile_string(profile, stored->module),
                           .line = stored->line,
                           .kind = (pm_frame_kind)stored->kind,
                           .tier = stored->tier};
}

uint32_t pm_profile_add_thread(pm_profile *profile, uint32_t pid, uint32_t tid,
                               const char *process_name, const char *name) {
    pm_thread thread = {.pid = pid, .tid = tid};
    thread.process_name = pm_profile_add_string(profile, process_name);
    thread.name = pm_profile_add_string(profile, name);
    return pm_profile_intern_thread(profile, &thread);
}

uint32_t pm_profile_intern_thread(pm_profile *profile, const pm_thread *thread) {
    return intern(&profile->index->threads, profile->threads, thread, thread, sizeof *thread);
}

void pm_thread_renumber(pm_thread *thread, const uint32_t *of_string) {
    uint32_t *const strings[] = {&thread->process_name, &thread->name, &thread->service,
                                 &thread->container,    &thread->pod,  &thread->unit};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++) {
        *strings[i] = of_string[*strings[i]];
    }
}

uint32_t pm_profile_add_event(pm_profile *profile, const pm_profile_event *event) {
    pm_profile_event copy = *event;
    copy.name = pm_profile_string(profile, pm_profile_add_string(profile, event->name));
    g_array_append_val(profile->events, copy);
    return profile->events->len - 1;
}

const char *pm_unit_name(pm_period_unit unit) {
    static const char *const names[] = {[PM_PERIOD_EVENTS] = "events",
                                        [PM_PERIOD_NANOSECONDS] = "nanoseconds",
                                        [PM_PERIOD_BYTES] = "bytes",
                                        [PM_PERIOD_SAMPLES] = "samples"};
    return names[unit];
}

static uint32_t add_named_frame(pm_profile *profile, pm_frame_kind kind, const char *name) {
    return pm_profile_add_frame(profile, &(pm_frame_spec){.name = name, .kind = kind});
}

unsigned pm_profile_root_frames(pm_profile *profile, uint32_t thread,
                                uint32_t frames[PM_MAX_ROOT_FRAMES]) {
    pm_thread owner = g_array_index(profile->threads, pm_thread, thread);
    const char *process = pm_profile_string(profile, owner.process_name);
    g_autofree char *root = profile->detail & PM_DETAIL_PIDS
                                ? g_strdup_printf("%s-%d", process, (int32_t)owner.pid)
                                : g_strdup(process);
    unsigned count = 0;
    frames[count++] = add_named_frame(profile, PM_FRAME_PROCESS, root);
    if (profile->detail & PM_DETAIL_THREADS) {
        g_autofree char *name = g_strdup_printf("[%s]", pm_profile_string(profile, owner.name));
        frames[count++] = add_named_frame(profile, PM_FRAME_THREAD, name);
    }
    return count;
}

void pm_profile_add_count(pm_profile *profile, pm_count count, uint64_t time) {
    count.thread = profile->detail & PM_DETAIL_OWNERS ? count.thread : 0;
    pm_counts_add(&profile->counter, count, time);
    profile->slice_width = profile->counter.slice_width;
}

void pm_profile_describe(pm_profile *profile, const char *topic, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    pm_fact fact = {.topic = pm_profile_add_string(profile, topic)};
    fact.text = pm_profile_add_string(profile, text);
    for (guint i = 0; i < profile->facts->len; i++) {
        if (memcmp(&g_array_index(profile->facts, pm_fact, i), &fact, sizeof fact) == 0) {
            return;
        }
    }
    g_array_append_val(profile->facts, fact);
}

void pm_profile_note(pm_profile *profile, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *note = pm_text_printable(text);
    if (!g_ptr_array_find_with_equal_func(profile->quality.notes, note, g_str_equal, NULL)) {
        g_ptr_array_add(profile->quality.notes, g_steal_pointer(&note));
    }
}
