#include "base/file.h"

#include "base/error.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int pm_file_locate(int root, const char *path, int flags) {
    flags |= O_PATH | O_CLOEXEC;
    if (root == AT_FDCWD) {
        return open(path, flags);
    }
    struct open_how how = {.flags = (uint64_t)flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof how);
}

int pm_file_open(int root, const char *path, pm_open_mode mode, GError **error) {
    int place = pm_file_locate(root, path, mode == PM_OPEN_NOFOLLOW ? O_NOFOLLOW : 0);
    if (place < 0) {
        pm_fail_errno(error, "%s", path);
        return -1;
    }
    int fd = -1;
    struct stat status;
    if (fstat(place, &status) != 0) {
        pm_fail_errno(error, "%s", path);
    } else if (!S_ISREG(status.st_mode)) {
        pm_fail(error, "%s: %s", path,
                S_ISLNK(status.st_mode) ? "is a symbolic link" : "is not a regular file");
    } else {
        g_autofree char *same = g_strdup_printf("/proc/self/fd/%d", place);
        fd = open(same, O_RDONLY | O_CLOEXEC);
        if (fd < 0) {
            pm_fail_errno(error, "%s", path);
        }
    }
    close(place);
    return fd;
}

int pm_file_share(int fd, const char *name, GError **error) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        pm_fail_errno(error, "cannot read %s", name);
    }
    return copy;
}

void pm_file_allow_many(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
