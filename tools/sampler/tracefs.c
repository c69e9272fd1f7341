#include "sampler/tracefs.h"

#include "base/error.h"
#include "record/event_names.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

// A mount that is attached nowhere, and ends with its descriptor.
static int mount_privately(void) {
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0) {
        return -1;
    }
    int mount = -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0) {
        mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    }
    close(context);
    return mount;
}

static int open_tracefs(void) {
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *events = g_build_filename(places[i], "events", NULL);
        if (faccessat(AT_FDCWD, events, R_OK, AT_EACCESS) == 0) {
            return open(places[i], O_PATH | O_CLOEXEC);
        }
    }
    return mount_privately();
}

static void clear_tracepoint(void *point) {
    g_free(((pm_tracepoint *)point)->name);
}

// `path` ends in SYSTEM/NAME/id, and SYSTEM starts at `name_start`.
static void add_tracepoint(GArray *found, const char *path, size_t name_start) {
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL)) {
        char *name = g_path_get_dirname(path + name_start);
        pm_tracepoint point = {g_strdelimit(name, "/", ':'), g_ascii_strtoull(text, NULL, 10)};
        g_array_append_val(found, point);
    }
}

GArray *pm_tracefs_find(const char *pattern, GError **error) {
    int tracefs = open_tracefs();
    if (tracefs < 0) {
        pm_fail(error, "'%s' needs /sys/kernel/tracing, which this process may not read; %s",
                pattern,
                geteuid() != 0 ? "run perfmap as root"
                               : "run perfmap on the host, or mount that folder in its container");
        return NULL;
    }
    g_autofree char *events = g_strdup_printf("/proc/self/fd/%d/events/", tracefs);
    g_autofree char *folder = g_strdelimit(pm_event_without_modifiers(pattern), ":", '/');
    g_autofree char *ids = g_strconcat(events, folder, "/id", NULL);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(pm_tracepoint));
    g_array_set_clear_func(found, clear_tracepoint);
    glob_t paths = {0};
    glob(ids, 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        add_tracepoint(found, paths.gl_pathv[i], strlen(events));
    }
    bool unreadable = found->len < paths.gl_pathc;
    globfree(&paths);
    close(tracefs);
    if (unreadable) {
        pm_fail(error, "this user may not read the tracepoint '%s'; run perfmap as root", pattern);
        return NULL;
    }
    if (found->len == 0) {
        pm_fail(error,
                "this kernel has no tracepoint or probe '%s'; 'perf list tracepoint' shows those "
                "that it has, and 'perf probe' adds one",
                pattern);
        return NULL;
    }
    return g_steal_pointer(&found);
}
