// The error domain of every library under tools/. Messages name the file, and the offset or line
// where there is one. Only cli/ prints them.
#pragma once

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

#define PM_ERROR (pm_error_quark())

typedef enum {
    PM_ERROR_FAILED, // exit status 1
    PM_ERROR_USAGE,  // exit status 2
} pm_error_code;

GQuark pm_error_quark(void);

// Each of these sets `error` and returns false, so that a caller can `return pm_fail(...)`.
bool pm_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool pm_fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Appends ": " and the text of errno. The error is a G_FILE_ERROR, so callers can tell causes
// apart.
bool pm_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

G_END_DECLS
