#include "base/lines.h"

#include "base/error.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_SIZE = 256 * 1024 };

static bool fail_too_large(const char *name, size_t limit, GError **error) {
    return pm_fail(error, "%s is larger than the limit of %zu MiB", name, limit >> 20);
}

bool pm_read_rest(int fd, int64_t offset, GString *text, size_t limit, const char *name,
                  GError **error) {
    struct stat status;
    size_t wanted = CHUNK_SIZE;
    if (fstat(fd, &status) == 0 && status.st_size > MAX(offset, 0)) {
        size_t expected = (size_t)(status.st_size - MAX(offset, 0));
        if (text->len + expected > limit) {
            return fail_too_large(name, limit, error);
        }
        wanted += expected;
    }
    for (size_t start = text->len; text->len <= limit;) {
        size_t used = text->len;
        char *room = g_string_set_size(text, used + wanted)->str + used;
        ssize_t size = offset < 0 ? read(fd, room, wanted)
                                  : pread(fd, room, wanted, offset + (int64_t)(used - start));
        g_string_truncate(text, used + (size_t)MAX(size, 0));
        if (size == 0 || (size < 0 && errno != EINTR)) {
            return size == 0 || pm_fail_errno(error, "%s", name);
        }
        wanted = CHUNK_SIZE;
    }
    return fail_too_large(name, limit, error);
}
