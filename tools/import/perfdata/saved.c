#include "import/perfdata/saved.h"

enum { MAX_STACK_BYTES = 8 << 20 };

void pm_saved_reader_clear(pm_saved_reader *reader) {
    g_clear_pointer(&reader->outer_words, g_byte_array_unref);
    g_clear_pointer(&reader->stack, g_byte_array_unref);
}

static const char *take_text(pm_cursor *bytes) {
    const char *text = pm_cursor_string(bytes);
    return *text != '\0' ? text : NULL;
}

static void read_recording(pm_recording *recording, pm_cursor *bytes) {
    recording->recorder = PM_RECORDER_PERFMAP;
    recording->wall_offset = (int64_t)pm_cursor_u64(bytes);
    recording->lost = pm_cursor_u64(bytes);
    recording->throttled = pm_cursor_u64(bytes);
    recording->recompiled = pm_cursor_u8(bytes) != 0;
    pm_metadata_set_once(&recording->arch, pm_cursor_string(bytes));
    pm_metadata_set_once(&recording->os_release, pm_cursor_string(bytes));
    pm_metadata_set_once(&recording->command, pm_cursor_string(bytes));
}

static bool read_event(pm_recording *recording, pm_cursor *bytes) {
    uint8_t unit = pm_cursor_u8(bytes);
    pm_event event = {.unit = (pm_period_unit)unit};
    event.weighted = pm_cursor_u8(bytes) != 0;
    event.elapsed = pm_cursor_u8(bytes) != 0;
    event.uncounted = pm_cursor_u8(bytes) != 0;
    event.monotonic = pm_cursor_u8(bytes) != 0;
    event.has_chains = pm_cursor_u8(bytes) != 0;
    uint32_t index = pm_cursor_u32(bytes);
    event.max_stack = pm_cursor_u32(bytes);
    event.stack_size = pm_cursor_u32(bytes);
    event.stack_size_limit = pm_cursor_u32(bytes);
    event.interval = pm_cursor_u64(bytes);
    if (unit > PM_PERIOD_SAMPLES || index >= recording->events->len) {
        return false;
    }
    pm_event *known = g_ptr_array_index(recording->events, index);
    event.name = known->name;
    *known = event;
    return true;
}

static bool read_frame(pm_recording *recording, pm_cursor *bytes) {
    uint8_t kind = pm_cursor_u8(bytes);
    pm_frame_spec frame = {.kind = (pm_frame_kind)kind};
    frame.tier = pm_cursor_u8(bytes);
    frame.line = pm_cursor_u32(bytes);
    frame.name = pm_cursor_string(bytes);
    frame.file = take_text(bytes);
    frame.module = take_text(bytes);
    if (kind >= PM_FRAME_KINDS) {
        return false;
    }
    pm_recording_add_frame(recording, &frame);
    return true;
}

static void read_labels(pm_process_labels *labels, pm_cursor *bytes) {
    labels->service = take_text(bytes);
    labels->container = take_text(bytes);
    labels->pod = take_text(bytes);
    labels->unit = take_text(bytes);
}

static bool keep_outer_words(pm_saved_reader *reader, pm_cursor chain) {
    if (reader->outer_words == NULL) {
        reader->outer_words = g_byte_array_new();
    }
    pm_cursor_u64(&chain); // the marker
    if (reader->outer_words->len > MAX_STACK_BYTES || chain.failed) {
        return false;
    }
    g_byte_array_append(reader->outer_words, chain.at, (guint)pm_cursor_left(&chain));
    return true;
}

static pm_saved_result decode_note(pm_saved_reader *reader, pm_metadata *metadata, pm_cursor chain,
                                   pm_cursor bytes, pm_record *record) {
    bool sound = true;
    pm_saved_result result = PM_SAVED_NOTHING;
    switch (pm_cursor_u8(&bytes)) {
    case PM_NOTE_RECORDING:
        read_recording(&metadata->recording, &bytes);
        break;
    case PM_NOTE_EVENT:
        sound = read_event(&metadata->recording, &bytes);
        break;
    case PM_NOTE_WARNING:
        pm_metadata_warn(metadata, "%s", pm_cursor_string(&bytes));
        break;
    case PM_NOTE_TIME:
        record->kind = PM_RECORD_TIME;
        result = PM_SAVED_RECORD;
        break;
    case PM_NOTE_LABELS:
        record->kind = PM_RECORD_LABELS;
        read_labels(&record->labels, &bytes);
        result = PM_SAVED_RECORD;
        break;
    case PM_NOTE_FRAME:
        sound = read_frame(&metadata->recording, &bytes);
        break;
    case PM_NOTE_WORDS:
        sound = keep_outer_words(reader, chain);
        break;
    default:
        break;
    }
    return sound && !bytes.failed ? result : PM_SAVED_DAMAGED;
}

static GByteArray *empty_stack(pm_saved_reader *reader) {
    if (reader->stack == NULL) {
        reader->stack = g_byte_array_sized_new(PM_WORD);
    }
    return g_byte_array_set_size(reader->stack, 0);
}

static void join_outer_words(pm_saved_reader *reader, pm_sample *sample) {
    g_autoptr(GByteArray) outer = g_steal_pointer(&reader->outer_words);
    GByteArray *stack = empty_stack(reader);
    g_byte_array_append(stack, sample->user, sample->user_depth * PM_WORD);
    g_byte_array_append(stack, outer->data, outer->len);
    sample->user = stack->data;
    sample->user_depth = stack->len / PM_WORD;
}

static bool turn_into_names(pm_saved_reader *reader, const pm_recording *recording,
                            pm_sample *sample) {
    g_autofree uint32_t *names = g_new(uint32_t, sample->user_depth + 1);
    for (uint32_t i = 0; i < sample->user_depth; i++) {
        uint64_t frame = pm_word_at(sample->user, sample->user_depth - 1 - i);
        if (frame >= recording->frames->len) {
            return false;
        }
        names[i] = (uint32_t)frame;
    }
    GByteArray *stack = empty_stack(reader);
    g_byte_array_append(stack, (const uint8_t *)names, sample->user_depth * (guint)sizeof *names);
    sample->names = (const uint32_t *)(void *)stack->data;
    sample->name_count = sample->user_depth;
    sample->user = NULL;
    sample->user_depth = 0;
    return true;
}

static bool read_details(pm_sample *sample, pm_cursor bytes) {
    uint8_t form = pm_cursor_u8(&bytes);
    uint8_t flags = pm_cursor_u8(&bytes);
    uint8_t state = pm_cursor_u8(&bytes);
    sample->form = (pm_stack_form)form;
    sample->foreign = flags & PM_SAVED_FOREIGN;
    sample->truncated = flags & PM_SAVED_TRUNCATED;
    sample->labels.state = (pm_thread_state)state;
    sample->findings.copy_too_short = flags & PM_SAVED_COPY_TOO_SHORT;
    sample->findings.is_virtual = flags & PM_SAVED_VIRTUAL;
    sample->findings.frozen = pm_cursor_u8(&bytes);
    sample->kernel_depth = pm_cursor_u32(&bytes);
    sample->labels.inner_tid = pm_cursor_u32(&bytes);
    sample->count = pm_cursor_u64(&bytes);
    sample->labels.virtual_thread = pm_cursor_u64(&bytes);
    sample->labels.leaf = take_text(&bytes);
    sample->labels.virtual_name = take_text(&bytes);
    return !bytes.failed && form <= PM_STACK_WALKED && state <= PM_THREAD_PINNED &&
           sample->findings.frozen < PM_FROZEN_CAUSES;
}

// Each part of the chain that is there comes after its marker.
static bool decode_sample(pm_saved_reader *reader, const pm_recording *recording, pm_cursor chain,
                          pm_cursor bytes, pm_sample *sample) {
    if (!read_details(sample, bytes)) {
        return false;
    }
    if (sample->kernel_depth > 0) {
        pm_cursor_u64(&chain);
        sample->kernel = pm_cursor_array(&chain, sample->kernel_depth, PM_WORD);
    }
    if (pm_cursor_left(&chain) > 0) {
        pm_cursor_u64(&chain);
        sample->user = chain.at;
        sample->user_depth = (uint32_t)(pm_cursor_left(&chain) / PM_WORD);
    }
    if (reader->outer_words != NULL) {
        join_outer_words(reader, sample);
    }
    return !chain.failed &&
           (sample->form != PM_STACK_NAMES || turn_into_names(reader, recording, sample));
}

pm_saved_result pm_saved_decode(pm_saved_reader *reader, pm_metadata *metadata, const pm_attr *attr,
                                pm_raw raw, pm_record *record) {
    pm_cursor *body = &raw.body;
    *record = (pm_record){.kind = PM_RECORD_SAMPLE};
    pm_cursor_take(body, (size_t)2 * PM_WORD); // the id, and the chain's first address
    record->pid = pm_cursor_u32(body);
    record->tid = pm_cursor_u32(body);
    record->time = pm_cursor_u64(body);
    uint64_t period = pm_cursor_u64(body);
    uint64_t words = pm_cursor_u64(body);
    pm_cursor chain = pm_cursor_split(body, MIN(words, UINT32_MAX) * PM_WORD);
    pm_cursor bytes = pm_cursor_split(body, pm_cursor_u32(body));
    if (body->failed) {
        return PM_SAVED_DAMAGED;
    }
    if (attr->holds_notes) {
        return decode_note(reader, metadata, chain, bytes, record);
    }
    record->sample = (pm_sample){.event = attr->event_index, .period = period};
    return decode_sample(reader, &metadata->recording, chain, bytes, &record->sample)
               ? PM_SAVED_RECORD
               : PM_SAVED_DAMAGED;
}
