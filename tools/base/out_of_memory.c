#include "base/out_of_memory.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum { PROBE_SIZE = 4 << 20 };

static void (*report_exhaustion)(void);

static void on_glib_error(const char *domain, GLogLevelFlags level, const char *message,
                          void *data) {
    if (strstr(message, "allocat") != NULL || strstr(message, "would overflow") != NULL ||
        strstr(message, "creating thread") != NULL) {
        report_exhaustion();
    }
    g_log_default_handler(domain, level, message, data);
}

// When a small block is refused, GLib has no memory for its message either, and aborts at once.
static void on_abort(int number) {
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): mmap is a plain system call
    if (mmap(NULL, PROBE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
        MAP_FAILED) {
        report_exhaustion();
    }
    (void)raise(number);
}

void pm_out_of_memory_catch(void (*report)(void)) {
    report_exhaustion = report;
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
                      on_glib_error, NULL);
    struct sigaction action = {.sa_handler = on_abort, .sa_flags = SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
}
