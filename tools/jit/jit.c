// Opens a file of generated code, hands its bytes to the reader of its kind, and follows it.
#include "base/error.h"
#include "base/file.h"
#include "jit/internal.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_SIZE = 4096, SIZE_LIMIT_GIB = 2 };

// How long a superseded section still answers for code that its successor is yet to replay.
#define REPLAY_GRACE (UINT64_C(60) * 1000000000)

static void free_entry(void *data) {
    pm_entry *entry = data;
    pm_inline_table_free(entry->table);
    g_free(entry);
}

static void free_section(void *data) {
    pm_section *section = data;
    pm_section_clear_methods(section);
    g_ptr_array_unref(section->codes);
    g_hash_table_unref(section->outlines);
    g_ptr_array_unref(section->leaves);
    g_ptr_array_unref(section->chunks);
    g_free(section);
}

pm_section *pm_jit_open_section(pm_jit *jit, pm_start_cause cause, uint64_t start) {
    pm_section *section = g_new0(pm_section, 1);
    section->cause = cause;
    section->first = jit->sections->len == 0;
    section->start = start;
    section->stop = PM_NEVER;
    section->chunks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    section->codes = g_ptr_array_new_with_free_func(free_entry);
    section->leaves = g_ptr_array_new();
    section->outlines = pm_outlines_new();
    pm_section_init_methods(section);
    g_ptr_array_add(jit->sections, section);
    return section;
}

pm_section *pm_jit_section(pm_jit *jit) {
    return jit->sections->len > 0 ? jit->sections->pdata[jit->sections->len - 1]
                                  : pm_jit_open_section(jit, PM_START_LAUNCH, 0);
}

// Up to `size` bytes. The file is read and never mapped, because its owner may cut it at any time.
static GBytes *read_bytes(const pm_jit *jit, int fd, uint64_t offset, size_t size, GError **error) {
    g_autofree uint8_t *bytes = g_try_malloc(MAX(size, 1));
    if (bytes == NULL) {
        pm_fail(error, "%s: not enough memory to read %zu bytes", jit->name, size);
        return NULL;
    }
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(fd, bytes + done, size - done, (off_t)(offset + done));
        if (count == 0) {
            break;
        }
        if (count < 0 && errno != EINTR) {
            pm_fail_errno(error, "cannot read %s", jit->name);
            return NULL;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return g_bytes_new_take(g_steal_pointer(&bytes), done);
}

static pm_cursor cursor_of(GBytes *bytes) {
    return pm_cursor_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static bool read_tail(pm_jit *jit, GError **error) {
    struct stat status;
    if (fstat(jit->fd, &status) != 0) {
        return pm_fail_errno(error, "cannot read %s", jit->name);
    }
    uint64_t size = (uint64_t)status.st_size;
    if (size > (uint64_t)SIZE_LIMIT_GIB << 30) {
        return pm_fail(error, "%s is larger than the limit of %d GiB", jit->name, SIZE_LIMIT_GIB);
    }
    jit->superseded |= size < jit->used;
    if (size <= jit->used || jit->superseded) {
        return true;
    }
    g_autoptr(GBytes) tail = read_bytes(jit, jit->fd, jit->used, size - jit->used, error);
    gssize used = tail != NULL ? jit->format->read(jit->reader, tail, jit->used, error) : -1;
    jit->used += used > 0 ? (uint64_t)used : 0;
    return used >= 0;
}

// `head` was read before the rest, so it promises nothing that the file does not yet hold.
static bool catch_up(pm_jit *jit, GBytes *head, bool *changed, GError **error) {
    uint64_t before = jit->used;
    if (!read_tail(jit, error)) {
        return false;
    }
    *changed = jit->used != before;
    if (jit->format->review != NULL) {
        *changed |= jit->format->review(jit->reader, cursor_of(head), jit->used);
    }
    return true;
}

static const pm_jit_format *recognise(const pm_jit *jit, GBytes *head, GError **error) {
    static const pm_jit_format *const formats[] = {&pm_journal_format, &pm_dump_format,
                                                   &pm_map_format};
    if (g_bytes_get_size(head) == 0) {
        pm_fail(error, "%s is empty", jit->name);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (formats[i]->recognise(cursor_of(head))) {
            return formats[i];
        }
    }
    pm_fail(error, "%s is not a journal, a perf map or a jitdump", jit->name);
    return NULL;
}

static void close_file(pm_jit *jit) {
    if (jit->reader != NULL) {
        jit->format->destroy(g_steal_pointer(&jit->reader));
    }
    if (jit->fd >= 0) {
        close(jit->fd);
    }
    jit->fd = -1;
}

// Takes over `fd` and reads it from its start.
static bool open_file(pm_jit *jit, int fd, GError **error) {
    g_autoptr(GBytes) head = read_bytes(jit, fd, 0, HEAD_SIZE, error);
    const pm_jit_format *format = head != NULL ? recognise(jit, head, error) : NULL;
    if (format != NULL && jit->sections->len > 0 && format->source != jit->identity.source) {
        pm_fail(error, "%s was replaced by a file of another kind", jit->name);
        format = NULL;
    }
    if (format == NULL) {
        close(fd);
        return false;
    }
    close_file(jit);
    jit->fd = fd;
    jit->used = 0;
    jit->superseded = false;
    jit->format = format;
    jit->identity.source = format->source;
    jit->reader = format->create(jit);
    bool changed = false;
    if (!catch_up(jit, head, &changed, error)) {
        close_file(jit);
        jit->superseded = true;
        return false;
    }
    return true;
}

pm_jit *pm_jit_open(int fd, const char *name, GError **error) {
    g_autoptr(pm_jit) jit = g_new0(pm_jit, 1);
    jit->name = g_strdup(name);
    jit->fd = -1;
    jit->warnings = g_ptr_array_new_with_free_func(g_free);
    jit->sections = g_ptr_array_new_with_free_func(free_section);
    jit->names = g_string_chunk_new(HEAD_SIZE);
    jit->scratch = g_string_new(NULL);
    jit->collections = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    jit->threads = pm_threads_new();
    jit->bucket_items = g_array_new(FALSE, FALSE, sizeof(pm_bucket_item));
    jit->owners = g_ptr_array_new();
    g_mutex_init(&jit->lock);
    jit->methods_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    jit->frames = g_array_new(FALSE, FALSE, sizeof(pm_java_frame));
    return open_file(jit, fd, error) ? g_steal_pointer(&jit) : NULL;
}

void pm_jit_free(pm_jit *jit) {
    if (jit == NULL) {
        return;
    }
    close_file(jit);
    g_array_unref(jit->frames);
    g_hash_table_unref(jit->methods_by_name);
    pm_methods_forget_addresses(jit);
    g_mutex_clear(&jit->lock);
    g_ptr_array_unref(jit->owners);
    pm_table_clear(&jit->buckets);
    g_array_unref(jit->bucket_items);
    g_hash_table_unref(jit->threads);
    g_array_unref(jit->collections);
    g_string_free(jit->scratch, TRUE);
    g_string_chunk_free(jit->names);
    g_ptr_array_unref(jit->sections);
    g_ptr_array_unref(jit->warnings);
    g_free(jit->name);
    g_free(jit);
}

bool pm_jit_refresh(pm_jit *jit) {
    if (jit->superseded) {
        return false;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) head = read_bytes(jit, jit->fd, 0, HEAD_SIZE, &error);
    bool changed = false;
    if (head != NULL) {
        catch_up(jit, head, &changed, &error);
    }
    if (error != NULL) {
        pm_jit_warn(jit, "%s", error->message);
    }
    return changed;
}

bool pm_jit_is_superseded(const pm_jit *jit) {
    return jit->superseded;
}

bool pm_jit_continue(pm_jit *jit, int fd, GError **error) {
    pm_jit_refresh(jit);
    struct stat held;
    struct stat given;
    bool same =
        fstat(jit->fd, &held) == 0 && fstat(fd, &given) == 0 && pm_file_is_same(&held, &given);
    if (same && jit->identity.source == PM_JIT_JOURNAL) {
        close(fd); // the new file is not there yet
        return true;
    }
    return open_file(jit, fd, error);
}

static bool is_needed(const pm_section *section, const pm_section *next, uint64_t time) {
    return time < next->start || (section->renewed && time - next->start < REPLAY_GRACE);
}

void pm_jit_forget(pm_jit *jit, uint64_t time) {
    pm_threads_forget(jit, time);

    guint ends = 0;
    while (ends < jit->collections->len &&
           g_array_index(jit->collections, uint64_t, ends + 1) < time) {
        ends += 2;
    }
    g_array_remove_range(jit->collections, 0, ends);

    // The journal's size limit bounds a section, so it is enough to drop whole ones.
    guint gone = 0;
    while (gone + 1 < jit->sections->len &&
           !is_needed(jit->sections->pdata[gone], jit->sections->pdata[gone + 1], time)) {
        gone++;
    }
    if (gone == 0) {
        return;
    }
    g_ptr_array_remove_range(jit->sections, 0, gone);
    pm_timeline_rebuild(jit);
    pm_methods_forget_addresses(jit);
}

GMutexLocker *pm_jit_lock(pm_jit *jit) {
    return g_mutex_locker_new(&jit->lock);
}

const pm_jit_identity *pm_jit_get_identity(const pm_jit *jit) {
    return &jit->identity;
}

pm_jit_identity *pm_jit_edit_identity(pm_jit *jit) {
    return &jit->identity;
}

const char *pm_jit_get_name(const pm_jit *jit) {
    return jit->name;
}

const GPtrArray *pm_jit_get_warnings(const pm_jit *jit) {
    return jit->warnings;
}

const GArray *pm_jit_get_collections(const pm_jit *jit) {
    return jit->collections;
}

static int compare_warnings(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

// They are kept sorted, so that their order does not depend on which thread came first.
void pm_jit_warn(pm_jit *jit, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *warning = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_ptr_array_find_with_equal_func(jit->warnings, warning, g_str_equal, NULL)) {
        g_ptr_array_add(jit->warnings, g_steal_pointer(&warning));
        g_ptr_array_sort(jit->warnings, compare_warnings);
    }
}
