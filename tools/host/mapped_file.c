#include "host/mapped_file.h"

#include "base/error.h"
#include "base/mapped_path.h"
#include "host/loaded_image.h"
#include "host/maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_path(const char *first, const char *second) {
    size_t length = pm_mapped_path_length(first);
    return length == pm_mapped_path_length(second) && memcmp(first, second, length) == 0;
}

// The lowest mapping of the file, which holds its start. A file that was renamed is known by its
// inode alone, and one without a recorded inode by its path alone, unless two files fit.
static const pm_mapping *find_mapping(const GArray *mappings, const char *path, uint64_t inode) {
    const pm_mapping *likely = NULL;
    bool ambiguous = false;
    for (guint i = 0; i < mappings->len; i++) {
        const pm_mapping *mapping = &g_array_index(mappings, pm_mapping, i);
        bool same_inode = mapping->inode == inode;
        bool same_path = is_same_path(mapping->path, path);
        if (same_inode && same_path) {
            return mapping;
        }
        if (inode != 0 ? !same_inode : !same_path) {
            continue;
        }
        likely = likely != NULL ? likely : mapping;
        ambiguous |= likely->inode != mapping->inode || strcmp(likely->path, mapping->path) != 0;
    }
    return ambiguous ? NULL : likely;
}

static int open_link(const pm_process *process, const char *name) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d/%s", process->directory, name);
    return pm_file_open(AT_FDCWD, link, PM_OPEN_FOLLOW, NULL);
}

// The link's text is compared first, because stat can hang on a file of a dead network mount.
static bool links_to(const pm_process *process, const char *name, const pm_mapping *mapping) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d/%s", process->directory, name);
    g_autofree char *target = g_file_read_link(link, NULL);
    struct stat status;
    return target != NULL && g_str_has_suffix(target, mapping->path) && stat(link, &status) == 0 &&
           status.st_ino == mapping->inode;
}

static int open_through_descriptor(const pm_process *process, const pm_mapping *mapping) {
    if (links_to(process, "exe", mapping)) {
        return open_link(process, "exe");
    }
    g_autofree char *folder = g_strdup_printf("/proc/self/fd/%d/fd", process->directory);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    const char *number = NULL;
    while (descriptors != NULL && (number = g_dir_read_name(descriptors)) != NULL) {
        g_autofree char *name = g_strconcat("fd/", number, NULL);
        if (links_to(process, name, mapping)) {
            return open_link(process, name);
        }
    }
    return -1;
}

int pm_mapped_file_open(const pm_process *process, const char *path, uint64_t inode,
                        GError **error) {
    g_autoptr(GArray) mappings = pm_maps_read(process->directory);
    const pm_mapping *mapping = find_mapping(mappings, path, inode);
    if (mapping == NULL) {
        pm_fail(error, "%s is no longer mapped by process %d", path, process->pid);
        return -1;
    }
    g_autofree char *name = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start,
                                            mapping->start + mapping->size);
    int fd = open_link(process, name);
    if (fd < 0) {
        fd = open_through_descriptor(process, mapping);
    }
    if (fd >= 0) {
        return fd;
    }
    // The image of a file that can still be written to may not be what ran.
    if (pm_mapped_path_length(mapping->path) == strlen(mapping->path)) {
        pm_fail(error, "%s cannot be opened through process %d", path, process->pid);
        return -1;
    }
    return pm_loaded_image_copy(process, mapping->start, path, error);
}
