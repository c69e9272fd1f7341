#include "base/mapped_path.h"

#include <string.h>

size_t pm_mapped_path_length(const char *path) {
    static const char deleted[] = " (deleted)";
    return strlen(path) - (g_str_has_suffix(path, deleted) ? strlen(deleted) : 0);
}

static const char *last_component(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

char *pm_mapped_path_name(const char *path) {
    const char *name = last_component(path);
    return g_strndup(name, pm_mapped_path_length(name));
}

bool pm_mapped_path_is_libjvm(const char *path) {
    static const char libjvm[] = "libjvm.so";
    const char *name = last_component(path);
    return g_str_has_prefix(name, libjvm) && pm_mapped_path_length(name) == strlen(libjvm);
}

// The names are those of Linux tools/perf/util/map.h. `perf script` puts the map's path instead.
bool pm_mapped_path_is_anonymous(const char *path) {
    static const char *const prefixes[] = {"//anon", "/anon_hugepage", "/dev/zero", "/SYSV",
                                           "[heap]", "[stack",         "[anon"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i])) {
            return true;
        }
    }
    bool is_map = g_str_has_prefix(path, "/tmp/perf-") && g_str_has_suffix(path, ".map");
    return is_map || path[0] == '\0';
}

bool pm_mapped_path_is_memfd(const char *path) {
    return g_str_has_prefix(path, "/memfd:");
}
