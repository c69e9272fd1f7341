#include "host/maps.h"

#include "base/mapped_path.h"

#include <limits.h>
#include <unistd.h>

// Reads a number and the character that must follow it.
static bool take_number(const char **at, unsigned base, char next, uint64_t *value) {
    char *end = NULL;
    *value = g_ascii_strtoull(*at, &end, base);
    if (end == *at || *end != next) {
        return false;
    }
    *at = end + 1;
    return true;
}

static char *path_of(const char *shown, const char *root) {
    if (*shown == '\0') {
        return g_strdup("//anon");
    }
    // For a process in a chroot, the kernel puts the root's own path in front.
    bool below_root =
        strcmp(root, "/") != 0 && g_str_has_prefix(shown, root) && shown[strlen(root)] == '/';
    GString *path = g_string_new(below_root ? shown + strlen(root) : shown);
    g_string_replace(path, "\\012", "\n", 0); // the only escape
    return g_string_free(path, FALSE);
}

// A line reads "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" (fs/proc/task_mmu.c).
static bool parse_line(const char *line, const char *root, pm_mapping *mapping) {
    enum { RIGHTS_SIZE = sizeof "rwxp", EXECUTE_RIGHT = 2 };
    const char *at = line;
    uint64_t end = 0;
    if (!take_number(&at, 16, '-', &mapping->start) || !take_number(&at, 16, ' ', &end) ||
        end < mapping->start || strlen(at) < RIGHTS_SIZE) {
        return false;
    }
    mapping->size = end - mapping->start;
    mapping->executable = at[EXECUTE_RIGHT] == 'x';
    at += RIGHTS_SIZE;
    uint64_t major = 0;
    uint64_t minor = 0;
    if (!take_number(&at, 16, ' ', &mapping->offset) || !take_number(&at, 16, ':', &major) ||
        !take_number(&at, 16, ' ', &minor) || !take_number(&at, 10, ' ', &mapping->inode)) {
        return false;
    }
    mapping->major = (uint32_t)major;
    mapping->minor = (uint32_t)minor;
    mapping->path = path_of(at + strspn(at, " "), root);
    return true;
}

static void clear_mapping(void *mapping) {
    g_free((char *)((pm_mapping *)mapping)->path);
}

GArray *pm_maps_parse(const char *text, const char *root) {
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(pm_mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line != NULL; line++) {
        pm_mapping mapping = {0};
        if (parse_line(*line, root, &mapping)) {
            g_array_append_val(mappings, mapping);
        }
    }
    return mappings;
}

GArray *pm_maps_read(int directory) {
    char root[PATH_MAX] = "";
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/maps", directory);
    g_autofree char *text = NULL;
    bool readable = readlinkat(directory, "root", root, sizeof root - 1) > 0 &&
                    g_file_get_contents(path, &text, NULL, NULL);
    return pm_maps_parse(readable ? text : "", root);
}

bool pm_maps_have_libjvm(const GArray *mappings) {
    for (guint i = 0; i < mappings->len; i++) {
        if (pm_mapped_path_is_libjvm(g_array_index(mappings, pm_mapping, i).path)) {
            return true;
        }
    }
    return false;
}
