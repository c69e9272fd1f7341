#include "cli/terminal.h"

#include "base/error.h"
#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

static bool status_shown;

// Lines are kept, so that a message can put its remedy on a line of its own.
static char *format_printable(const char *format, va_list args) {
    g_autofree char *text = g_strdup_vprintf(format, args);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_autofree char *raw = *line;
        *line = pm_text_printable(raw);
    }
    return g_strjoinv("\n", lines);
}

void pm_say(const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = format_printable(format, args);
    va_end(args);
    pm_status_clear();
    (void)fprintf(stderr, "perfmap: %s\n", text);
}

int pm_say_error(const GError *error) {
    pm_say("%s", error->message);
    bool usage =
        error->domain == G_OPTION_ERROR || g_error_matches(error, PM_ERROR, PM_ERROR_USAGE);
    return usage ? 2 : 1;
}

void pm_status(const char *format, ...) {
    if (!isatty(STDERR_FILENO)) {
        return;
    }
    va_list args;
    va_start(args, format);
    g_autofree char *text = format_printable(format, args);
    va_end(args);
    (void)fprintf(stderr, "\rperfmap: %s\033[K", text);
    status_shown = true;
}

void pm_status_clear(void) {
    if (status_shown) {
        (void)fputs("\r\033[K", stderr);
        status_shown = false;
    }
}

void pm_status_reading(double share) {
    static gint64 due;
    gint64 now = g_get_monotonic_time();
    if (due != 0 && now >= due) {
        pm_status("reading, %.0f%%", share * 100);
    }
    if (now >= due) {
        due = now + G_USEC_PER_SEC / 4;
    }
}
