#include "host/scope.h"

#include "base/error.h"
#include "host/process.h"

#include <linux/magic.h>
#include <sys/vfs.h>

bool pm_scope_check(const pm_scope *scope, GError **error) {
    if (scope->kind != PM_SCOPE_CGROUP) {
        return true;
    }
    struct statfs system;
    if (statfs(scope->cgroup, &system) != 0) {
        return pm_fail_errno(error, "--cgroup %s", scope->cgroup);
    }
    bool in_hierarchy = system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC;
    if (!in_hierarchy || !g_file_test(scope->cgroup, G_FILE_TEST_IS_DIR)) {
        return pm_fail_usage(error,
                             "--cgroup %s: it is no cgroup; name a folder such as "
                             "/sys/fs/cgroup/system.slice",
                             scope->cgroup);
    }
    return true;
}

static void add_once(GArray *pids, GHashTable *seen, pid_t pid) {
    if (g_hash_table_add(seen, GINT_TO_POINTER(pid))) {
        g_array_append_val(pids, pid);
    }
}

static void add_members(GArray *pids, GHashTable *seen, const char *cgroup) {
    g_autofree char *path = g_build_filename(cgroup, "cgroup.procs", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL)) {
        return;
    }
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line != NULL; line++) {
        pid_t pid = 0;
        if (pm_process_parse_pid(*line, &pid, NULL)) {
            add_once(pids, seen, pid);
        }
    }
}

static void add_cgroups(GArray *pids, GHashTable *seen, const char *top) {
    g_autoptr(GPtrArray) cgroups = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(cgroups, g_strdup(top));
    for (guint i = 0; i < cgroups->len; i++) {
        const char *cgroup = cgroups->pdata[i];
        add_members(pids, seen, cgroup);
        g_autoptr(GDir) folder = g_dir_open(cgroup, 0, NULL);
        for (const char *name = NULL; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
            g_autofree char *path = g_build_filename(cgroup, name, NULL);
            if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
                g_ptr_array_add(cgroups, g_steal_pointer(&path));
            }
        }
    }
}

// A child's PID is mostly above its parent's, so few passes are needed.
static void add_descendants(GArray *pids, GHashTable *seen) {
    g_autoptr(GArray) all = pm_process_list();
    g_autofree pid_t *parents = g_new(pid_t, all->len);
    for (guint i = 0; i < all->len; i++) {
        parents[i] = pm_process_parent_of(g_array_index(all, pid_t, i));
    }
    for (guint before = 0; before < pids->len;) {
        before = pids->len;
        for (guint i = 0; i < all->len; i++) {
            if (g_hash_table_contains(seen, GINT_TO_POINTER(parents[i]))) {
                add_once(pids, seen, g_array_index(all, pid_t, i));
            }
        }
    }
}

GArray *pm_scope_list(const pm_scope *scope) {
    if (scope->kind == PM_SCOPE_HOST) {
        return pm_process_list();
    }
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    if (scope->kind == PM_SCOPE_CGROUP) {
        add_cgroups(pids, seen, scope->cgroup);
        return pids;
    }
    for (size_t i = 0; i < scope->pid_count; i++) {
        add_once(pids, seen, scope->pids[i]);
    }
    add_descendants(pids, seen);
    return pids;
}
