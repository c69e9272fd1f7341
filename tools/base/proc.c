#include "base/proc.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STAT_START_TIME = 22 };

static bool number_at(const char *text, const char *separator, int column, unsigned base,
                      uint64_t *value) {
    g_autofree char *line = g_strstrip(g_strndup(text, strcspn(text, "\n")));
    g_auto(GStrv) words = g_strsplit(line, separator, -1);
    int count = (int)g_strv_length(words);
    column = column < 0 ? count - 1 : column;
    return column >= 0 && column < count &&
           g_ascii_string_to_unsigned(words[column], base, 0, UINT64_MAX, value, NULL);
}

bool pm_proc_status_field(const char *status, const char *field, int column, unsigned base,
                          uint64_t *value) {
    g_autofree char *label = g_strdup_printf("\n%s:", field);
    g_autofree char *text = g_strconcat("\n", status, NULL);
    const char *found = strstr(text, label);
    return found != NULL && number_at(found + strlen(label), "\t", column, base, value);
}

bool pm_proc_stat_field(const char *stat, unsigned number, uint64_t *value) {
    // Field 2 is the name in parentheses, and may hold anything.
    const char *name_end = strrchr(stat, ')');
    return name_end != NULL && number_at(name_end + 1, " ", (int)number - 3, 10, value);
}

static char *read_proc_file(uint32_t pid, const char *name) {
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

bool pm_proc_read(uint32_t pid, pm_proc *process) {
    g_autofree char *status = read_proc_file(pid, "status");
    g_autofree char *stat = read_proc_file(pid, "stat");
    uint64_t uid = 0;
    uint64_t ticks = 0;
    if (status == NULL || stat == NULL || !pm_proc_status_field(status, "Uid", 1, 10, &uid) ||
        !pm_proc_stat_field(stat, STAT_START_TIME, &ticks)) {
        return false;
    }
    uint64_t inner_pid = pid;
    pm_proc_status_field(status, "NSpid", -1, 10, &inner_pid);

    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    int64_t booted =
        g_get_real_time() * 1000 - (int64_t)uptime.tv_sec * 1000000000 - uptime.tv_nsec;
    *process = (pm_proc){.inner_pid = (uint32_t)inner_pid,
                         .uid = (uint32_t)uid,
                         .started = booted + (int64_t)ticks * (1000000000 / sysconf(_SC_CLK_TCK))};
    return true;
}
