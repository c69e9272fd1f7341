#include "sampler/perf_command.h"

#include "base/error.h"
#include "base/lines.h"
#include "import/perfdata/format.h"
#include "sampler/event_syntax.h"
#include "sampler/plan.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// perf is given this period, so any other is the name's own.
#define UNSET_PERIOD 1000000007
enum { MAX_OUTPUT = 64 << 20, MAX_MESSAGE = 1000 };

static struct perf_event_attr what_is_counted(const struct perf_event_attr *whole) {
    bool has_rate = whole->freq || whole->sample_period != UNSET_PERIOD;
    return (struct perf_event_attr){.type = whole->type,
                                    .config = whole->config,
                                    .config1 = whole->config1,
                                    .config2 = whole->config2,
                                    .bp_type = whole->bp_type,
                                    .freq = whole->freq,
                                    .sample_period = has_rate ? whole->sample_period : 0,
                                    .pinned = whole->pinned,
                                    .precise_ip = whole->precise_ip,
                                    .exclude_user = whole->exclude_user,
                                    .exclude_kernel = whole->exclude_kernel,
                                    .exclude_hv = whole->exclude_hv,
                                    .exclude_idle = whole->exclude_idle,
                                    .exclude_host = whole->exclude_host,
                                    .exclude_guest = whole->exclude_guest};
}

GArray *pm_perf_command_parse(const uint8_t *bytes, size_t size) {
    GArray *attrs = g_array_new(FALSE, FALSE, sizeof(struct perf_event_attr));
    pm_cursor records = pm_cursor_of(bytes, size);
    pm_cursor_take(&records, PM_PIPE_HEADER_SIZE);
    // The attributes come first, each with its own size in its second half-word.
    for (pm_raw raw = pm_raw_take(&records); !records.failed && raw.type == PM_PERF_ATTR;
         raw = pm_raw_take(&records)) {
        pm_cursor start = raw.body;
        uint64_t attr_size = pm_cursor_u64(&start) >> 32;
        const uint8_t *fields = pm_cursor_take(&raw.body, attr_size);
        if (fields == NULL || attr_size < PERF_ATTR_SIZE_VER0) {
            break;
        }
        struct perf_event_attr whole = {0};
        memcpy(&whole, fields, MIN(attr_size, sizeof whole));
        if (whole.type != PERF_TYPE_SOFTWARE || whole.config != PERF_COUNT_SW_DUMMY) {
            struct perf_event_attr attr = what_is_counted(&whole);
            g_array_append_val(attrs, attr);
        }
    }
    return attrs;
}

// What perf said, on one line and without its usage text.
static void fail_with_messages(const char *name, int messages, GError **error) {
    char text[MAX_MESSAGE + 1] = "";
    if (pread(messages, text, MAX_MESSAGE, 0) <= 0) {
        g_strlcpy(text, "it gave no reason", sizeof text);
    }
    g_autoptr(GRegex) clutter = g_regex_new("(\\s|\\\\___)+(Usage: .*)?", G_REGEX_DOTALL, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *line = g_regex_replace_literal(clutter, valid, -1, 0, " ", 0, NULL);
    pm_fail(error, "unknown event '%s'; perf says: %s", name, g_strstrip(line));
}

static bool run_perf(const char *program, const char *name, int output, int messages,
                     GError **error) {
    g_autofree char *event = g_strconcat("--event=", name, NULL);
    const char *count = "--count=" G_STRINGIFY(UNSET_PERIOD);
    const char *arguments[] = {
        program, "record", "--output=-", "--no-buildid-cache", "--no-bpf-event", count,
        event,   "true",   NULL};
    // The user's ~/.perfconfig must not change the answer.
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PERF_CONFIG", "/dev/null", TRUE);
    GPid pid = 0;
    if (!g_spawn_async_with_fds(NULL, (char **)arguments, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                NULL, NULL, &pid, -1, output, messages, error)) {
        return false;
    }
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return true;
}

static GArray *ask(const char *program, const char *name, int output, int messages,
                   GError **error) {
    g_autoptr(GString) recording = g_string_new(NULL);
    if (!run_perf(program, name, output, messages, error) ||
        !pm_read_rest(output, 0, recording, MAX_OUTPUT, "perf's output", error)) {
        return NULL;
    }
    g_autoptr(GArray) attrs =
        pm_perf_command_parse((const uint8_t *)recording->str, recording->len);
    if (attrs->len == 0) {
        fail_with_messages(name, messages, error);
        return NULL;
    }
    // perf takes a clock in the place of missing cycles, and does not say so.
    if (pm_attr_is_clock(&g_array_index(attrs, struct perf_event_attr, 0)) &&
        strstr(name, "cycles") != NULL) {
        pm_event_syntax_fail_missing(name, error);
        return NULL;
    }
    return g_steal_pointer(&attrs);
}

GArray *pm_perf_command_ask(const char *name, GError **error) {
    g_autofree char *program = g_find_program_in_path("perf");
    if (program == NULL) {
        pm_fail(error,
                "unknown event '%s'; if it is one of perf's, install perf to translate it: 'apt "
                "install linux-perf' (Debian), 'apt install linux-tools-$(uname -r)' (Ubuntu) or "
                "'dnf install perf'",
                name);
        return NULL;
    }
    int output = memfd_create("perf.data", MFD_CLOEXEC);
    int messages = memfd_create("perf-messages", MFD_CLOEXEC);
    GArray *attrs = NULL;
    if (output < 0 || messages < 0) {
        pm_fail_errno(error, "cannot run perf");
    } else {
        attrs = ask(program, name, output, messages, error);
    }
    close(output);
    close(messages);
    return attrs;
}
