#include "live/code_list.h"

#include "base/error.h"
#include "host/system.h"
#include "jit/jit.h"
#include "jvm/attach.h"
#include "perfmap/options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHORTEST_PAUSE PM_SECOND
#define LONGEST_PAUSE (10 * SHORTEST_PAUSE) // samples wait in memory for that long
enum { PAUSE_PER_COST = 100, MAX_MAP_SIZE = 256 << 20 };

struct pm_code_list {
    pm_process *process;
    pm_jvm *jvm;
    FILE *map;
    GHashTable *lines;
    uint64_t taken, pause;
};

static void add_line(pm_code_list *list, const char *line) {
    if (!g_hash_table_contains(list->lines, line)) {
        g_hash_table_add(list->lines, g_strdup(line));
        (void)fprintf(list->map, "%s\n", line);
    }
}

static bool add_lines(pm_code_list *list, int fd, GError **error) {
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > MAX_MAP_SIZE) {
        return pm_fail(error, "the map of JVM %d is larger than %d MiB", list->process->pid,
                       MAX_MAP_SIZE >> 20);
    }
    g_autofree char *text = g_malloc0((size_t)status.st_size + 1);
    if (read(fd, text, (size_t)status.st_size) < 0) {
        return pm_fail_errno(error, "the map of JVM %d", list->process->pid);
    }
    for (char *line = text, *end = NULL; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        *end = '\0';
        add_line(list, line);
    }
    return fflush(list->map) == 0 || pm_fail_errno(error, "cannot keep the map");
}

// The JVM would write through a symbolic link, and wait for ever on a FIFO.
static bool check_path(const pm_process *process, const char *path, bool *exists, GError **error) {
    g_autoptr(GError) cause = NULL;
    int fd = pm_process_open_own(process, path, &cause);
    *exists = fd >= 0;
    if (*exists) {
        close(fd);
    }
    return *exists || g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT) ||
           pm_fail(error, "%s", cause->message);
}

static bool request(const pm_code_list *list, GError **error) {
    int status = 0;
    const char *arguments[PM_ATTACH_ARGUMENTS] = {"Compiler.perfmap"};
    g_autofree char *answer =
        pm_attach_run(list->process, list->jvm, "jcmd", arguments, &status, error);
    return answer != NULL &&
           (status == 0 || pm_fail(error, "it cannot list its code, as JDK 17 and later can"));
}

static bool take(pm_code_list *list, GError **error) {
    g_autofree char *path = g_strdup_printf(PM_MAP_PATH, list->process->inner_pid);
    bool existed = false;
    list->taken = pm_system_now();
    if (!check_path(list->process, path, &existed, error) || !request(list, error)) {
        return false;
    }
    list->pause =
        CLAMP((pm_system_now() - list->taken) * PAUSE_PER_COST, SHORTEST_PAUSE, LONGEST_PAUSE);
    int fd = pm_process_open_own(list->process, path, error);
    if (fd < 0) {
        return false;
    }
    if (!existed) {
        pm_process_remove_temporary(list->process, strrchr(path, '/') + 1);
    }
    bool added = add_lines(list, fd, error);
    close(fd);
    return added;
}

pm_code_list *pm_code_list_new(pm_process *process, GError **error) {
    g_autoptr(pm_code_list) list = g_new0(pm_code_list, 1);
    list->process = process;
    list->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    list->map = fdopen(memfd_create("map", MFD_CLOEXEC), "a");
    if (list->map == NULL) {
        pm_fail_errno(error, "cannot keep the map");
        return NULL;
    }
    list->jvm = pm_attach_await(process, error);
    if (list->jvm == NULL) {
        return NULL;
    }
    if (pm_code_list_has_frame_pointers(list)) {
        add_line(list, PM_MAP_FRAME_POINTERS);
    }
    if (!take(list, error)) {
        return NULL;
    }
    list->pause = SHORTEST_PAUSE; // a JVM that is soon gone may give no other
    return g_steal_pointer(&list);
}

void pm_code_list_free(pm_code_list *list) {
    if (list == NULL) {
        return;
    }
    if (list->map != NULL) {
        (void)fclose(list->map);
    }
    pm_jvm_free(list->jvm);
    g_hash_table_unref(list->lines);
    g_free(list);
}

int pm_code_list_map(const pm_code_list *list) {
    return fileno(list->map);
}

bool pm_code_list_has_frame_pointers(const pm_code_list *list) {
    return pm_jvm_flag(list->jvm, "PreserveFramePointer", false);
}

void pm_code_list_update(pm_code_list *list) {
    list->taken = pm_system_now();
    if (pm_process_refresh(list->process) && list->process->state != 'T') {
        take(list, NULL);
    }
}

uint64_t pm_code_list_taken(const pm_code_list *list) {
    return list->taken;
}

uint64_t pm_code_list_pause(const pm_code_list *list) {
    return list->pause;
}
