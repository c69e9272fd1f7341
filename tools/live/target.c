#include "live/target.h"

#include "base/copy.h"
#include "base/error.h"
#include "base/proc.h"
#include "jvm/jvm.h"
#include "perfmap/options.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define THREADS_PATH "/proc/%d/task/"
#define THREAD_STATUS "NSpid:\t%d\t%d\n"

static void close_value(void *fd) {
    close(GPOINTER_TO_INT(fd));
}

static void close_item(void *fd) {
    close(*(int *)fd);
}

static int share(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

pm_target *pm_target_new(pm_process *process, const pm_target *parent) {
    pm_target *target = g_new(pm_target, 1);
    *target = (pm_target){.process = process, .alive = true, .map = -1};
    target->binaries = parent != NULL
                           ? g_hash_table_ref(parent->binaries)
                           : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_value);
    target->journals = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(target->journals, close_item);
    target->threads = g_hash_table_new(NULL, NULL);
    return target;
}

void pm_target_free(pm_target *target) {
    if (target == NULL) {
        return;
    }
    pm_process_free(target->process);
    g_hash_table_unref(target->binaries);
    g_array_unref(target->journals);
    g_hash_table_unref(target->threads);
    g_free(target);
}

// The kernel's link to the mapped file works after the file is deleted, but only for root.
static int open_mapped(const pm_process *process, const pm_process_mapping *mapping) {
    if (!g_str_has_suffix(mapping->path, " (deleted)")) {
        return pm_file_open(process->root, mapping->path, PM_OPEN_FOLLOW, NULL);
    }
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d/map_files/%" PRIx64 "-%" PRIx64,
                                            process->directory, mapping->start, mapping->end);
    return pm_file_open(AT_FDCWD, link, PM_OPEN_FOLLOW, NULL);
}

void pm_target_hold(pm_target *target, const pm_process_mapping *mapping) {
    target->is_jvm = target->is_jvm || pm_jvm_is_library(mapping->path);
    // Other processes are many, and the files of this machine's own root rarely go.
    bool at_risk = target->is_jvm || target->process->root != AT_FDCWD ||
                   g_str_has_suffix(mapping->path, " (deleted)");
    if (!at_risk || g_hash_table_contains(target->binaries, mapping->path)) {
        return;
    }
    int fd = open_mapped(target->process, mapping);
    if (fd >= 0) {
        g_hash_table_insert(target->binaries, g_strdup(mapping->path), GINT_TO_POINTER(fd));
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
    }
}

static pid_t inner_thread_id(const pm_process *process, pid_t tid) {
    g_autofree char *name = g_strdup_printf("task/%d/status", tid);
    g_autofree char *status = pm_process_read(process, name, NULL);
    uint64_t inner = 0;
    if (status != NULL) {
        pm_proc_status_field(status, "NSpid", -1, 10, &inner);
    }
    return (pid_t)inner;
}

// The journal names threads by their inner ids, which can be learned only while they live.
static void follow_threads(pm_target *target) {
    g_autoptr(GArray) threads = pm_process_threads(target->process);
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        pid_t inner = g_hash_table_contains(target->threads, GINT_TO_POINTER(tid))
                          ? 0
                          : inner_thread_id(target->process, tid);
        if (inner != 0) {
            g_hash_table_insert(target->threads, GINT_TO_POINTER(tid), GINT_TO_POINTER(inner));
        }
    }
}

void pm_target_poll(pm_target *target, bool keep_history) {
    if (!target->alive) {
        return;
    }
    // Until it runs a JVM, a process may still change its user and its root.
    target->alive = target->journals->len > 0 ? pm_process_is_running(target->process)
                                              : pm_process_refresh(target->process);
    if (target->process->inner_pid != target->process->pid) {
        follow_threads(target);
    }
    if (target->is_jvm) {
        follow_journal(target, NULL);
    }
    if (!keep_history && target->journals->len > 1) {
        g_array_remove_range(target->journals, 0, target->journals->len - 1);
    }
}

static int open_journal(pm_target *target, GError **error) {
    follow_journal(target, target->journals->len == 0 ? error : NULL);
    return target->journals->len > 0 ? share(newest_journal(target)) : -1;
}

static int open_map(const pm_target *target, GError **error) {
    g_autofree char *path = g_strdup_printf(PM_MAP_PATH, target->process->inner_pid);
    return target->map >= 0 ? share(target->map)
                            : pm_process_open_own(target->process, path, error);
}

static int open_generated(pm_target *target, const char *path, GError **error) {
    g_autofree char *journal = g_strdup_printf(PM_JOURNAL_PATH, target->process->pid);
    g_autofree char *map = g_strdup_printf(PM_MAP_PATH, target->process->pid);
    if (strcmp(path, journal) == 0) {
        return open_journal(target, error);
    }
    return strcmp(path, map) == 0 ? open_map(target, error)
                                  : pm_process_open_own(target->process, path, error);
}

pid_t pm_target_inner_tid(const pm_target *target, pid_t tid) {
    pid_t inner = GPOINTER_TO_INT(g_hash_table_lookup(target->threads, GINT_TO_POINTER(tid)));
    return inner != 0 ? inner : inner_thread_id(target->process, tid);
}

static int open_thread_status(const pm_target *target, pid_t tid, GError **error) {
    pid_t inner = pm_target_inner_tid(target, tid);
    int fd = inner != 0 ? memfd_create("status", MFD_CLOEXEC) : -1;
    if (fd < 0) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "thread %d has ended", tid);
    } else {
        dprintf(fd, THREAD_STATUS, tid, inner);
        lseek(fd, 0, SEEK_SET);
    }
    return fd;
}

int pm_target_open_held(const pm_target *target, const char *path) {
    void *fd = NULL;
    return g_hash_table_lookup_extended(target->binaries, path, NULL, &fd)
               ? share(GPOINTER_TO_INT(fd))
               : -1;
}

int pm_target_open(pm_target *target, const char *path, pm_open_mode mode, GError **error) {
    if (mode == PM_OPEN_NOFOLLOW) {
        return open_generated(target, path, error);
    }
    g_autofree char *threads = g_strdup_printf(THREADS_PATH, target->process->pid);
    if (g_str_has_prefix(path, threads)) {
        pid_t tid = (pid_t)g_ascii_strtoll(path + strlen(threads), NULL, 10);
        return open_thread_status(target, tid, error);
    }
    int fd = pm_target_open_held(target, path);
    return fd >= 0 ? fd : pm_file_open(target->process->root, path, mode, error);
}

static bool save_files(const int *sources, size_t count, const char *path, GError **error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool copied = fd >= 0;
    for (size_t i = 0; copied && i < count; i++) {
        copied = pm_copy_content(sources[i], fd);
    }
    copied = copied || pm_fail_errno(error, "%s", path);
    return fd < 0 || close(fd) == 0 || !copied ? copied : pm_fail_errno(error, "%s", path);
}

static bool save_code_names(pm_target *target, const char *directory, GError **error) {
    pid_t pid = target->process->pid;
    if (target->is_jvm) {
        follow_journal(target, NULL);
    }
    if (target->journals->len > 0) {
        g_autofree char *path = g_strdup_printf("%s/perf-%d.journal", directory, pid);
        return save_files(&g_array_index(target->journals, int, 0), target->journals->len, path,
                          error);
    }
    int map = open_map(target, NULL);
    if (map < 0) {
        return true;
    }
    g_autofree char *path = g_strdup_printf("%s/perf-%d.map", directory, pid);
    bool saved = save_files(&map, 1, path, error);
    // A map's age is all that tells it from one that an earlier process with this PID left.
    struct stat status;
    if (saved && fstat(map, &status) == 0) {
        utimensat(AT_FDCWD, path, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
    }
    close(map);
    return saved;
}

static bool save_thread(const char *directory, pid_t pid, pid_t tid, pid_t inner, GError **error) {
    g_autofree char *folder =
        g_strdup_printf("%s/root/%d" THREADS_PATH "%d", directory, pid, pid, tid);
    g_autofree char *path = g_build_filename(folder, "status", NULL);
    g_autofree char *text = g_strdup_printf(THREAD_STATUS, tid, inner);
    return (g_mkdir_with_parents(folder, 0700) == 0 || pm_fail_errno(error, "%s", folder)) &&
           g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

bool pm_target_save(pm_target *target, const char *directory, GError **error) {
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, target->threads);
    void *tid = NULL;
    void *inner = NULL;
    while (target->is_jvm && g_hash_table_iter_next(&threads, &tid, &inner)) {
        if (!save_thread(directory, target->process->pid, GPOINTER_TO_INT(tid),
                         GPOINTER_TO_INT(inner), error)) {
            return false;
        }
    }
    return save_code_names(target, directory, error);
}
