// Reads the agent's journal (doc/journal-format.md).
#include "base/error.h"
#include "jit/flow_graph.h"
#include "jit/internal.h"
#include "jit/names.h"

#include <elf.h>
#include <unistd.h>

// The JVM's event thread takes far less for one event, so a longer pause means an empty queue.
#define IDLE_PAUSE UINT64_C(1000000)

// A real section takes over 200 kB, so a file within the size limit cannot have this many.
enum { SECTION_LIMIT = 16384 };

typedef struct {
    pm_jit *jit;
    GBytes *chunk;       // being read
    pm_section *section; // null outside one
    unsigned files;      // headers read: files that follow one another may be stored as one
    uint64_t promised;   // by the last header
    uint64_t file_start; // its offset
    bool damaged;        // nothing more can be read
    uint64_t latest;     // time up to which the section is known to be complete
    uint64_t run;        // when the latest unbroken run of method events began
    uint64_t run_end;    // its latest event
} journal;

static bool recognise(pm_cursor head) {
    size_t size = MIN(pm_cursor_left(&head), PM_JOURNAL_MAGIC_SIZE);
    return memcmp(pm_cursor_take(&head, size), PM_JOURNAL_MAGIC, size) == 0;
}

static void *create(pm_jit *jit) {
    journal *reader = g_new0(journal, 1);
    reader->jit = jit;
    return reader;
}

// Ends the open section at the last time that it can answer for.
static bool cut_short(journal *reader) {
    bool was_open = reader->section != NULL && reader->section->stop == PM_NEVER;
    if (was_open) {
        reader->section->stop = reader->latest;
        reader->jit->incomplete = true;
    }
    return was_open;
}

static void destroy(void *data) {
    cut_short(data);
    g_free(data);
}

static bool read_process(journal *reader, pm_cursor *record, GError **error) {
    pm_jit *jit = reader->jit;
    pm_jit_identity identity = {.source = PM_JIT_JOURNAL};
    identity.pid = (uint32_t)pm_cursor_varint(record);
    identity.tag = (uint32_t)pm_cursor_varint(record);
    identity.start_ticks = pm_cursor_varint(record);
    g_strlcpy(identity.boot_id, pm_cursor_string(record), sizeof identity.boot_id);
    identity.jvm_address = pm_cursor_varint(record);
    identity.jvm_offset = pm_cursor_varint(record);
    identity.wall_offset = pm_cursor_zigzag(record);
    identity.clock_shift = pm_cursor_zigzag(record);
    identity.frame_pointers = pm_cursor_varint(record) != 0;
    identity.machine = pm_cursor_left(record) > 0 ? (uint16_t)pm_cursor_varint(record) : EM_X86_64;
    if (record->failed) {
        return pm_fail(error, "%s: the journal is cut short or damaged in its header", jit->name);
    }
    if (jit->sections->len > 0 && identity.tag != jit->identity.tag) {
        return pm_fail(error, "%s now belongs to another process", jit->name);
    }
    identity.was_attached = jit->identity.was_attached;
    jit->identity = identity;
    reader->files++;
    jit->superseded = false;
    return true;
}

// The body of the next record, with its type. Fails `bytes` when the record is not whole.
static pm_cursor next_record(pm_cursor *bytes, uint64_t *type) {
    uint64_t size = pm_cursor_varint(bytes);
    pm_cursor record = pm_cursor_split(bytes, size);
    *type = pm_cursor_varint(&record);
    return record;
}

static bool read_header(journal *reader, pm_cursor *bytes, GError **error) {
    pm_cursor_take(bytes, PM_JOURNAL_MAGIC_SIZE);
    uint64_t version = pm_cursor_u64(bytes);
    if (!bytes->failed && (version == 0 || version > PM_JOURNAL_VERSION)) {
        return pm_fail(error,
                       "%s: the journal has version %" G_GUINT64_FORMAT
                       ", and this perfmap reads versions 1 to %d",
                       reader->jit->name, version, PM_JOURNAL_VERSION);
    }
    reader->promised = pm_cursor_u64(bytes);
    uint64_t type = 0;
    pm_cursor record = next_record(bytes, &type);
    if (type != PM_JOURNAL_PROCESS) {
        pm_cursor_fail(&record);
    }
    return read_process(reader, &record, error);
}

static void read_start(journal *reader, pm_cursor *record) {
    uint64_t time = pm_cursor_varint(record);
    uint64_t cause = pm_cursor_varint(record);
    if (record->failed || reader->jit->sections->len >= SECTION_LIMIT) {
        pm_cursor_fail(record);
        return;
    }
    cut_short(reader);
    cause = MIN(cause, PM_START_RENEWAL); // an unknown one is trusted least
    if (reader->jit->sections->len > 0) {
        pm_section *previous = pm_jit_section(reader->jit);
        previous->renewed = cause == PM_START_RENEWAL && previous->stop >= time;
    }
    reader->section = pm_jit_open_section(reader->jit, (pm_start_cause)cause, time);
    g_ptr_array_add(reader->section->chunks, g_bytes_ref(reader->chunk));
    reader->jit->incomplete |= reader->section->first && cause == PM_START_RENEWAL;
    reader->jit->identity.was_attached |= cause == PM_START_ATTACH;
    reader->latest = time;
}

static void read_stop(journal *reader, pm_cursor *record) {
    uint64_t time = pm_cursor_varint(record);
    uint64_t cause = pm_cursor_varint(record);
    if (record->failed) {
        return;
    }
    if (cause != PM_STOP_EXIT) { // daemon threads run on after that, in the code that there is
        reader->section->stop = time;
    }
    reader->jit->superseded |= cause == PM_STOP_SUPERSEDED;
    reader->section = NULL;
}

// Notes an event that came through the JVM's queue, and returns when its run began.
static uint64_t join_run(journal *reader, uint64_t time) {
    if (time - reader->run_end > IDLE_PAUSE) {
        reader->run = time;
    }
    reader->run_end = time;
    return reader->run;
}

static pm_entry read_code_fields(journal *reader, pm_cursor *record) {
    pm_entry entry = {.loaded = pm_cursor_varint(record)};
    uint64_t seen = pm_cursor_varint(record);
    entry.seen = (pm_seen)MIN(seen, PM_SEEN_EARLIER);
    entry.code.start = pm_cursor_varint(record);
    entry.code.size = (uint32_t)pm_cursor_varint(record);
    entry.code.facts_size = (uint32_t)pm_cursor_varint(record);
    entry.code.facts = pm_cursor_take(record, entry.code.facts_size);
    if (entry.code.facts_size == 0) {
        entry.code.facts = NULL;
    }
    if (!record->failed) {
        reader->latest = MAX(reader->latest, entry.loaded);
    }
    if (entry.seen == PM_SEEN_EARLIER && !reader->section->first) {
        // The earlier file has been read, and knows more of that time.
        entry.loaded = reader->section->start;
    }
    return entry;
}

static void read_method_code(journal *reader, pm_cursor *record, bool has_evidence) {
    pm_entry entry = read_code_fields(reader, record);
    entry.code.kind = PM_CODE_METHOD;
    entry.code.tier = pm_cursor_u8(record);
    entry.identity = pm_cursor_u32(record);
    entry.method = (uint32_t)pm_cursor_varint(record);
    uint64_t size = has_evidence ? pm_cursor_varint(record) : 0;
    const uint8_t *instructions = pm_cursor_take(record, size);
    entry.null_checks = pm_cursor_split(record, has_evidence ? pm_cursor_varint(record) : 0);
    entry.has_bcis = size > 0;
    bool is_readable = pm_arch_of_machine(reader->jit->identity.machine) != PM_ARCH_OTHER;
    if (size > 0 && size == entry.code.size && size <= PM_GRAPH_SIZE_LIMIT && is_readable) {
        entry.instructions = instructions;
        entry.code.is_checked = true;
    }
    entry.steps = *record;
    if (record->failed) {
        return;
    }
    if (entry.seen == PM_SEEN_EVENT) {
        entry.load_run = join_run(reader, entry.loaded);
    }
    pm_timeline_add(reader->jit, &entry);
}

static void read_stub_code(journal *reader, pm_cursor *record) {
    pm_jit *jit = reader->jit;
    pm_entry entry = read_code_fields(reader, record);
    const char *name = pm_cursor_string(record);
    if (record->failed) {
        return;
    }
    entry.code.kind = pm_name_append_stub(g_string_truncate(jit->scratch, 0), name, strlen(name));
    entry.code.name = g_string_chunk_insert_const(jit->names, jit->scratch->str);
    pm_code *added = &pm_timeline_add(jit, &entry)->code;
    if (strcmp(name, "UncommonTrapBlob") == 0) {
        reader->section->trap = added;
    } else if (g_str_has_prefix(name, "StubRoutines")) {
        g_ptr_array_add(reader->section->leaves, added);
    }
}

static void read_outline(journal *reader, pm_cursor *record) {
    uint32_t method = (uint32_t)pm_cursor_varint(record);
    if (!record->failed) {
        pm_section_add_outline(reader->section, method, *record);
    }
}

static void read_unload(journal *reader, pm_cursor *record) {
    uint64_t time = pm_cursor_varint(record);
    uint64_t number = pm_cursor_varint(record);
    if (record->failed || number >= reader->section->codes->len) {
        pm_cursor_fail(record);
        return;
    }
    pm_entry *entry = reader->section->codes->pdata[number];
    entry->unloaded = time;
    entry->unload_run = join_run(reader, time);
    reader->latest = MAX(reader->latest, time);
}

static void read_thread(journal *reader, pm_cursor *record, bool named) {
    uint64_t time = pm_cursor_varint(record);
    uint32_t tid = (uint32_t)pm_cursor_varint(record);
    const char *name = named ? pm_cursor_string(record) : NULL;
    if (!record->failed) {
        pm_threads_add(reader->jit, tid, time, name);
    }
}

static void read_collection(journal *reader, pm_cursor *record) {
    uint64_t pause[2] = {pm_cursor_varint(record), 0};
    pause[1] = pause[0] + pm_cursor_varint(record);
    if (!record->failed) {
        g_array_append_vals(reader->jit->collections, pause, 2);
    }
}

// Returns false for damage. Unknown types and extra fields come from a later release.
static bool read_record(journal *reader, uint64_t type, pm_cursor record) {
    if (reader->section == NULL && type != PM_JOURNAL_START) {
        return type > PM_JOURNAL_COLLECTION;
    }
    switch (type) {
    case PM_JOURNAL_START:
        read_start(reader, &record);
        break;
    case PM_JOURNAL_STOP:
        read_stop(reader, &record);
        break;
    case PM_JOURNAL_STRINGS:
        pm_section_add_strings(reader->section, record);
        break;
    case PM_JOURNAL_CLASS:
        return pm_section_add_class(reader->section, record);
    case PM_JOURNAL_METHOD_CODE_1:
    case PM_JOURNAL_METHOD_CODE:
        read_method_code(reader, &record, type == PM_JOURNAL_METHOD_CODE);
        break;
    case PM_JOURNAL_OUTLINE:
        read_outline(reader, &record);
        break;
    case PM_JOURNAL_STUB_CODE:
        read_stub_code(reader, &record);
        break;
    case PM_JOURNAL_UNLOAD:
        read_unload(reader, &record);
        break;
    case PM_JOURNAL_THREAD:
    case PM_JOURNAL_THREAD_END:
        read_thread(reader, &record, type == PM_JOURNAL_THREAD);
        break;
    case PM_JOURNAL_COLLECTION:
        read_collection(reader, &record);
        break;
    default:
        break;
    }
    return !record.failed;
}

static bool read_next(journal *reader, pm_cursor *bytes, uint64_t offset) {
    if (pm_cursor_left(bytes) >= PM_JOURNAL_HEADER_SIZE && recognise(*bytes)) {
        cut_short(reader);
        reader->section = NULL;
        reader->file_start = offset;
        return read_header(reader, bytes, NULL);
    }
    uint64_t type = 0;
    pm_cursor record = next_record(bytes, &type);
    return !bytes->failed && read_record(reader, type, record);
}

static gssize read_chunk(void *data, GBytes *chunk, uint64_t offset, GError **error) {
    journal *reader = data;
    size_t size = 0;
    const uint8_t *start = g_bytes_get_data(chunk, &size);
    pm_cursor bytes = pm_cursor_of(start, size);
    if (reader->files == 0 && !read_header(reader, &bytes, error)) {
        return -1;
    }
    reader->chunk = chunk;
    pm_section *continued = reader->section;
    size_t used = size - pm_cursor_left(&bytes);
    while (!reader->damaged && used < size) {
        bool sound = read_next(reader, &bytes, offset + used);
        if (bytes.failed) {
            break; // still being written, or torn
        }
        if (!sound) {
            // Later records refer to earlier ones by counting, so none of them can be trusted.
            pm_jit_warn(reader->jit,
                        "%s is damaged at byte %" G_GUINT64_FORMAT ": later code has no names",
                        reader->jit->name, offset + used);
            reader->damaged = true;
            cut_short(reader);
        }
        used = size - pm_cursor_left(&bytes);
    }
    if (continued != NULL && used > 0) {
        g_ptr_array_add(continued->chunks, g_bytes_ref(chunk));
    }
    return (gssize)(reader->damaged ? size : used);
}

static bool review(void *data, pm_cursor head, uint64_t used) {
    journal *reader = data;
    pm_jit *jit = reader->jit;
    bool is_journal = pm_cursor_left(&head) >= PM_JOURNAL_HEADER_SIZE && recognise(head);
    pm_cursor_take(&head, PM_JOURNAL_PROMISE_AT);
    uint64_t promised = reader->file_start == 0 ? pm_cursor_u64(&head) : reader->promised;
    if (!is_journal || (jit->superseded && reader->section != NULL)) {
        pm_jit_warn(jit, "%s was overwritten while it was being read", jit->name);
        jit->superseded = true;
    } else if (promised == PM_JOURNAL_BROKEN) {
        pm_jit_warn(jit,
                    "%s ends early, because the agent could not write to it (was the disk "
                    "full?): later code has no names",
                    jit->name);
        jit->superseded = true; // the agent tries again with a new file
    } else if (promised > used - MIN(used, reader->file_start)) {
        pm_jit_warn(jit, "%s is cut short: later code has no names", jit->name);
    } else {
        return false;
    }
    jit->incomplete = true;
    return cut_short(reader);
}

GBytes *pm_journal_find_layout(int fd, uint64_t *offset) {
    enum { WINDOW = 64 * 1024 };
    g_autofree uint8_t *window = g_malloc(WINDOW);
    *offset = MAX(*offset, PM_JOURNAL_HEADER_SIZE);
    for (;;) {
        ssize_t count = *offset <= INT64_MAX ? pread(fd, window, WINDOW, (off_t)*offset) : -1;
        pm_cursor bytes = pm_cursor_of(window, (size_t)MAX(count, 0));
        uint64_t start = *offset;
        while (pm_cursor_left(&bytes) > 0) {
            uint64_t type = 0;
            pm_cursor record = next_record(&bytes, &type);
            if (bytes.failed) {
                break;
            }
            *offset = start + (uint64_t)count - pm_cursor_left(&bytes);
            if (type == PM_JOURNAL_LAYOUT) {
                size_t size = pm_cursor_left(&record);
                return g_bytes_new(pm_cursor_take(&record, size), size);
            }
        }
        if (count < WINDOW) {
            return NULL;
        }
        if (*offset == start) { // one record fills the window, and no layout is that large
            bytes = pm_cursor_of(window, WINDOW);
            uint64_t size = pm_cursor_varint(&bytes);
            if (bytes.failed || size > UINT32_MAX) {
                return NULL;
            }
            *offset += WINDOW - pm_cursor_left(&bytes) + size;
        }
    }
}

const pm_jit_format pm_journal_format = {.source = PM_JIT_JOURNAL,
                                         .recognise = recognise,
                                         .create = create,
                                         .read = read_chunk,
                                         .destroy = destroy,
                                         .review = review};
