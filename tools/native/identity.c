#include "native/identity.h"

#include "base/cursor.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

pm_build_id pm_build_id_of(const void *bytes, size_t size) {
    pm_build_id id = {0};
    id.size = (uint8_t)MIN(size, sizeof id.bytes);
    if (id.size > 0) {
        memcpy(id.bytes, bytes, id.size);
    }
    return id;
}

static const uint8_t *take_padded(pm_cursor *cursor, uint64_t size) {
    return pm_cursor_take(cursor, (size + 3) / 4 * 4);
}

pm_build_id pm_build_id_of_notes(const char *path) {
    g_autofree char *notes = NULL;
    size_t size = 0;
    g_file_get_contents(path, &notes, &size, NULL);
    for (pm_cursor cursor = pm_cursor_of(notes, size); pm_cursor_left(&cursor) > 0;) {
        uint32_t owner_size = pm_cursor_u32(&cursor);
        uint32_t id_size = pm_cursor_u32(&cursor);
        uint32_t type = pm_cursor_u32(&cursor);
        const uint8_t *owner = take_padded(&cursor, owner_size);
        const uint8_t *id = take_padded(&cursor, id_size);
        if (!cursor.failed && type == NT_GNU_BUILD_ID && owner_size == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, owner_size) == 0) {
            return pm_build_id_of(id, id_size);
        }
    }
    return pm_build_id_of(NULL, 0);
}

bool pm_build_id_equal(const pm_build_id *a, const pm_build_id *b) {
    pm_build_id padded_a = pm_build_id_of(a->bytes, a->size);
    pm_build_id padded_b = pm_build_id_of(b->bytes, b->size);
    return a->size > 0 && b->size > 0 &&
           memcmp(padded_a.bytes, padded_b.bytes, sizeof padded_a.bytes) == 0;
}

char *pm_build_id_hex(const pm_build_id *id) {
    GString *hex = g_string_new(NULL);
    for (size_t i = 0; i < id->size; i++) {
        g_string_append_printf(hex, "%02x", id->bytes[i]);
    }
    return g_string_free(hex, FALSE);
}

char *pm_build_id_path(const pm_build_id *id, const char *directory, const char *suffix) {
    g_autofree char *hex = pm_build_id_hex(id);
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".debug", NULL);
    if (directory == NULL) {
        const char *chosen = g_getenv("PERF_BUILDID_DIR");
        directory = chosen != NULL ? chosen : usual;
    }
    return g_strdup_printf("%s/.build-id/%.2s/%s%s", directory, hex, id->size > 0 ? hex + 2 : "",
                           suffix);
}

bool pm_origin_is_like_this_machine(const pm_origin *origin) {
    struct utsname here;
    return uname(&here) == 0 && (origin->arch == NULL || strcmp(origin->arch, here.machine) == 0) &&
           (origin->os_release == NULL || strcmp(origin->os_release, here.release) == 0);
}

// The inode number that the kernel reports for a mapping of `fd`, or 0.
static uint64_t inode_when_mapped(int fd) {
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED) {
        return 0;
    }
    g_autofree char *maps = NULL;
    g_file_get_contents("/proc/self/maps", &maps, NULL, NULL);
    munmap(page, 1);
    g_autofree char *start = g_strdup_printf("\n%08" PRIxPTR "-", (uintptr_t)page);
    const char *field = maps != NULL ? strstr(maps, start) : NULL;
    for (int before = 0; field != NULL && before < 4; before++) {
        field = strchr(field + 1, ' ');
    }
    return field != NULL ? g_ascii_strtoull(field, NULL, 10) : 0;
}

// Devices are not compared: on btrfs and overlayfs, stat and perf name different ones.
static bool has_inode(const pm_module_key *key, int fd, const struct stat *status) {
    struct statfs system;
    if (fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC) {
        // Many kernels report the inode of the layer below. stat gives the same number, but for
        // the layer's index in its high bits, until the file is copied up.
        return (uint32_t)status->st_ino == (uint32_t)key->inode ||
               inode_when_mapped(fd) == key->inode;
    }
    // A new file often gets the number of the one it replaces, with another generation.
    // perf writes 0 for the mappings that it finds in /proc, and `perf inject --jit` writes 1.
    long generation = 0;
    return status->st_ino == key->inode &&
           (key->inode_generation <= 1 || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
            (uint32_t)generation == (uint32_t)key->inode_generation);
}

static bool is_after(struct timespec time, int64_t nanoseconds) {
    const int64_t second = 1000000000;
    return time.tv_sec != nanoseconds / second ? time.tv_sec > nanoseconds / second
                                               : time.tv_nsec > nanoseconds % second;
}

// `cp -p` keeps an old modification time, which leaves the change time to tell. But that also
// moves when perf links the file into its build-id cache.
static bool changed_after(const struct stat *status, int64_t time) {
    return is_after(status->st_mtim, time) ||
           (status->st_nlink == 1 && is_after(status->st_ctim, time));
}

const char *pm_origin_doubt_file(const pm_origin *origin, const pm_module_key *key, int fd) {
    if (origin->vouched) {
        return NULL;
    }
    struct stat status;
    if (fstat(fd, &status) != 0 || (key->inode != 0 && !has_inode(key, fd, &status))) {
        return "is not the recorded file (its inode differs)";
    }
    if (key->inode == 0 && !pm_origin_is_like_this_machine(origin)) {
        return "was recorded on another system, without a build id";
    }
    if (origin->recorded_by != 0 && changed_after(&status, origin->recorded_by)) {
        return "has changed since the recording";
    }
    return NULL;
}

bool pm_origin_is_written_later(const pm_origin *origin, int fd) {
    struct stat status;
    return fstat(fd, &status) != 0 ||
           (origin->recorded_by != 0 && is_after(status.st_mtim, origin->recorded_by));
}

bool pm_origin_saw_replacement(const pm_origin *origin, const pm_module_key *key, int fd) {
    struct stat status;
    return origin->begun != 0 && key->inode != 0 && fstat(fd, &status) == 0 &&
           is_after(status.st_ctim, origin->begun) &&
           !is_after(status.st_ctim, origin->recorded_by) && !has_inode(key, fd, &status);
}
