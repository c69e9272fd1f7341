// jit-PID.dump, in the format of perfmap/jitdump.h.
#include "base/error.h"
#include "jit/map_code.h"
#include "perfmap/jitdump.h"

#include <inttypes.h>

// The entries of a PM_JITDUMP_LINES record.
typedef struct {
    uint64_t address; // of the code when it was loaded
    uint64_t count;
    pm_cursor entries;
} line_table;

// What is needed to add a code again when it moves.
typedef struct {
    uint64_t index;
    pm_cursor name;
    line_table lines;
} loaded_code;

typedef struct {
    pm_jit *jit;
    pm_named_codes *codes;
    GPtrArray *chunks;  // GBytes, which the cursors point into
    GHashTable *loaded; // loaded_code by index
    line_table pending; // for the next load
    bool timed;
} dump_reader;

static bool recognise(pm_cursor head) {
    uint32_t magic = pm_cursor_u32(&head);
    return magic == PM_JITDUMP_MAGIC || magic == GUINT32_SWAP_LE_BE(PM_JITDUMP_MAGIC);
}

static void *create(pm_jit *jit) {
    dump_reader *reader = g_new0(dump_reader, 1);
    reader->jit = jit;
    reader->codes = pm_named_codes_new(jit);
    reader->chunks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    reader->loaded = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    return reader;
}

static void destroy(void *data) {
    dump_reader *reader = data;
    pm_named_codes_free(reader->codes);
    g_ptr_array_unref(reader->chunks);
    g_hash_table_unref(reader->loaded);
    g_free(reader);
}

static bool read_header(dump_reader *reader, pm_cursor *file, GError **error) {
    const char *name = pm_jit_get_name(reader->jit);
    if (pm_cursor_u32(file) != PM_JITDUMP_MAGIC) {
        return pm_fail(error, "%s is from a big-endian machine, which is not supported", name);
    }
    uint32_t version = pm_cursor_u32(file);
    uint32_t size = pm_cursor_u32(file);
    pm_cursor_take(file, 2 * sizeof(uint32_t)); // machine and padding
    uint32_t pid = pm_cursor_u32(file);
    pm_cursor_u64(file); // time
    uint64_t flags = pm_cursor_u64(file);
    pm_cursor_take(file, (uint64_t)size - sizeof(pm_jitdump_header));
    if (file->failed) {
        return pm_fail(error, "%s is cut short inside its header", name);
    }
    // The specification long said 2 where perf wrote 1. The layout is the same.
    if (version > PM_JITDUMP_VERSION + 1) {
        return pm_fail(error, "%s has the unknown jitdump version %" PRIu32, name, version);
    }
    pm_jit_identity *identity = pm_jit_edit_identity(reader->jit);
    identity->pid = pid;
    // A processor's counter cannot be compared with a sample's time, which leaves a mere map.
    reader->timed = (flags & PM_JITDUMP_CPU_TIMESTAMPS) == 0;
    identity->source = reader->timed ? PM_JIT_DUMP : PM_JIT_MAP;
    return true;
}

typedef struct {
    uint64_t offset;
    uint32_t line;
    const char *file;
} line_entry;

// Passes over the entries with a discriminator, which our agent writes for inlined code.
static bool next_entry(line_table *lines, line_entry *entry) {
    while (lines->count > 0 && !lines->entries.failed) {
        lines->count--;
        entry->offset = pm_cursor_u64(&lines->entries) - lines->address;
        entry->line = pm_cursor_u32(&lines->entries);
        uint32_t discriminator = pm_cursor_u32(&lines->entries);
        const char *file = pm_cursor_string(&lines->entries);
        // This name stands for the one before.
        entry->file = strcmp(file, "\xff") == 0 && entry->file != NULL ? entry->file : file;
        if (discriminator == 0) {
            return !lines->entries.failed;
        }
    }
    return false;
}

// Whether `a/b/C.java` is the usual place for the method `a.b.C$D.run`.
static bool is_home_of(const char *file, const char *method) {
    for (; *file != '\0' && *file != '.'; file++, method++) {
        if (*method != (*file == '/' ? '.' : *file)) {
            return false;
        }
    }
    return *method == '.' || *method == '$';
}

// perf's own agent also lists the lines of inlined methods, which must not pass for this one's.
static const char *find_own_file(line_table lines, const char *method) {
    const char *only = NULL;
    bool several = false;
    for (line_entry entry = {0}; next_entry(&lines, &entry);) {
        if (is_home_of(entry.file, method)) {
            return entry.file;
        }
        several |= only != NULL && strcmp(only, entry.file) != 0;
        only = entry.file;
    }
    return several ? NULL : only;
}

static const pm_method *with_file(pm_jit *jit, const pm_method *method, const char *file) {
    g_autoptr(GString) valid = g_string_new(NULL);
    pm_name_append_text(valid, file, strlen(file));
    return pm_jit_add_method(jit, pm_method_name(jit, method, false),
                             pm_method_name(jit, method, true), valid->str);
}

// An entry holds from its address to the next one's. The last holds to the code's end.
static void add_ranges(pm_jit *jit, pm_code *code, const pm_method *method, line_table lines,
                       const char *own_file) {
    pm_java_frame frame = {method, 0};
    uint64_t start = 0;
    for (line_entry entry = {0}; next_entry(&lines, &entry);) {
        uint32_t line = strcmp(entry.file, own_file) == 0 ? entry.line : 0;
        if (entry.offset < start || entry.offset >= code->size || line == frame.line) {
            continue;
        }
        if (entry.offset > start) {
            pm_jit_add_range(jit, code, (uint32_t)entry.offset, &frame, 1);
        }
        start = entry.offset;
        frame.line = line;
    }
    pm_jit_add_range(jit, code, code->size, &frame, 1);
}

static void add_code(dump_reader *reader, const loaded_code *loaded, uint64_t address,
                     uint64_t size, uint64_t time) {
    pm_jit *jit = reader->jit;
    pm_named_code named = pm_named_codes_parse(reader->codes, loaded->name);
    const char *own_file =
        named.depth == 1
            ? find_own_file(loaded->lines, pm_method_name(jit, named.frames[0].method, false))
            : NULL;
    pm_java_frame located = {0};
    if (own_file != NULL) {
        located.method = with_file(jit, named.frames[0].method, own_file);
        named.frames = &located;
    }
    pm_code *code = pm_named_codes_add(reader->codes, &named, address, size, time);
    if (code != NULL && own_file != NULL) {
        add_ranges(jit, code, located.method, loaded->lines, own_file);
    } else if (code != NULL && named.depth > 1) {
        pm_jit_add_range(jit, code, code->size, named.frames, named.depth);
    }
}

static void read_load(dump_reader *reader, pm_cursor *body, uint64_t time) {
    pm_cursor_take(body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // pid, tid, mapped address
    uint64_t address = pm_cursor_u64(body);
    uint64_t size = pm_cursor_u64(body);
    loaded_code code = {.index = pm_cursor_u64(body)};
    const char *name = pm_cursor_string(body);
    code.name = pm_cursor_of(name, strlen(name));
    if (reader->pending.address == address) {
        code.lines = reader->pending;
        reader->pending = (line_table){0};
    }
    if (!body->failed && name[0] != '\0') {
        loaded_code *kept = g_memdup2(&code, sizeof code);
        g_hash_table_replace(reader->loaded, &kept->index, kept);
        add_code(reader, kept, address, size, time);
    }
}

static void read_move(dump_reader *reader, pm_cursor *body, uint64_t time) {
    pm_cursor_take(body, 2 * sizeof(uint32_t) + 2 * sizeof(uint64_t)); // pid, tid, mapped, old
    uint64_t address = pm_cursor_u64(body);
    uint64_t size = pm_cursor_u64(body);
    uint64_t index = pm_cursor_u64(body);
    const loaded_code *code = g_hash_table_lookup(reader->loaded, &index);
    if (!body->failed && code != NULL) {
        add_code(reader, code, address, size, time);
    }
}

static void read_body(dump_reader *reader, uint32_t kind, pm_cursor *body, uint64_t time) {
    switch (kind) {
    case PM_JITDUMP_LOAD:
        read_load(reader, body, time);
        break;
    case PM_JITDUMP_MOVE:
        read_move(reader, body, time);
        break;
    case PM_JITDUMP_LINES:
        reader->pending.address = pm_cursor_u64(body);
        reader->pending.count = pm_cursor_u64(body);
        reader->pending.entries = *body;
        break;
    default: // the closing mark and unwind tables say nothing about names
        break;
    }
}

// False, with `file` as it was, unless a whole record follows.
static bool read_record(dump_reader *reader, pm_cursor *file, uint64_t offset) {
    const char *name = pm_jit_get_name(reader->jit);
    pm_cursor rest = *file;
    uint32_t kind = pm_cursor_u32(&rest);
    uint32_t size = pm_cursor_u32(&rest);
    uint64_t time = pm_cursor_u64(&rest);
    if (!rest.failed && size < sizeof(pm_jitdump_prefix)) {
        pm_jit_warn(reader->jit, "%s: damaged at offset %" PRIu64 "; the rest is left out", name,
                    offset);
        return false;
    }
    pm_cursor body = pm_cursor_split(&rest, size - sizeof(pm_jitdump_prefix));
    if (rest.failed) {
        pm_jit_warn(reader->jit, "%s: the last record was cut short", name);
        return false;
    }
    read_body(reader, kind, &body, reader->timed ? time : 0);
    if (body.failed) {
        pm_jit_warn(reader->jit, "%s: some records are damaged and left out", name);
    }
    *file = rest;
    return true;
}

static gssize read_records(void *data, GBytes *bytes, uint64_t offset, GError **error) {
    dump_reader *reader = data;
    size_t size = 0;
    const uint8_t *start = g_bytes_get_data(bytes, &size);
    pm_cursor file = pm_cursor_of(start, size);
    if (offset == 0 && !read_header(reader, &file, error)) {
        return -1;
    }
    pm_named_codes_survey(reader->codes, file);
    while (pm_cursor_left(&file) > 0 &&
           read_record(reader, &file, offset + size - pm_cursor_left(&file))) {
    }
    size_t used = size - pm_cursor_left(&file);
    if (used > 0) {
        g_ptr_array_add(reader->chunks, g_bytes_ref(bytes));
    }
    return (gssize)used;
}

const pm_jit_format pm_dump_format = {.source = PM_JIT_DUMP,
                                      .recognise = recognise,
                                      .create = create,
                                      .read = read_records,
                                      .destroy = destroy};
