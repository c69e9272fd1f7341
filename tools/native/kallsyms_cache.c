#include "native/kallsyms_cache.h"

#include "native/identity.h"

#include <sys/stat.h>
#include <unistd.h>

// Under sudo the variables may name another user's folders, which are neither written nor trusted.
static char *own_folder(void) {
    const char *chosen = g_getenv("XDG_CACHE_HOME");
    const char *base = chosen != NULL ? chosen : g_getenv("HOME");
    struct stat status;
    if (base == NULL || base[0] != '/' || stat(base, &status) != 0 || status.st_uid != geteuid()) {
        return NULL;
    }
    return g_build_filename(base, chosen != NULL ? "" : ".cache", "perfmap", "kallsyms", NULL);
}

char *pm_kallsyms_cache_find(const pm_build_id *id) {
    g_autofree char *path = pm_build_id_path(id, NULL, "/kallsyms");
    if (access(path, R_OK) == 0) {
        return g_steal_pointer(&path);
    }
    g_autofree char *folder = own_folder();
    g_autofree char *name = pm_build_id_hex(id);
    g_autofree char *own = folder != NULL ? g_build_filename(folder, name, NULL) : NULL;
    return own != NULL && access(own, R_OK) == 0 ? g_steal_pointer(&own) : NULL;
}

static void remove_other_kernels(const char *folder, const char *kept) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (!g_str_has_prefix(name, kept)) {
            g_autofree char *path = g_build_filename(folder, name, NULL);
            unlink(path);
        }
    }
}

void pm_kallsyms_cache_store(const pm_kallsyms *kallsyms, const pm_build_id *id) {
    g_autofree char *folder = own_folder();
    if (folder == NULL || g_mkdir_with_parents(folder, 0700) != 0) {
        return;
    }
    g_autofree char *name = pm_build_id_hex(id);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    remove_other_kernels(folder, name);
    pm_kallsyms_write(kallsyms, name, path, NULL);
}
