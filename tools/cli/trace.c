// perfmap trace CLASS.METHOD... [-d SECONDS] (-p PID | -- COMMAND...)
#include "base/duration.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/terminal.h"
#include "cli/trace_report.h"
#include "cli/trace_session.h"
#include "trace/request.h"

#include <unistd.h>

typedef struct {
    char **pids, *duration, *slower_than; // as typed
    char **command;                       // borrowed; null without `--`
    uint64_t limit, threshold;            // nanoseconds
    pm_trace_report report;
} arguments;

static void arguments_clear(arguments *given) {
    g_strfreev(given->pids);
    g_free(given->duration);
    g_free(given->slower_than);
    g_strfreev(given->report.patterns);
    pm_profile_options_free(given->report.profile);
    g_hash_table_unref(given->report.said);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(arguments, arguments_clear)

static bool check(arguments *given, bool has_format, GError **error) {
    if (given->report.patterns == NULL) {
        return pm_fail_usage(error, "name the methods to trace, such as com.shop.Cart.total");
    }
    if ((given->pids != NULL) == (given->command != NULL) ||
        (given->command != NULL && given->command[0] == NULL)) {
        return pm_fail_usage(error, "give either -p PID or -- COMMAND");
    }
    if (has_format && pm_profile_options_output(given->report.profile) == NULL) {
        return pm_fail_usage(error, "--format is for the profile of the callers, which needs -o");
    }
    return pm_duration_parse("--slower-than", given->slower_than, PM_DURATION_CALL,
                             &given->threshold, error) &&
           pm_duration_parse("-d", given->duration, PM_DURATION_LENGTH, &given->limit, error) &&
           pm_profile_options_check(given->report.profile, "folded", error);
}

static bool parse(arguments *given, int argc, char **argv, GError **error) {
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &given->pids,
         "Trace these running JVMs (repeatable, or with commas)", "PID"},
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &given->duration,
         "End after this long (default: at Ctrl-C or the JVM's exit)", "SECONDS"},
        {"slower-than", 0, 0, G_OPTION_ARG_FILENAME, &given->slower_than,
         "Keep only calls that take at least this long, such as 5ms", "TIME"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given->report.patterns, NULL,
         NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "CLASS.METHOD... (-p PID | -- COMMAND...)",
        "Counts and times every call of the chosen methods; * stands for any text.\n"
        "With -o, also writes their callers as a profile.",
        entries);
    given->report.profile = pm_profile_options_new(context);
    given->command = pm_arguments_take_command(&argc, argv);
    bool has_format = false;
    for (int i = 1; i < argc; i++) {
        has_format |= g_str_has_prefix(argv[i], "--format");
    }
    return pm_arguments_parse(context, &argc, &argv, 0, 0, error) &&
           check(given, has_format, error);
}

static pm_trace_session *open_session(const arguments *given, GError **error) {
    pm_profile_options *profile = given->report.profile;
    bool wants_callers = pm_profile_options_output(profile) != NULL;
    g_autoptr(GBytes) request =
        pm_trace_request_new(given->report.patterns, given->threshold, wants_callers, error);
    if (request == NULL) {
        return NULL;
    }
    int listener = -1;
    pm_command *command = NULL;
    if (given->command != NULL) {
        g_autofree char *option = NULL;
        if ((listener = pm_agent_link_listen(PM_OPTION_TRACE_SOCKET, &option, error)) < 0) {
            return NULL;
        }
        if ((command = pm_command_new(given->command, option, error)) == NULL) {
            close(listener);
            return NULL;
        }
    }
    pm_trace_results *results =
        pm_trace_results_new(wants_callers ? pm_profile_options_resolve(profile) : NULL);
    return pm_trace_session_new(g_steal_pointer(&request), results, command, listener);
}

static bool attach_all(pm_trace_session *session, arguments *given, GError **error) {
    g_autoptr(GPtrArray) processes = pm_arguments_processes(given->pids, error);
    for (guint i = 0; processes != NULL && i < processes->len; i++) {
        pm_agent_link *link = pm_agent_link_attach(g_ptr_array_index(processes, i),
                                                   PM_OPTION_TRACE_SOCKET, session->request, error);
        if (link == NULL) {
            return false;
        }
        g_ptr_array_add(session->links, link);
    }
    if (processes == NULL) {
        return false;
    }
    pm_trace_session_await_ready(session);
    if (session->links->len == 0 || session->interrupted) {
        return true;
    }
    g_autoptr(pm_trace_results) so_far = pm_trace_results_new(NULL);
    for (guint i = 0; i < session->links->len; i++) {
        pm_trace_results_read(so_far, g_ptr_array_index(session->links, i), NULL);
    }
    return pm_trace_report_start(&given->report, so_far, error);
}

static void set_span(pm_profile *profile, const pm_resolve_options *options, int64_t start) {
    uint64_t elapsed = (uint64_t)(g_get_monotonic_time() - start) * 1000;
    uint64_t end = options->to != 0 ? MIN(options->to, elapsed) : elapsed;
    profile->start_time = g_get_real_time() * 1000 - (int64_t)elapsed + (int64_t)options->from;
    profile->duration = end - MIN(end, options->from);
}

static bool trace(pm_trace_session *session, arguments *given, GError **error) {
    bool started = session->command != NULL ? pm_command_start(session->command, error)
                                            : attach_all(session, given, error);
    if (started) {
        pm_trace_session_run(session, given->limit);
    }
    if (started && session->results->callers != NULL) {
        set_span(session->results->callers, session->results->options, session->start);
    }
    pm_trace_session_stop(session);
    if (started && session->served == 0) {
        return pm_fail(error, "%s",
                       session->command != NULL && !session->failed
                           ? "the command started no JVM that took the agent from JAVA_TOOL_OPTIONS"
                           : "no method was traced");
    }
    return started && pm_trace_report_end(&given->report, session->results, error);
}

int pm_command_trace(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_auto(arguments)
        given = {.report.said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_autoptr(pm_trace_session) session =
        parse(&given, argc, argv, &error) ? open_session(&given, &error) : NULL;
    if (session == NULL) {
        return pm_say_error(error);
    }
    int status = trace(session, &given, &error) ? session->failed : pm_say_error(error);
    int command_status = session->command != NULL ? pm_trace_session_await_command(session) : 0;
    return command_status != 0 ? command_status : status;
}
