#include "log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 1024 };

static atomic_bool write_failure_shown;

void pm_log(const char *format, ...) {
    char message[MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    dprintf(STDERR_FILENO, "perfmap: %s\n", message);
}

void pm_log_write_failure(const char *path) {
    // Not strerror_r, which returns a pointer in glibc and a number in musl.
    if (!atomic_exchange(&write_failure_shown, true)) {
        pm_log("cannot write %s: %s. The JVM runs on, but profiles will lack Java names", path,
               strerror(errno));
    }
}

void pm_log_reset(void) {
    write_failure_shown = false;
}
