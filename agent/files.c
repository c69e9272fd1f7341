#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// glibc's own stat functions need version 2.33. On 64-bit Linux the kernel has the same structure.
static bool get_status(int directory, const char *path, int flags, struct stat *status) {
    return syscall(SYS_newfstatat, directory, path, status, flags) == 0;
}

static bool is_this_file(const pm_file *file, const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_dev == file->device &&
           status->st_ino == file->inode && status->st_uid == geteuid();
}

// Writing at `ulimit -f` raises SIGXFSZ, which kills a JVM that has not yet set its handlers.
static bool is_within_limit(uint64_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    return true;
}

bool pm_file_overwrite(const pm_file *file, uint64_t offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        if (done > 0 && !is_within_limit(offset + size)) {
            return false;
        }
        ssize_t count =
            pwrite(file->fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR) {
            return false;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool pm_file_append(pm_file *file, const void *bytes, size_t size) {
    if (size > 0 && lseek(file->fd, 0, SEEK_END) != (off_t)file->size) {
        errno = ESTALE;
        return false;
    }
    if (pm_file_overwrite(file, file->size, bytes, size)) {
        file->size += size;
        return true;
    }
    int cause = errno;
    while (ftruncate(file->fd, (off_t)file->size) != 0 && errno == EINTR) {
    }
    errno = cause;
    return false;
}

bool pm_file_create(pm_file *file, const char *path, const void *bytes, size_t size) {
    pm_file created = PM_FILE_CLOSED;
    char temporary[PM_PATH_SIZE];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= PM_PATH_SIZE) {
        errno = ENAMETOOLONG;
        return false;
    }
    created.fd = is_within_limit(size) ? mkostemp(temporary, O_CLOEXEC) : -1;
    if (created.fd < 0) {
        return false;
    }
    struct stat status;
    if (!get_status(created.fd, "", AT_EMPTY_PATH, &status) ||
        !pm_file_append(&created, bytes, size) || rename(temporary, path) != 0) {
        int cause = errno;
        unlink(temporary);
        close(created.fd);
        errno = cause;
        return false;
    }
    created.device = status.st_dev;
    created.inode = status.st_ino;
    snprintf(created.path, sizeof created.path, "%s", path);
    pm_file_close(file);
    *file = created;
    return true;
}

void pm_file_remove(const pm_file *file) {
    struct stat status;
    if (get_status(AT_FDCWD, file->path, AT_SYMLINK_NOFOLLOW, &status) &&
        is_this_file(file, &status)) {
        unlink(file->path);
    }
}

static bool is_unchanged(const pm_file *file, int directory, const char *path, int flags) {
    struct stat status;
    return get_status(directory, path, flags, &status) && is_this_file(file, &status) &&
           (uint64_t)status.st_size == file->size;
}

bool pm_file_is_intact(const pm_file *file) {
    return is_unchanged(file, AT_FDCWD, file->path, AT_SYMLINK_NOFOLLOW);
}

void pm_file_close(pm_file *file) {
    if (file->fd >= 0) {
        close(file->fd);
    }
    file->fd = -1;
}

bool pm_file_reopen(pm_file *file) {
    if (pm_file_is_intact(file)) {
        file->fd = open(file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    }
    if (!is_unchanged(file, file->fd, "", AT_EMPTY_PATH)) {
        pm_file_close(file);
    }
    return file->fd >= 0;
}

void pm_file_read_text(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd >= 0 ? read(fd, text, size - 1) : 0;
    text[count > 0 ? count : 0] = '\0';
    if (fd >= 0) {
        close(fd);
    }
}
