#include "live/binaries.h"

#include "host/mapped_file.h"

#include <sys/stat.h>
#include <unistd.h>

struct pm_binaries {
    GHashTable *held; // pm_held_binary by its identity
};

static guint hash_identity(const void *identity) {
    return g_int64_hash(&((const pm_mapping *)identity)->inode);
}

static gboolean is_same_identity(const void *left, const void *right) {
    const pm_mapping *first = left;
    const pm_mapping *second = right;
    return first->inode == second->inode && first->major == second->major &&
           first->minor == second->minor && strcmp(first->path, second->path) == 0;
}

pm_binaries *pm_binaries_new(void) {
    pm_binaries *binaries = g_new(pm_binaries, 1);
    binaries->held = g_hash_table_new(hash_identity, is_same_identity);
    return binaries;
}

void pm_binaries_free(pm_binaries *binaries) {
    if (binaries != NULL) {
        g_hash_table_unref(binaries->held);
        g_free(binaries);
    }
}

// Devices are not compared, because stat and the kernel's records differ on overlayfs and btrfs.
static int open_mapping(const pm_process *process, const pm_mapping *mapping) {
    int fd = pm_file_open(process->root, mapping->path, PM_OPEN_FOLLOW, NULL);
    if (fd >= 0) {
        struct stat status;
        if (fstat(fd, &status) == 0 && status.st_ino == mapping->inode) {
            return fd;
        }
        close(fd);
    }
    return pm_mapped_file_open(process, mapping->path, mapping->inode, NULL);
}

pm_held_binary *pm_binaries_hold(pm_binaries *binaries, const pm_process *process,
                                 const pm_mapping *mapping) {
    pm_held_binary *binary = g_hash_table_lookup(binaries->held, mapping);
    if (binary != NULL) {
        return pm_held_binary_ref(binary);
    }
    int fd = open_mapping(process, mapping);
    if (fd < 0) {
        return NULL;
    }
    binary = g_rc_box_new(pm_held_binary);
    *binary = (pm_held_binary){.owner = binaries, .identity = *mapping, .fd = fd};
    binary->identity.path = g_strdup(mapping->path);
    g_hash_table_insert(binaries->held, &binary->identity, binary);
    return binary;
}

pm_held_binary *pm_held_binary_ref(pm_held_binary *binary) {
    return g_rc_box_acquire(binary);
}

static void clear_binary(void *data) {
    pm_held_binary *binary = data;
    g_hash_table_remove(binary->owner->held, &binary->identity);
    g_free((char *)binary->identity.path);
    close(binary->fd);
}

void pm_held_binary_release(pm_held_binary *binary) {
    g_rc_box_release_full(binary, clear_binary);
}

bool pm_held_binary_is(const pm_held_binary *binary, const char *path, uint64_t inode) {
    return binary->identity.inode == inode && strcmp(binary->identity.path, path) == 0;
}

const pm_held_binary *pm_binaries_find(const pm_binaries *binaries, const char *path,
                                       uint64_t inode) {
    const pm_held_binary *found = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, binaries->held);
    for (void *binary = NULL; g_hash_table_iter_next(&each, NULL, &binary);) {
        if (!pm_held_binary_is(binary, path, inode)) {
            continue;
        }
        if (found != NULL) {
            return NULL;
        }
        found = binary;
    }
    return found;
}
