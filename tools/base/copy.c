#include "base/copy.h"

#include <sys/sendfile.h>

bool pm_copy_content(int from, int to) {
    off_t offset = 0;
    ssize_t count = 0;
    do {
        count = sendfile(to, from, &offset, G_MAXINT32);
    } while (count > 0);
    return count == 0;
}
