#include "base/error.h"

#include <errno.h>

GQuark pm_error_quark(void) {
    return g_quark_from_static_string("perfmap");
}

bool pm_fail(GError **error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(PM_ERROR, PM_ERROR_FAILED, format, args));
    va_end(args);
    return false;
}

bool pm_fail_usage(GError **error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(PM_ERROR, PM_ERROR_USAGE, format, args));
    va_end(args);
    return false;
}

bool pm_fail_errno(GError **error, const char *format, ...) {
    int cause = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    g_set_error(error, G_FILE_ERROR, (int)g_file_error_from_errno(cause), "%s: %s", what,
                g_strerror(cause));
    return false;
}
