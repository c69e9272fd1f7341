#include "live/target.h"

#include "base/mapped_path.h"
#include "host/labels.h"
#include "host/mapped_file.h"
#include "host/maps.h"
#include "host/system.h"
#include "jit/jit.h"
#include "perfmap/options.h"

#include <sys/stat.h>
#include <unistd.h>

// The kernel reports no unmapping, so a process that loads ever new libraries is looked at each
// time that it has gained this many.
enum { BINARIES_BETWEEN_CHECKS = 64 };
// The agent writes the layout when the JVM has started, so it is this near a journal's start.
enum { LAYOUT_WITHIN = 4 << 20 };

static void close_item(void *fd) {
    close(*(int *)fd);
}

// A process that ends meanwhile shows nothing, and keeps the labels that it had.
static void read_labels(pm_target *target, const char *program) {
    pm_process_labels labels = pm_process_labels_read(target->process, program);
    if (!pm_process_is_running(target->process)) {
        pm_process_labels_clear(&labels);
        return;
    }
    pm_process_labels_clear(&target->labels);
    target->labels = labels;
    target->labels_given = false;
}

static GHashTable *new_binary_set(void) {
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)pm_held_binary_release, NULL);
}

pm_target *pm_target_new(pm_process *process, const pm_target *parent, uint64_t seen) {
    pm_target *target = g_new(pm_target, 1);
    *target = (pm_target){
        .process = process,
        .seen = seen,
        .ended = pm_process_is_running(process) ? 0 : pm_system_now(),
        .binaries = new_binary_set(),
        .unmapped = new_binary_set(),
        .journals = g_array_new(FALSE, FALSE, sizeof(int)),
        .threads = g_hash_table_new(NULL, NULL),
    };
    g_array_set_clear_func(target->journals, close_item);
    if (parent != NULL) {
        target->labels = pm_process_labels_copy(&parent->labels);
        GHashTableIter each;
        g_hash_table_iter_init(&each, parent->binaries);
        for (void *binary = NULL; g_hash_table_iter_next(&each, &binary, NULL);) {
            g_hash_table_add(target->binaries, pm_held_binary_ref(binary));
        }
    }
    read_labels(target, NULL);
    return target;
}

void pm_target_free(pm_target *target) {
    if (target == NULL) {
        return;
    }
    pm_process_free(target->process);
    pm_process_labels_clear(&target->labels);
    g_hash_table_unref(target->binaries);
    g_hash_table_unref(target->unmapped);
    g_array_unref(target->journals);
    g_hash_table_unref(target->threads);
    g_free(target);
}

void pm_target_note_exec(pm_target *target) {
    pm_process_refresh(target->process);
    read_labels(target, NULL);
}

// The journal names threads by their inner ids, which can be learned only while they live.
pid_t pm_target_inner_tid(pm_target *target, pid_t tid) {
    const pm_process *process = target->process;
    if (process->inner_pid == process->pid) {
        return tid;
    }
    pid_t inner = GPOINTER_TO_INT(g_hash_table_lookup(target->threads, GINT_TO_POINTER(tid)));
    if (inner == 0 && (inner = pm_process_inner_tid(process, tid)) != 0) {
        g_hash_table_insert(target->threads, GINT_TO_POINTER(tid), GINT_TO_POINTER(inner));
    }
    return inner;
}

void pm_target_note_thread(pm_target *target, pid_t tid) {
    if (target->is_jvm) {
        pm_target_inner_tid(target, tid);
    }
}

void pm_target_forget_thread(pm_target *target, pid_t tid) {
    g_hash_table_remove(target->threads, GINT_TO_POINTER(tid));
}

static void become_jvm(pm_target *target) {
    target->is_jvm = true;
    pm_process_refresh(target->process);
    g_autoptr(GArray) threads = pm_process_threads(target->process);
    for (guint i = 0; i < threads->len; i++) {
        pm_target_note_thread(target, g_array_index(threads, pid_t, i));
    }
}

static bool is_mapped(const pm_held_binary *binary, const GArray *mappings) {
    for (guint i = 0; i < mappings->len; i++) {
        if (g_array_index(mappings, pm_mapping, i).inode == binary->identity.inode) {
            return true;
        }
    }
    return false;
}

// Samples that are held back may need an unmapped binary, so it stays until the next check.
static void release_unmapped(pm_target *target) {
    g_autoptr(GArray) mappings = pm_maps_read(target->process->directory);
    g_hash_table_remove_all(target->unmapped);
    GHashTableIter each;
    g_hash_table_iter_init(&each, target->binaries);
    for (void *binary = NULL; g_hash_table_iter_next(&each, &binary, NULL);) {
        if (!is_mapped(binary, mappings)) {
            g_hash_table_iter_steal(&each);
            g_hash_table_add(target->unmapped, binary);
        }
    }
    target->binaries_checked = g_hash_table_size(target->binaries);
}

void pm_target_note_mapping(pm_target *target, pm_binaries *binaries, const pm_mapping *mapping) {
    if (!mapping->executable || mapping->inode == 0 || pm_mapped_path_is_anonymous(mapping->path)) {
        return;
    }
    if (!target->is_jvm && pm_mapped_path_is_libjvm(mapping->path)) {
        become_jvm(target);
    }
    pm_held_binary *binary = pm_binaries_hold(binaries, target->process, mapping);
    if (binary != NULL) {
        g_hash_table_add(target->binaries, binary); // gives up an earlier reference to it
    }
}

static int newest_journal(const pm_target *target) {
    const GArray *journals = target->journals;
    return journals->len > 0 ? g_array_index(journals, int, journals->len - 1) : -1;
}

// Holds the file that is now at the journal's path, unless it does already.
static void follow_journal(pm_target *target, GError **error) {
    struct stat held;
    if (fstat(newest_journal(target), &held) == 0 && held.st_nlink > 0) {
        return;
    }
    g_autofree char *path = g_strdup_printf(PM_JOURNAL_PATH, target->process->inner_pid);
    int fd = pm_process_open_own(target->process, path, error);
    if (fd >= 0) {
        g_array_append_val(target->journals, fd);
        target->journal_found = pm_system_now();
        target->layout_searched = 0; // the earlier file may be another JVM's with this PID
    }
}

// The newest stays, to tell when it is replaced.
static void close_passed_journals(pm_target *target) {
    if (target->journals->len > 1) {
        guint count = MIN(target->journals_passed, target->journals->len - 1);
        g_array_remove_range(target->journals, 0, count);
        target->journals_passed -= count;
    }
}

void pm_target_forget_before(pm_target *target, uint64_t time) {
    if (target->journals->len > 1 && target->journal_found <= time) {
        target->journals_passed = MAX(target->journals_passed, target->journals->len - 1);
    }
}

void pm_target_poll(pm_target *target, bool may_have_ended, bool keep_history) {
    if (target->ended != 0) {
        return;
    }
    if (may_have_ended && !pm_process_is_running(target->process)) {
        target->ended = pm_system_now();
    } else if (g_hash_table_size(target->binaries) >
               target->binaries_checked + BINARIES_BETWEEN_CHECKS) {
        release_unmapped(target);
    }
    if (!target->is_jvm) {
        return;
    }
    follow_journal(target, NULL);
    if (!keep_history) {
        close_passed_journals(target);
    }
    g_autofree char *program =
        target->attachment != NULL ? pm_attachment_take_program(target->attachment) : NULL;
    if (program != NULL && target->labels.service == NULL) {
        read_labels(target, program);
    }
}

GBytes *pm_target_take_layout(pm_target *target) {
    if (target->journals->len == 0 || target->layout_searched >= LAYOUT_WITHIN) {
        return NULL;
    }
    GBytes *layout = pm_journal_find_layout(newest_journal(target), &target->layout_searched);
    if (layout != NULL) {
        target->layout_searched = LAYOUT_WITHIN;
    }
    return layout;
}

int pm_target_open_mapped(const pm_target *target, const char *path, uint64_t inode,
                          GError **error) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, target->binaries);
    for (void *key = NULL; g_hash_table_iter_next(&each, &key, NULL);) {
        const pm_held_binary *binary = key;
        if (pm_held_binary_is(binary, path, inode)) {
            return pm_file_share(binary->fd, path, error);
        }
    }
    return pm_mapped_file_open(target->process, path, inode, error);
}

static int open_journal(pm_target *target, GError **error) {
    follow_journal(target, target->journals->len == 0 ? error : NULL);
    if (target->journals->len == 0) {
        return -1;
    }
    guint next = MIN(target->journals_passed, target->journals->len - 1);
    int fd = pm_file_share(g_array_index(target->journals, int, next), "the journal", error);
    if (fd >= 0) {
        target->journals_passed = next + 1;
    }
    return fd;
}

bool pm_target_has_next_journal(const pm_target *target) {
    return target->journals_passed < target->journals->len;
}

static int open_map(const pm_target *target, GError **error) {
    int listed = target->attachment != NULL ? pm_attachment_map(target->attachment) : -1;
    g_autofree char *path = g_strdup_printf(PM_MAP_PATH, target->process->inner_pid);
    return listed >= 0 ? pm_file_share(listed, path, error)
                       : pm_process_open_own(target->process, path, error);
}

int pm_target_open_jit(pm_target *target, const char *path, GError **error) {
    g_autofree char *journal = g_strdup_printf(PM_JOURNAL_PATH, target->process->pid);
    g_autofree char *map = g_strdup_printf(PM_MAP_PATH, target->process->pid);
    if (strcmp(path, journal) == 0) {
        return open_journal(target, error);
    }
    return strcmp(path, map) == 0 ? open_map(target, error)
                                  : pm_process_open_own(target->process, path, error);
}

static bool save_journal(const pm_target *target, pm_saved *saved, GError **error) {
    pid_t pid = target->process->pid;
    GHashTableIter each;
    g_hash_table_iter_init(&each, target->threads);
    for (void *tid = NULL, *inner = NULL; g_hash_table_iter_next(&each, &tid, &inner);) {
        if (!pm_saved_add_thread(saved, pid, GPOINTER_TO_INT(tid), GPOINTER_TO_INT(inner), error)) {
            return false;
        }
    }
    return pm_saved_add_journal(saved, pid, &g_array_index(target->journals, int, 0),
                                target->journals->len, error);
}

bool pm_target_save(pm_target *target, pm_saved *saved, GError **error) {
    if (target->is_jvm) {
        follow_journal(target, NULL);
    }
    if (target->journals->len > 0) {
        return save_journal(target, saved, error);
    }
    int map = open_map(target, NULL);
    if (map < 0) {
        return true;
    }
    bool added = pm_saved_add_map(saved, target->process->pid, map, error);
    close(map);
    return added;
}
