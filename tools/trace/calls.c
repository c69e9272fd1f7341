// A profile adds a stack's weight to all of its callers. Where one traced call runs inside another,
// its time is in both durations, so it is taken off the outer one: each box then spans its calls'
// true time, under recursion too.
#include "trace/calls.h"

#include "base/table.h"
#include "jit/names.h"

typedef struct {
    uint32_t site, pid;
    uint64_t thread; // as pm_spans names it
    const char *process_name, *thread_name;
    uint32_t first_name, name_count;
    bool truncated;
    uint32_t path; // of its caller, in its reader's tree
    uint64_t total, nested;
} call_stack;

typedef struct {
    uint32_t stack;
    pm_tally_sample counts; // with a time on CLOCK_MONOTONIC
} call_group;

struct pm_traced_calls {
    pm_record_source source;
    bool signatures;
    GStringChunk *texts;
    GArray *names;  // of all stacks: indices of the recording's frames
    GArray *stacks; // item 0 is a placeholder
    GArray *groups;
    uint64_t start, end;

    enum { NOT_BEGUN, GIVING, ENDED } state;
    guint given;        // groups
    pm_table announced; // by (pid, tid): the stack whose name the thread has been given
};

typedef struct {
    uint32_t name;   // in the recording
    uint32_t method; // equal for frames that differ only in their line
} call_frame;

// A call site below the path `parent`. Unlike a profile's tree, this one keeps every detail.
typedef struct {
    uint32_t parent, method;
} call_path;

struct pm_stack_reader {
    pm_traced_calls *calls;
    uint32_t pid;
    const char *process_name;
    uint64_t start;
    guint first_stack;
    GArray *frames, *paths; // item 0 is a placeholder
    GHashTable *numbers;    // of methods and threads, by name
    pm_table frames_by_offset, stacks_by_offset;
    pm_table paths_by_step;  // (parent, frame)
    pm_table stacks_by_leaf; // (path, method)
    GHashTable *by_site;     // pm_tally_sample: the sum of its samples
};

static call_stack *stack_at(const pm_traced_calls *calls, uint32_t index) {
    return &g_array_index(calls->stacks, call_stack, index);
}

static gint compare_times(gconstpointer left, gconstpointer right) {
    uint64_t first = ((const call_group *)left)->counts.time;
    uint64_t second = ((const call_group *)right)->counts.time;
    return (first > second) - (first < second);
}

// Gives the thread `tid` this name, unless it has it.
static bool announce(pm_traced_calls *calls, uint32_t index, uint32_t tid, pm_record *record) {
    const call_stack *stack = stack_at(calls, index);
    uint32_t *known = pm_table_at(&calls->announced, pm_table_pair(stack->pid, tid));
    bool is_main = tid == stack->pid;
    if (*known != 0 && (is_main || stack_at(calls, *known)->thread_name == stack->thread_name)) {
        return false;
    }
    *known = index;
    record->kind = PM_RECORD_COMM;
    record->tid = tid;
    record->comm.name = is_main ? stack->process_name : stack->thread_name;
    record->comm.exec = false;
    return true;
}

static void give_group(pm_traced_calls *calls, pm_record *record) {
    const call_group *group = &g_array_index(calls->groups, call_group, calls->given);
    const call_stack *stack = stack_at(calls, group->stack);
    bool is_virtual = (stack->thread & PM_SPAN_VIRTUAL) != 0;
    uint32_t tid = is_virtual || stack->thread == 0 ? stack->pid : (uint32_t)stack->thread;
    *record =
        (pm_record){.pid = stack->pid, .time = CLAMP(group->counts.time, calls->start, calls->end)};
    if (announce(calls, group->stack, stack->pid, record) ||
        announce(calls, group->stack, tid, record)) {
        return;
    }
    uint64_t own_total = stack->total - MIN(stack->total, stack->nested);
    record->kind = PM_RECORD_SAMPLE;
    record->tid = tid;
    record->sample = (pm_sample){
        .period = (uint64_t)((__uint128_t)group->counts.total * own_total / MAX(stack->total, 1)),
        .count = group->counts.calls,
        .form = PM_STACK_NAMES,
        .truncated = stack->truncated,
        .names = &g_array_index(calls->names, uint32_t, stack->first_name),
        .name_count = stack->name_count,
    };
    if (is_virtual) {
        record->sample.labels.virtual_thread = stack->thread & ~PM_SPAN_VIRTUAL;
        record->sample.labels.virtual_name = stack->thread_name;
    }
    calls->given++;
}

static pm_read_status next(pm_record_source *source, uint64_t horizon, pm_record *record,
                           GError **error) {
    (void)horizon, (void)error;
    pm_traced_calls *calls = (pm_traced_calls *)source;
    if (calls->state == ENDED) {
        return PM_READ_END;
    }
    if (calls->state == NOT_BEGUN) {
        g_array_sort(calls->groups, compare_times);
        *record = (pm_record){.kind = PM_RECORD_TIME, .time = calls->start};
        calls->state = GIVING;
    } else if (calls->given < calls->groups->len) {
        give_group(calls, record);
    } else {
        *record = (pm_record){.kind = PM_RECORD_TIME, .time = calls->end};
        calls->state = ENDED;
    }
    return PM_READ_RECORD;
}

static void free_calls(pm_record_source *source) {
    pm_traced_calls *calls = (pm_traced_calls *)source;
    pm_recording_free(source->recording);
    g_string_chunk_free(calls->texts);
    g_array_unref(calls->names);
    g_array_unref(calls->stacks);
    g_array_unref(calls->groups);
    pm_table_clear(&calls->announced);
    g_free(calls);
}

static GArray *list_with_placeholder(size_t item_size) {
    return g_array_set_size(g_array_new(FALSE, TRUE, (guint)item_size), 1);
}

pm_traced_calls *pm_traced_calls_new(bool signatures) {
    enum { CHUNK_SIZE = 1024 };
    pm_recording *recording = pm_recording_new();
    recording->recorder = PM_RECORDER_PERFMAP;
    recording->wall_offset = (g_get_real_time() - g_get_monotonic_time()) * 1000;
    pm_recording_add_event(recording, &(pm_event){.name = "trace",
                                                  .unit = PM_PERIOD_NANOSECONDS,
                                                  .weighted = true,
                                                  .elapsed = true,
                                                  .monotonic = true,
                                                  .has_chains = true,
                                                  .max_stack = PM_TRACE_MAX_FRAMES});
    pm_traced_calls calls = {
        .source = {recording, next, free_calls},
        .signatures = signatures,
        .texts = g_string_chunk_new(CHUNK_SIZE),
        .names = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .stacks = list_with_placeholder(sizeof(call_stack)),
        .groups = g_array_new(FALSE, FALSE, sizeof(call_group)),
    };
    return g_memdup2(&calls, sizeof calls);
}

pm_record_source *pm_traced_calls_source(pm_traced_calls *calls) {
    return &calls->source;
}

void pm_traced_calls_set_span(pm_traced_calls *calls, uint64_t start, uint64_t end) {
    calls->start = start;
    calls->end = end;
}

pm_stack_reader *pm_stack_reader_new(pm_traced_calls *calls, const pm_tally_origin *origin,
                                     uint64_t start) {
    pm_stack_reader reader = {
        .calls = calls,
        .pid = origin->pid,
        .process_name = g_string_chunk_insert_const(calls->texts, origin->process_name),
        .start = start,
        .first_stack = calls->stacks->len,
        .frames = list_with_placeholder(sizeof(call_frame)),
        .paths = list_with_placeholder(sizeof(call_path)),
        .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .by_site = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return g_memdup2(&reader, sizeof reader);
}

static uint32_t number_of(pm_stack_reader *reader, const char *name) {
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(reader->numbers, name));
    if (number == 0) {
        number = g_hash_table_size(reader->numbers) + 1;
        g_hash_table_insert(reader->numbers, g_strdup(name), GUINT_TO_POINTER(number));
    }
    return number;
}

static void read_frame(pm_stack_reader *reader, uint32_t line, uint32_t offset, pm_cursor *record) {
    const char *class_name = pm_cursor_string(record);
    const char *method = pm_cursor_string(record);
    const char *descriptor = pm_cursor_string(record);
    const char *source = pm_cursor_string(record);
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) signature = g_string_new(NULL);
    g_autoptr(GString) file = g_string_new(NULL);
    pm_name_append_method(name, class_name, method, NULL);
    pm_name_append_method(signature, class_name, method, *descriptor != '\0' ? descriptor : NULL);
    if (*source != '\0') {
        pm_name_append_file(file, class_name, source);
    }
    pm_frame_spec spec = {.name = reader->calls->signatures ? signature->str : name->str,
                          .file = file->str,
                          .line = line,
                          .kind = PM_FRAME_JAVA};
    call_frame added = {pm_recording_add_frame(reader->calls->source.recording, &spec),
                        number_of(reader, signature->str)};
    *pm_table_at(&reader->frames_by_offset, offset) = reader->frames->len;
    g_array_append_val(reader->frames, added);
}

static uint32_t add_path(pm_stack_reader *reader, uint32_t parent, uint32_t step, uint32_t method) {
    uint32_t *index = pm_table_at(&reader->paths_by_step, pm_table_pair(parent, step));
    if (*index == 0) {
        *index = reader->paths->len;
        call_path added = {parent, method};
        g_array_append_val(reader->paths, added);
    }
    return *index;
}

static call_stack begin_stack(const pm_stack_reader *reader, uint32_t site, uint64_t thread,
                              const char *name) {
    g_autoptr(GString) text = g_string_new(NULL);
    pm_name_append_text(text, name, strlen(name));
    bool is_unnamed = *name == '\0' && (thread & PM_SPAN_VIRTUAL) == 0;
    return (call_stack){
        .site = site,
        .pid = reader->pid,
        .thread = thread,
        .process_name = reader->process_name,
        .thread_name =
            g_string_chunk_insert_const(reader->calls->texts, is_unnamed ? "unnamed" : text->str),
        .first_name = reader->calls->names->len,
    };
}

static bool read_stack(pm_stack_reader *reader, uint32_t site, uint32_t offset, pm_cursor *record) {
    pm_traced_calls *calls = reader->calls;
    uint64_t thread = pm_cursor_u64(record);
    bool truncated = pm_cursor_u32(record) != 0;
    uint32_t count = pm_cursor_u32(record);
    const uint8_t *offsets = pm_cursor_array(record, count, sizeof(uint32_t));
    const char *thread_name = pm_cursor_string(record);
    if (record->failed || count == 0 || count > PM_TRACE_MAX_FRAMES) {
        return false;
    }
    call_stack added = begin_stack(reader, site, thread, thread_name);
    added.truncated = truncated;
    added.name_count = count;
    added.path = add_path(reader, 0, number_of(reader, thread_name), 0);
    const call_frame *step = NULL;
    for (uint32_t i = count; i-- > 0;) {
        pm_cursor item = pm_cursor_of(offsets + i * sizeof(uint32_t), sizeof(uint32_t));
        uint32_t index = pm_table_get(&reader->frames_by_offset, pm_cursor_u32(&item));
        if (index == 0) {
            return false;
        }
        step = &g_array_index(reader->frames, call_frame, index);
        g_array_append_val(calls->names, step->name);
        added.path = i > 0 ? add_path(reader, added.path, index, step->method) : added.path;
    }
    // Stacks that differ only in which call of one line they come from are one.
    uint32_t *index = pm_table_at(&reader->stacks_by_leaf, pm_table_pair(added.path, step->method));
    if (*index == 0) {
        *index = calls->stacks->len;
        g_array_append_val(calls->stacks, added);
    }
    *pm_table_at(&reader->stacks_by_offset, offset) = *index;
    return true;
}

static pm_tally_sample *sum_of_site(pm_stack_reader *reader, uint32_t site) {
    pm_tally_sample *sum = g_hash_table_lookup(reader->by_site, GUINT_TO_POINTER(site));
    if (sum == NULL) {
        sum = g_new0(pm_tally_sample, 1);
        g_hash_table_insert(reader->by_site, GUINT_TO_POINTER(site), sum);
    }
    return sum;
}

static void add_group(pm_stack_reader *reader, call_group group) {
    if (group.counts.calls == 0) {
        return;
    }
    call_stack *stack = stack_at(reader->calls, group.stack);
    pm_tally_sample *sum = sum_of_site(reader, stack->site);
    stack->total += group.counts.total;
    sum->calls += group.counts.calls;
    sum->total += group.counts.total;
    g_array_append_val(reader->calls->groups, group);
}

static bool read_sample(pm_stack_reader *reader, uint32_t stack_offset, pm_cursor *record) {
    call_group added = {.stack = pm_table_get(&reader->stacks_by_offset, stack_offset)};
    added.counts.time = reader->start + pm_cursor_u64(record);
    added.counts.calls = pm_cursor_u64(record);
    added.counts.total = pm_cursor_u64(record);
    if (added.stack == 0 || record->failed) {
        return false;
    }
    add_group(reader, added);
    return true;
}

bool pm_stack_reader_read(pm_stack_reader *reader, uint32_t kind, uint32_t subject, uint32_t offset,
                          pm_cursor *record) {
    switch (kind) {
    case PM_TALLY_FRAME:
        read_frame(reader, subject, offset, record);
        return true;
    case PM_TALLY_STACK:
        return read_stack(reader, subject, offset, record);
    case PM_TALLY_SAMPLE:
        return read_sample(reader, subject, record);
    default:
        return false;
    }
}

// Their times are not known. At the end of the trace, their weight is spread over the most of it.
void pm_stack_reader_complete(pm_stack_reader *reader, uint32_t site, const char *name,
                              const char *signature, pm_tally_sample totals) {
    pm_traced_calls *calls = reader->calls;
    const pm_tally_sample *known = sum_of_site(reader, site);
    if (totals.calls <= known->calls) {
        return;
    }
    const pm_frame_spec frames[] = {
        {.name = PM_NAME_UNKNOWN_CALLER, .kind = PM_FRAME_MARK},
        {.name = calls->signatures ? signature : name, .kind = PM_FRAME_JAVA},
    };
    call_stack added = begin_stack(reader, site, 0, "");
    for (; added.name_count < G_N_ELEMENTS(frames); added.name_count++) {
        uint32_t frame = pm_recording_add_frame(calls->source.recording, &frames[added.name_count]);
        g_array_append_val(calls->names, frame);
    }
    g_array_append_val(calls->stacks, added);
    pm_tally_sample rest = {UINT64_MAX, totals.calls - known->calls,
                            totals.total - MIN(totals.total, known->total)};
    add_group(reader, (call_group){calls->stacks->len - 1, rest});
}

// Books a stack's time to the nearest traced call around it.
static void book_to_outer_call(pm_stack_reader *reader, const call_stack *inner) {
    for (uint32_t index = inner->path; index != 0;) {
        const call_path *step = &g_array_index(reader->paths, call_path, index);
        uint32_t outer =
            pm_table_get(&reader->stacks_by_leaf, pm_table_pair(step->parent, step->method));
        if (outer != 0) {
            stack_at(reader->calls, outer)->nested += inner->total;
            return;
        }
        index = step->parent;
    }
}

void pm_stack_reader_finish(pm_stack_reader *reader) {
    for (guint i = reader->first_stack; i < reader->calls->stacks->len; i++) {
        book_to_outer_call(reader, stack_at(reader->calls, i));
    }
    g_array_unref(reader->frames);
    g_array_unref(reader->paths);
    g_hash_table_unref(reader->numbers);
    pm_table_clear(&reader->frames_by_offset);
    pm_table_clear(&reader->stacks_by_offset);
    pm_table_clear(&reader->paths_by_step);
    pm_table_clear(&reader->stacks_by_leaf);
    g_hash_table_unref(reader->by_site);
    g_free(reader);
}
