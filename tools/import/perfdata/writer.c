// The layouts are those of Linux's include/uapi/linux/perf_event.h and, for the records that perf
// itself writes, tools/lib/perf/include/perf/event.h.
#include "import/perfdata/writer.h"

#include "import/perfdata/packer.h"
#include "import/perfdata/saved.h"

#include <sys/mman.h>
#include <time.h>

enum {
    FLUSH_SIZE = 256 << 10,
    // With these, no record outgrows the 16 bits that hold its size.
    MAX_TEXT = 4096,
    MAX_KERNEL_WORDS = 1024,
    MAX_USER_WORDS = 4096,
    NOTES_ID = 1, // the events' ids follow
    ZSTD_TYPE = 1,
};

struct pm_perfdata_writer {
    const pm_recording *recording;
    pm_packer *packer; // null once finished
    GByteArray *out;   // whole records, and the one being made
    guint start;       // of that one
    bool begun;
    uint32_t events, frames; // how many of the recording's have been written
    GArray *names;           // uint64_t: a sample's, as words
};

pm_perfdata_writer *pm_perfdata_writer_new(int fd, const pm_recording *recording) {
    pm_perfdata_writer *writer = g_new(pm_perfdata_writer, 1);
    *writer = (pm_perfdata_writer){.recording = recording,
                                   .packer = pm_packer_new(fd),
                                   .out = g_byte_array_new(),
                                   .names = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    return writer;
}

void pm_perfdata_writer_free(pm_perfdata_writer *writer) {
    if (writer == NULL) {
        return;
    }
    if (writer->packer != NULL) {
        pm_perfdata_writer_flush(writer);
        pm_packer_finish(writer->packer, NULL);
    }
    g_byte_array_unref(writer->out);
    g_array_unref(writer->names);
    g_free(writer);
}

void pm_perfdata_writer_flush(pm_perfdata_writer *writer) {
    pm_packer_add_compressed(writer->packer, writer->out);
    g_byte_array_set_size(writer->out, 0);
}

static void put(pm_perfdata_writer *writer, const void *bytes, size_t size) {
    g_byte_array_append(writer->out, bytes, (guint)size);
}

static void put_u8(pm_perfdata_writer *writer, uint8_t value) {
    put(writer, &value, sizeof value);
}

static void put_u32(pm_perfdata_writer *writer, uint32_t value) {
    put(writer, &value, sizeof value);
}

static void put_u64(pm_perfdata_writer *writer, uint64_t value) {
    put(writer, &value, sizeof value);
}

static void put_text(pm_perfdata_writer *writer, const char *text) {
    if (text != NULL) {
        put(writer, text, strnlen(text, MAX_TEXT));
    }
    put_u8(writer, 0);
}

static void pad(pm_perfdata_writer *writer) {
    static const uint8_t zeros[PM_WORD];
    put(writer, zeros, (writer->start - writer->out->len) % PM_WORD);
}

static void begin_record(pm_perfdata_writer *writer, uint32_t type, uint16_t misc) {
    writer->start = writer->out->len;
    put(writer, &(struct perf_event_header){.type = type, .misc = misc}, PM_RECORD_HEADER_SIZE);
}

static void end_record(pm_perfdata_writer *writer) {
    pad(writer);
    uint16_t size = (uint16_t)(writer->out->len - writer->start);
    memcpy(writer->out->data + writer->start + offsetof(struct perf_event_header, size), &size,
           sizeof size);
    if (writer->out->len >= FLUSH_SIZE) {
        pm_perfdata_writer_flush(writer);
    }
}

static void put_thread(pm_perfdata_writer *writer, const pm_record *record) {
    put_u32(writer, record->pid);
    put_u32(writer, record->tid);
}

// Ends a record of the kernel's that is no sample.
static void end_sideband(pm_perfdata_writer *writer, const pm_record *record) {
    pad(writer);
    put_thread(writer, record);
    put_u64(writer, record->time);
    put_u64(writer, NOTES_ID);
    end_record(writer);
}

typedef struct {
    const uint8_t *words;
    uint32_t depth;
} chain;

static void put_chain(pm_perfdata_writer *writer, uint64_t context, chain part) {
    if (part.depth > 0) {
        put_u64(writer, context);
        put(writer, part.words, (size_t)part.depth * PM_WORD);
    }
}

// Writes a sample as far as its raw data. Returns where the size of that goes.
static guint begin_sample(pm_perfdata_writer *writer, const pm_record *record, uint64_t id,
                          uint64_t period, chain kernel, chain user) {
    chain first = kernel.depth > 0 ? kernel : user;
    begin_record(writer, PERF_RECORD_SAMPLE,
                 kernel.depth > 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    put_u64(writer, id);
    put_u64(writer, first.depth > 0 ? pm_word_at(first.words, 0) : 0);
    put_thread(writer, record);
    put_u64(writer, record->time);
    put_u64(writer, period);
    put_u64(writer, kernel.depth + user.depth + (kernel.depth > 0) + (user.depth > 0));
    put_chain(writer, (uint64_t)PERF_CONTEXT_KERNEL, kernel);
    put_chain(writer, (uint64_t)PERF_CONTEXT_USER, user);
    put_u32(writer, 0);
    return writer->out->len - sizeof(uint32_t);
}

static void end_sample(pm_perfdata_writer *writer, guint size_at) {
    pad(writer);
    uint32_t size = writer->out->len - size_at - sizeof size;
    memcpy(writer->out->data + size_at, &size, sizeof size);
    end_record(writer);
}

// `about` may be null.
static guint begin_note(pm_perfdata_writer *writer, const pm_record *about, pm_note_kind kind,
                        chain words) {
    guint size_at = begin_sample(writer, about != NULL ? about : &(pm_record){0}, NOTES_ID, 0,
                                 (chain){0}, words);
    put_u8(writer, (uint8_t)kind);
    return size_at;
}

static void add_attr(pm_perfdata_writer *writer, uint64_t id, const char *name, bool monotonic) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER5,
        .config = id == NOTES_ID ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1,
        .sample_type = PM_SAVED_SAMPLE_TYPE,
        .sample_id_all = 1,
        .use_clockid = monotonic,
        .config1 = PM_SAVED_MAGIC,
        .clockid = CLOCK_MONOTONIC,
    };
    begin_record(writer, PM_PERF_ATTR, 0);
    put(writer, &attr, attr.size);
    put_u64(writer, id);
    end_record(writer);

    begin_record(writer, PM_PERF_EVENT_UPDATE, 0);
    put_u64(writer, PM_UPDATE_NAME);
    put_u64(writer, id);
    put_text(writer, name);
    end_record(writer);
}

static void note_recording(pm_perfdata_writer *writer) {
    const pm_recording *recording = writer->recording;
    guint note = begin_note(writer, NULL, PM_NOTE_RECORDING, (chain){0});
    put_u64(writer, (uint64_t)recording->wall_offset);
    put_u64(writer, recording->lost);
    put_u64(writer, recording->throttled);
    put_u8(writer, recording->recompiled);
    put_text(writer, recording->arch);
    put_text(writer, recording->os_release);
    put_text(writer, recording->command);
    end_sample(writer, note);
}

static void note_event(pm_perfdata_writer *writer, uint32_t index) {
    const pm_event *event = g_ptr_array_index(writer->recording->events, index);
    guint note = begin_note(writer, NULL, PM_NOTE_EVENT, (chain){0});
    const uint8_t small[] = {(uint8_t)event->unit, event->weighted,  event->elapsed,
                             event->uncounted,     event->monotonic, event->has_chains};
    put(writer, small, sizeof small);
    const uint32_t sizes[] = {index, event->max_stack, event->stack_size, event->stack_size_limit};
    put(writer, sizes, sizeof sizes);
    put_u64(writer, event->interval);
    end_sample(writer, note);
}

static void note_frame(pm_perfdata_writer *writer, const pm_frame_spec *frame) {
    guint note = begin_note(writer, NULL, PM_NOTE_FRAME, (chain){0});
    put_u8(writer, (uint8_t)frame->kind);
    put_u8(writer, frame->tier);
    put_u32(writer, frame->line);
    put_text(writer, frame->name);
    put_text(writer, frame->file);
    put_text(writer, frame->module);
    end_sample(writer, note);
}

static void begin_file(pm_perfdata_writer *writer) {
    writer->begun = true;
    put(writer, "PERFILE2", PM_WORD);
    put_u64(writer, PM_PIPE_HEADER_SIZE);
    // perf must learn how much one compressed record may hold before it meets any.
    begin_record(writer, PM_PERF_FEATURE, 0);
    put_u64(writer, PM_FEATURE_COMPRESSED);
    const uint32_t version_type_level_ratio_size[] = {0, ZSTD_TYPE, 1, 1, PM_PACKER_MAX_FLUSH};
    put(writer, version_type_level_ratio_size, sizeof version_type_level_ratio_size);
    end_record(writer);
    pm_packer_add_plain(writer->packer, writer->out);
    g_byte_array_set_size(writer->out, 0);
    add_attr(writer, NOTES_ID, "perfmap", true);
}

// Writes whatever the recording has gained that later records may refer to.
static void catch_up(pm_perfdata_writer *writer) {
    const pm_recording *recording = writer->recording;
    bool is_first = !writer->begun;
    if (is_first) {
        begin_file(writer);
    }
    for (uint32_t i = writer->events; i < recording->events->len; i++) {
        const pm_event *event = g_ptr_array_index(recording->events, i);
        add_attr(writer, NOTES_ID + 1 + i, event->name, event->monotonic);
    }
    for (; writer->events < recording->events->len; writer->events++) {
        note_event(writer, writer->events);
    }
    if (is_first) {
        note_recording(writer);
    }
    for (; recording->frames != NULL && writer->frames < recording->frames->len; writer->frames++) {
        note_frame(writer, &g_array_index(recording->frames, pm_frame_spec, writer->frames));
    }
}

static chain user_chain(pm_perfdata_writer *writer, const pm_sample *sample) {
    if (sample->form != PM_STACK_NAMES) {
        return (chain){sample->user, sample->user_depth};
    }
    g_array_set_size(writer->names, sample->name_count);
    for (uint32_t i = 0; i < sample->name_count; i++) {
        g_array_index(writer->names, uint64_t, i) = sample->names[sample->name_count - 1 - i];
    }
    return (chain){(const uint8_t *)writer->names->data, sample->name_count};
}

static uint8_t flags_of(const pm_sample *sample) {
    return (sample->foreign ? PM_SAVED_FOREIGN : 0) | (sample->truncated ? PM_SAVED_TRUNCATED : 0) |
           (sample->findings.copy_too_short ? PM_SAVED_COPY_TOO_SHORT : 0) |
           (sample->findings.is_virtual ? PM_SAVED_VIRTUAL : 0);
}

static void add_sample(pm_perfdata_writer *writer, const pm_record *record) {
    const pm_sample *sample = &record->sample;
    chain kernel = {sample->kernel, MIN(sample->kernel_depth, MAX_KERNEL_WORDS)};
    chain user = user_chain(writer, sample);
    for (uint32_t done = MAX_USER_WORDS; done < user.depth; done += MAX_USER_WORDS) {
        chain outer = {user.words + (size_t)done * PM_WORD, MIN(user.depth - done, MAX_USER_WORDS)};
        end_sample(writer, begin_note(writer, record, PM_NOTE_WORDS, outer));
    }
    user.depth = MIN(user.depth, MAX_USER_WORDS);

    guint size_at =
        begin_sample(writer, record, NOTES_ID + 1 + sample->event, sample->period, kernel, user);
    const uint8_t small[] = {(uint8_t)sample->form, flags_of(sample), (uint8_t)sample->labels.state,
                             sample->findings.frozen};
    put(writer, small, sizeof small);
    put_u32(writer, kernel.depth);
    put_u32(writer, sample->labels.inner_tid);
    put_u64(writer, sample->count);
    put_u64(writer, sample->labels.virtual_thread);
    put_text(writer, sample->labels.leaf);
    put_text(writer, sample->labels.virtual_name);
    end_sample(writer, size_at);
}

static void put_file_identity(pm_perfdata_writer *writer, const pm_mapping *mapping) {
    if (mapping->build_id.size > 0) {
        put_u32(writer, mapping->build_id.size);
        put(writer, mapping->build_id.bytes, sizeof mapping->build_id.bytes);
        return;
    }
    put_u32(writer, mapping->major);
    put_u32(writer, mapping->minor);
    put_u64(writer, mapping->inode);
    put_u64(writer, mapping->inode_generation);
}

static void add_mapping(pm_perfdata_writer *writer, const pm_record *record) {
    const pm_mapping *mapping = &record->mapping;
    begin_record(writer, PERF_RECORD_MMAP2,
                 (mapping->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                     (mapping->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
                     (mapping->build_id.size > 0 ? PM_MISC_MMAP_BUILD_ID : 0));
    put_thread(writer, record);
    put_u64(writer, mapping->start);
    put_u64(writer, mapping->size);
    put_u64(writer, mapping->offset);
    put_file_identity(writer, mapping);
    put_u32(writer, PROT_READ | (mapping->executable ? PROT_EXEC : 0));
    put_u32(writer, MAP_PRIVATE);
    put_text(writer, mapping->path);
    end_sideband(writer, record);
}

static void add_kernel_symbol(pm_perfdata_writer *writer, const pm_record *record) {
    begin_record(writer, PM_PERF_KSYMBOL, 0);
    put_u64(writer, record->mapping.start);
    put_u32(writer, (uint32_t)record->mapping.size);
    put_u32(writer, 0); // its kind and flags
    put_text(writer, record->mapping.path);
    end_sideband(writer, record);
}

static void add_comm(pm_perfdata_writer *writer, const pm_record *record) {
    begin_record(writer, PERF_RECORD_COMM, record->comm.exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    put_thread(writer, record);
    put_text(writer, record->comm.name);
    end_sideband(writer, record);
}

static void add_task(pm_perfdata_writer *writer, const pm_record *record) {
    bool is_fork = record->kind == PM_RECORD_FORK;
    begin_record(writer, is_fork ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
                 is_fork && record->fork.synthesised ? PM_MISC_FORK_SYNTHESISED : 0);
    put_u32(writer, record->pid);
    put_u32(writer, is_fork ? record->fork.parent_pid : record->pid);
    put_u32(writer, record->tid);
    put_u32(writer, is_fork ? record->fork.parent_tid : record->tid);
    put_u64(writer, record->time);
    end_sideband(writer, record);
}

static void add_labels(pm_perfdata_writer *writer, const pm_record *record) {
    guint note = begin_note(writer, record, PM_NOTE_LABELS, (chain){0});
    put_text(writer, record->labels.service);
    put_text(writer, record->labels.container);
    put_text(writer, record->labels.pod);
    put_text(writer, record->labels.unit);
    end_sample(writer, note);
}

void pm_perfdata_writer_add(pm_perfdata_writer *writer, const pm_record *record) {
    catch_up(writer);
    switch (record->kind) {
    case PM_RECORD_SAMPLE:
        add_sample(writer, record);
        break;
    case PM_RECORD_MAPPING:
        add_mapping(writer, record);
        break;
    case PM_RECORD_KSYMBOL:
        add_kernel_symbol(writer, record);
        break;
    case PM_RECORD_COMM:
        add_comm(writer, record);
        break;
    case PM_RECORD_FORK:
    case PM_RECORD_EXIT:
        add_task(writer, record);
        break;
    case PM_RECORD_LABELS:
        add_labels(writer, record);
        break;
    case PM_RECORD_TIME:
        end_sample(writer, begin_note(writer, record, PM_NOTE_TIME, (chain){0}));
        break;
    case PM_RECORD_SWITCH:
        break;
    }
}

bool pm_perfdata_writer_finish(pm_perfdata_writer *writer, GError **error) {
    catch_up(writer);
    note_recording(writer);
    const GPtrArray *warnings = writer->recording->warnings;
    for (guint i = 0; i < warnings->len; i++) {
        guint note = begin_note(writer, NULL, PM_NOTE_WARNING, (chain){0});
        put_text(writer, g_ptr_array_index(warnings, i));
        end_sample(writer, note);
    }
    pm_perfdata_writer_flush(writer);
    return pm_packer_finish(g_steal_pointer(&writer->packer), error);
}
