// The layout is that of perf's Documentation/perf.data-file-format.txt.
#include "import/perfdata/header.h"

#include "base/error.h"

#include <unistd.h>

enum {
    MAGIC_SIZE = 8,
    HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    MAX_SECTION_MB = 64,
};

static const char magic[] = "PERFILE2";
static const char big_endian_magic[] = "2ELIFREP";
static const char first_magic[] = "PERFFILE"; // before perf 3.4, with the same layout

typedef struct {
    uint64_t offset, size;
} section;

typedef struct {
    int fd;
    uint64_t size;
    const char *name;
    pm_metadata *metadata;
} header_file;

static bool starts_with(const uint8_t *head, size_t size, const char *text) {
    return size >= MAGIC_SIZE && memcmp(head, text, MAGIC_SIZE) == 0;
}

bool pm_reader_recognises(const uint8_t *head, size_t size) {
    return starts_with(head, size, magic) || starts_with(head, size, big_endian_magic) ||
           starts_with(head, size, first_magic);
}

bool pm_header_identify(pm_cursor start, bool *piped, GError **error) {
    size_t size = pm_cursor_left(&start);
    if (size == 0) {
        return pm_fail(error, "it is empty");
    }
    if (starts_with(start.at, size, big_endian_magic)) {
        return pm_fail(error, "it was recorded on a big-endian machine; run `perf script` there "
                              "and give its output instead");
    }
    if (!pm_reader_recognises(start.at, size)) {
        return pm_fail(error, "it is not a perf recording");
    }
    pm_cursor_take(&start, MAGIC_SIZE);
    *piped = pm_cursor_u64(&start) == PM_PIPE_HEADER_SIZE;
    return !start.failed || pm_fail(error, "it ends inside its header");
}

static section take_section(pm_cursor *bytes) {
    section part = {0};
    part.offset = pm_cursor_u64(bytes);
    part.size = pm_cursor_u64(bytes);
    return part;
}

static bool holds(const header_file *file, section part) {
    return part.offset <= file->size && part.size <= file->size - part.offset;
}

// Returns the bytes for the caller to free, and points `bytes` at them.
static uint8_t *load(const header_file *file, section part, pm_cursor *bytes, GError **error) {
    if (!holds(file, part)) {
        pm_fail(error, "it ends inside its header");
        return NULL;
    }
    if (part.size > (uint64_t)MAX_SECTION_MB << 20) {
        pm_fail(error, "a part of its header is larger than the limit of %d MB", MAX_SECTION_MB);
        return NULL;
    }
    g_autofree uint8_t *data = g_malloc(part.size + 1);
    ssize_t count = pread(file->fd, data, part.size, (off_t)part.offset);
    if (count < 0) {
        pm_fail_errno(error, "its header is unreadable");
        return NULL;
    }
    *bytes = pm_cursor_of(data, (size_t)count);
    return g_steal_pointer(&data);
}

static bool read_attrs(const header_file *file, section part, uint64_t entry_size, GError **error) {
    pm_attrs *attrs = &file->metadata->attrs;
    pm_cursor entries;
    g_autofree uint8_t *data = load(file, part, &entries, error);
    if (data == NULL) {
        return false;
    }
    uint64_t id_bytes = 0;
    do {
        pm_cursor entry = pm_cursor_split(&entries, entry_size);
        pm_cursor fields = pm_cursor_split(&entry, entry_size - SECTION_SIZE);
        pm_attr *attr = pm_attrs_add(attrs, &fields, error);
        pm_cursor ids;
        g_autofree uint8_t *id_data =
            attr != NULL ? load(file, take_section(&entry), &ids, error) : NULL;
        if (id_data == NULL || !pm_attrs_add_ids(attrs, attr, ids, error)) {
            return false;
        }
        id_bytes += pm_cursor_left(&ids);
        if (id_bytes > file->size) {
            return pm_fail(error, "its lists of event ids overlap");
        }
    } while (pm_cursor_left(&entries) > 0);
    file->metadata->events_stale = true;
    return true;
}

// The table after the records has an entry for each bit of `present`. Returns whether all of the
// features are there.
static bool read_features(const header_file *file, uint64_t table_offset, uint64_t present) {
    static const uint64_t wanted = 1U << PM_FEATURE_TRACING_DATA | 1U << PM_FEATURE_BUILD_ID |
                                   1U << PM_FEATURE_OS_RELEASE | 1U << PM_FEATURE_ARCH |
                                   1U << PM_FEATURE_CPU_COUNT | 1U << PM_FEATURE_EVENT_DESC |
                                   1U << PM_FEATURE_CLOCK_DATA | 1U << PM_FEATURE_COMMAND_LINE;
    section table = {table_offset, SECTION_SIZE * (uint64_t)__builtin_popcountll(present)};
    pm_cursor entries;
    g_autofree uint8_t *table_data = load(file, table, &entries, NULL);
    bool whole = table_data != NULL;
    for (; table_data != NULL && present != 0; present &= present - 1) {
        unsigned feature = (unsigned)__builtin_ctzll(present);
        section part = take_section(&entries);
        whole = whole && holds(file, part);
        pm_cursor bytes;
        g_autofree uint8_t *data = wanted >> feature & 1 ? load(file, part, &bytes, NULL) : NULL;
        if (data != NULL) {
            pm_metadata_add_feature(file->metadata, feature, bytes);
        }
    }
    return whole;
}

static void locate_data(const header_file *file, section data, uint64_t features,
                        pm_header *header) {
    header->data_start = data.offset;
    header->data_end = file->size;
    const char *damage = NULL;
    if (data.size == 0) {
        damage = "was not finished: perf was killed, or is still writing it";
    } else if (!holds(file, data)) {
        damage = "is cut short, so its later samples are missing";
    } else {
        header->data_end = data.offset + data.size;
        damage = read_features(file, header->data_end, features) ? NULL
                                                                 : "is cut short after its samples";
    }
    if (damage != NULL) {
        pm_metadata_warn(file->metadata, "%s %s. It may lack the build ids that identify binaries.",
                         file->name, damage);
    }
}

bool pm_header_read(int fd, uint64_t file_size, const char *name, pm_metadata *metadata,
                    pm_header *header, GError **error) {
    header_file file = {fd, file_size, name, metadata};
    pm_cursor bytes;
    g_autofree uint8_t *start =
        load(&file, (section){0, MIN(file_size, HEADER_SIZE)}, &bytes, error);
    bool piped = false;
    if (start == NULL || !pm_header_identify(bytes, &piped, error)) {
        return false;
    }
    if (piped) {
        *header = (pm_header){PM_PIPE_HEADER_SIZE, file_size, false};
        return true;
    }
    pm_cursor_take(&bytes, PM_PIPE_HEADER_SIZE);
    uint64_t attr_entry_size = pm_cursor_u64(&bytes);
    section attrs = take_section(&bytes);
    section data = take_section(&bytes);
    take_section(&bytes); // event types, which the features repeat
    uint64_t features = pm_cursor_u64(&bytes);
    if (bytes.failed) {
        return pm_fail(error, "it ends inside its header");
    }
    if (!read_attrs(&file, attrs, attr_entry_size, error)) {
        return false;
    }
    header->in_directory = features >> PM_FEATURE_DIRECTORY & 1;
    locate_data(&file, data, features, header);
    return true;
}
