// perfmap trace CLASS.METHOD... [-d SECONDS] (-p PID | -- COMMAND...)
#include "base/duration.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/profile_options.h"
#include "cli/terminal.h"
#include "host/signals.h"
#include "jvm/command.h"
#include "output/sink.h"
#include "trace/findings.h"

enum { TICK_MILLISECONDS = 1000 };

typedef struct {
    char **patterns;
    char **pids, *duration, *slower_than; // as typed
    gboolean force;
    char **command;            // borrowed; null without `--`
    uint64_t limit, threshold; // nanoseconds
    pm_profile_options *profile;
} arguments;

static void arguments_clear(arguments *given) {
    g_strfreev(given->patterns);
    g_strfreev(given->pids);
    g_free(given->duration);
    g_free(given->slower_than);
    pm_profile_options_free(given->profile);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(arguments, arguments_clear)

typedef struct {
    pm_tracer *tracer;
    pm_command *command; // or null
    int signals;
    bool interrupted;
    int64_t start, end; // as g_get_monotonic_time counts
} session;

static void session_clear(session *self) {
    pm_tracer_free(self->tracer);
    pm_command_free(self->command);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(session, session_clear)

static bool check(arguments *given, bool has_format, GError **error) {
    if (given->patterns == NULL) {
        return pm_fail_usage(error, "name the methods to trace, such as com.shop.Cart.total");
    }
    if ((given->pids != NULL) == (given->command != NULL) ||
        (given->command != NULL && given->command[0] == NULL)) {
        return pm_fail_usage(error, "give either -p PID or -- COMMAND");
    }
    if (has_format && pm_profile_options_output(given->profile) == NULL) {
        return pm_fail_usage(error, "--format is for the profile of the callers, which needs -o");
    }
    return pm_duration_parse("--slower-than", given->slower_than, PM_DURATION_CALL,
                             &given->threshold, error) &&
           pm_duration_parse("-d", given->duration, PM_DURATION_LENGTH, &given->limit, error) &&
           pm_profile_options_check(given->profile, "folded", error);
}

static bool parse(arguments *given, int argc, char **argv, GError **error) {
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &given->pids,
         "Trace these running JVMs (repeatable, or with commas)", "PID"},
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &given->duration,
         "End after this long (default: at Ctrl-C or the JVM's exit)", "SECONDS"},
        {"slower-than", 0, 0, G_OPTION_ARG_FILENAME, &given->slower_than,
         "Keep only calls that take at least this long, such as 5ms", "TIME"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &given->force,
         "Change classes even where that slows the JVM or uses its memory for good", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given->patterns, NULL, NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "CLASS.METHOD... (-p PID | -- COMMAND...)",
        "Counts and times every call of the chosen methods; * stands for any text.\n"
        "With -o, also writes their callers as a profile.",
        entries);
    given->profile = pm_profile_options_new(context);
    given->command = pm_arguments_take_command(&argc, argv);
    bool has_format = false;
    for (int i = 1; i < argc; i++) {
        has_format |= g_str_has_prefix(argv[i], "--format");
    }
    return pm_arguments_parse(context, &argc, &argv, 0, error) && check(given, has_format, error);
}

static bool open_session(session *self, const arguments *given, GError **error) {
    pm_trace_settings settings = {
        .patterns = given->patterns,
        .threshold = given->threshold,
        .flags = (pm_profile_options_output(given->profile) != NULL ? PM_TRACE_CALLERS : 0) |
                 (given->force ? PM_TRACE_FORCE : 0),
        .signatures =
            (pm_profile_options_resolve(given->profile)->detail & PM_DETAIL_SIGNATURES) != 0,
    };
    self->tracer = pm_tracer_new(&settings, error);
    if (self->tracer == NULL) {
        return false;
    }
    if (given->command != NULL) {
        g_autofree char *option = pm_tracer_listen(self->tracer, error);
        self->command = option != NULL ? pm_command_new(given->command, option, error) : NULL;
        if (self->command == NULL) {
            return false;
        }
    }
    self->signals = pm_signals_catch();
    return true;
}

static void say_notes(pm_tracer *tracer) {
    g_auto(GStrv) notes = pm_tracer_take_notes(tracer);
    for (char **note = notes; *note != NULL; note++) {
        pm_say("%s", *note);
    }
}

// Handles what happens next, before `deadline` and within a tick.
static void serve(session *self, int64_t deadline) {
    int64_t left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND + 1;
    pm_tracer_serve(self->tracer, self->signals, (int)CLAMP(left, 0, TICK_MILLISECONDS));
    self->interrupted |= pm_signals_take(self->signals, self->command);
    say_notes(self->tracer);
}

static bool attach_all(session *self, const arguments *given, GError **error) {
    pm_tracer *tracer = self->tracer;
    g_autoptr(GPtrArray) processes = pm_arguments_processes(given->pids, error);
    if (processes == NULL) {
        return false;
    }
    for (guint i = 0; i < processes->len; i++) {
        pm_agent_link *link = pm_tracer_connect(tracer, g_ptr_array_index(processes, i), error);
        if (link == NULL) {
            return false;
        }
        g_ptr_array_add(tracer->links, link);
    }
    const pm_agent_link *unready = NULL;
    while ((unready = pm_tracer_find_unready(tracer)) != NULL && !self->interrupted) {
        pm_status("JVM %d is rewriting classes", unready->pid);
        serve(self, G_MAXINT64);
    }
    if (tracer->links->len == 0 || self->interrupted) {
        return true;
    }
    bool has_methods = pm_findings_check_start(tracer, (pm_agent_link **)tracer->links->pdata,
                                               tracer->links->len, error);
    say_notes(tracer);
    return has_methods;
}

static bool has_targets(const session *self) {
    return self->command != NULL ? !pm_command_has_ended(self->command)
                                 : self->tracer->links->len > 0;
}

static void run(session *self, uint64_t nanoseconds) {
    self->start = self->end = g_get_monotonic_time();
    int64_t deadline = nanoseconds > 0 ? self->start + (int64_t)(nanoseconds / 1000) : G_MAXINT64;
    while (self->end < deadline && !self->interrupted && has_targets(self)) {
        // A command writes to the terminal itself.
        if (self->command == NULL) {
            pm_status("tracing for %d s; Ctrl-C ends it",
                      (int)((self->end - self->start) / G_USEC_PER_SEC));
        }
        serve(self, deadline);
        self->end = g_get_monotonic_time();
    }
}

// Has the JVMs restore their classes, and takes their results.
static void stop(session *self) {
    pm_tracer_stop(self->tracer);
    self->interrupted = false;
    int64_t deadline = g_get_monotonic_time() + PM_TRACER_RESTORE_SECONDS * G_TIME_SPAN_SECOND;
    while (self->tracer->links->len > 0 && !self->interrupted &&
           g_get_monotonic_time() < deadline) {
        serve(self, deadline);
    }
    pm_tracer_abandon(self->tracer);
    pm_status_clear();
    say_notes(self->tracer);
}

static bool print_table(pm_tracer *tracer, GError **error) {
    g_autofree char *table = pm_findings_summarise(tracer);
    g_autoptr(pm_sink) sink = pm_sink_open(NULL, error);
    if (sink == NULL) {
        return false;
    }
    pm_sink_write(sink, table, strlen(table));
    bool printed = pm_sink_commit(sink, error);
    say_notes(tracer);
    return printed;
}

static bool write_callers(const session *self, const arguments *given, GError **error) {
    pm_traced_calls *calls = self->tracer->results->calls;
    pm_traced_calls_set_span(calls, (uint64_t)self->start * 1000, (uint64_t)self->end * 1000);
    pm_record_source *source = pm_traced_calls_source(calls);
    g_autofree char *patterns = g_strjoinv(" ", given->patterns);
    source->recording->command = g_strconcat("perfmap trace ", patterns, NULL);
    g_autoptr(pm_profile) profile =
        pm_resolve_source(source, pm_profile_options_resolve(given->profile), error);
    if (profile == NULL) {
        return false;
    }
    if (given->slower_than != NULL) {
        pm_profile_describe(profile, PM_TOPIC_FILTER, "--slower-than %s", given->slower_than);
    }
    return pm_profile_options_write(given->profile, profile,
                                    pm_profile_options_output(given->profile), error);
}

static bool report(const session *self, const arguments *given, GError **error) {
    pm_tracer *tracer = self->tracer;
    if (self->command != NULL && tracer->served == 0 && !tracer->failed) {
        return pm_fail(error,
                       "the command started no JVM that took the agent from JAVA_TOOL_OPTIONS");
    }
    bool has_methods = pm_findings_check_end(tracer, error);
    say_notes(tracer);
    if (!has_methods) {
        return false;
    }
    // The profile is written even when the table cannot be.
    bool printed = print_table(tracer, error);
    bool written =
        tracer->results->calls == NULL || write_callers(self, given, printed ? error : NULL);
    return printed && written;
}

static bool trace(session *self, const arguments *given, GError **error) {
    bool started = self->command != NULL ? pm_command_start(self->command, error)
                                         : attach_all(self, given, error);
    if (started) {
        run(self, given->limit);
    }
    stop(self);
    return started && report(self, given, error);
}

// Passes signals on meanwhile.
static int await_command(session *self) {
    while (has_targets(self)) {
        serve(self, G_MAXINT64);
    }
    return pm_command_wait(self->command);
}

int pm_command_trace(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_auto(arguments) given = {0};
    g_auto(session) self = {0};
    if (!parse(&given, argc, argv, &error) || !open_session(&self, &given, &error)) {
        return pm_say_error(error);
    }
    int status = trace(&self, &given, &error) ? self.tracer->failed : pm_say_error(error);
    int command_status = self.command != NULL ? await_command(&self) : 0;
    return command_status != 0 ? command_status : status;
}
