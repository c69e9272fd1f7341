#include "cli/sampling.h"

#include "base/duration.h"
#include "base/error.h"
#include "cli/live_arguments.h"
#include "cli/terminal.h"

#include <stdio.h>

void pm_sampling_add_options(pm_sampling *sampling, GOptionContext *context) {
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionArg texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionArg flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, texts, &sampling->pids,
         "Profile these processes and their descendants (repeatable)", "PID[,PID...]"},
        {"all-processes", 'a', 0, flag, &sampling->all, "Profile every process of the host", NULL},
        {"cgroup", 0, 0, text, &sampling->cgroup,
         "Profile every process of this cgroup and of those below it", "DIR"},
        {"duration", 'd', 0, text, &sampling->duration, "Stop after this long (default: at Ctrl-C)",
         "SECONDS"},
        {"sample", 'e', 0, texts, &sampling->events,
         "cpu (default), wall, off-cpu, lock, alloc, live, native-memory, all, or an event of perf "
         "(repeatable)",
         "EVENT[,EVENT...]"},
        {"off-cpu", 0, 0, flag, &sampling->off_cpu, "The same as -e off-cpu", NULL},
        {"frequency", 'F', 0, text, &sampling->frequency,
         "Samples a second in each thread (default: 99)", "HZ"},
        {"count", 'c', 0, text, &sampling->count,
         "Sample every N bytes of memory, such as 512k, or else every Nth event", "N"},
        {"call-graph", 0, 0, text, &sampling->call_graph,
         "dwarf copies stacks (default); fp follows frame pointers", "MODE"},
        {"stack-size", 0, 0, text, &sampling->stack_size,
         "The most bytes of stack to copy for a sample (default: all that the sampler can)",
         "BYTES"},
        {"during", 0, 0, texts, &sampling->during,
         "Keep only samples taken inside calls of this method (repeatable)", "CLASS.METHOD"},
        {"slower-than", 0, 0, text, &sampling->slower_than,
         "With --during: only calls that take at least this long, such as 100ms", "TIME"},
        {"recompile", 0, 0, flag, &sampling->recompile,
         "Have the JVM compile hot code again where it lacks full inline tables", NULL},
        {"no-attach", 0, 0, flag, &sampling->no_attach, "Load the agent into no JVM", NULL},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
}

void pm_sampling_clear(pm_sampling *sampling) {
    char *texts[] = {sampling->frequency,  sampling->count,    sampling->stack_size,
                     sampling->call_graph, sampling->duration, sampling->cgroup,
                     sampling->slower_than};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_free(texts[i]);
    }
    g_strfreev(sampling->events);
    g_strfreev(sampling->pids);
    g_strfreev(sampling->during);
    g_clear_pointer(&sampling->processes, g_ptr_array_unref);
}

static unsigned count_targets(const pm_sampling *sampling) {
    return (sampling->pids != NULL) + (sampling->all != FALSE) + (sampling->cgroup != NULL);
}

bool pm_sampling_has_target(const pm_sampling *sampling) {
    return count_targets(sampling) > 0;
}

// A null `text` leaves `value` as it is.
static bool parse_number(const char *option, const char *text, unsigned *value, GError **error) {
    guint64 number = *value;
    if (text != NULL && !g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT, &number, NULL)) {
        return pm_fail_usage(error, "%s needs a whole number above 0, not '%s'", option, text);
    }
    *value = (unsigned)number;
    return true;
}

// The suffixes are those of the JVM's own options.
static bool parse_count(const char *text, uint64_t *count, GError **error) {
    static const char suffixes[] = "kmg";
    if (text == NULL) {
        return true;
    }
    g_autofree char *digits = g_strdup(text);
    size_t length = strlen(digits);
    const char *suffix = length > 0 ? strchr(suffixes, g_ascii_tolower(digits[length - 1])) : NULL;
    unsigned shift = 0;
    if (suffix != NULL) {
        shift = 10 * (unsigned)(suffix - suffixes + 1);
        digits[length - 1] = '\0';
    }
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(digits, 10, 1, G_MAXUINT >> shift, &number, NULL)) {
        return pm_fail_usage(error,
                             "-c needs a whole number from 1 to %u, such as 1000 or 512k, not '%s'",
                             G_MAXUINT, text);
    }
    *count = number << shift;
    return true;
}

static void add_event(pm_sampling *sampling, const char *name) {
    guint count = sampling->events != NULL ? g_strv_length(sampling->events) : 0;
    sampling->events = g_renew(char *, sampling->events, count + 2);
    sampling->events[count] = g_strdup(name);
    sampling->events[count + 1] = NULL;
}

static bool check_events(pm_sampling *sampling, const char *shown, pm_event_request *request,
                         GError **error) {
    if (sampling->off_cpu) {
        add_event(sampling, PM_EVENT_OFF_CPU);
    }
    // That is perf's name for the default event.
    if (sampling->events == NULL && g_strcmp0(shown, "cpu-clock") == 0) {
        add_event(sampling, shown);
    }
    const char *mode = sampling->call_graph;
    *request = (pm_event_request){.names = sampling->events,
                                  .frame_pointers = g_strcmp0(mode, "fp") == 0,
                                  .no_attach = sampling->no_attach};
    if (mode != NULL && !request->frame_pointers && strcmp(mode, "dwarf") != 0) {
        return pm_fail_usage(error, "--call-graph is dwarf or fp, not '%s'", mode);
    }
    if (request->frame_pointers && sampling->stack_size != NULL) {
        return pm_fail_usage(error, "--stack-size needs --call-graph dwarf");
    }
    return parse_number("-F", sampling->frequency, &request->frequency, error) &&
           parse_number("--stack-size", sampling->stack_size, &request->stack_size, error) &&
           parse_count(sampling->count, &request->count, error);
}

static bool check_agent_options(const pm_sampling *sampling, pm_live_settings *settings,
                                GError **error) {
    if (sampling->no_attach && (sampling->during != NULL || sampling->recompile)) {
        return pm_fail_usage(error, "%s needs the agent, which --no-attach rules out",
                             sampling->recompile ? "--recompile" : "--during");
    }
    if (sampling->slower_than != NULL && sampling->during == NULL) {
        return pm_fail_usage(error, "--slower-than needs --during CLASS.METHOD");
    }
    settings->during = sampling->during;
    settings->recompile = sampling->recompile;
    return pm_duration_parse("--slower-than", sampling->slower_than, PM_DURATION_CALL,
                             &settings->slower_than, error);
}

static bool check_target(pm_sampling *sampling, pm_live_settings *settings, GError **error) {
    char *const *command = settings->command;
    if (count_targets(sampling) + (command != NULL) > 1 || (command != NULL && *command == NULL)) {
        return pm_fail_usage(error, "give either -p PID, -a, --cgroup DIR, or a command after --");
    }
    settings->cgroup = sampling->cgroup;
    if (sampling->pids == NULL) {
        return true;
    }
    settings->processes = sampling->processes = pm_arguments_processes(sampling->pids, error);
    return settings->processes != NULL;
}

bool pm_sampling_check(pm_sampling *sampling, pm_profile_options *profile,
                       pm_live_settings *settings, GError **error) {
    settings->resolve = *pm_profile_options_resolve(profile);
    if (settings->resolve.jit_dir != NULL || settings->resolve.symfs != NULL) {
        return pm_fail_usage(error, "--jit-dir and --symfs are for 'perfmap resolve'; a live "
                                    "recording uses its processes' own files");
    }
    return check_events(sampling, settings->resolve.event, &settings->events, error) &&
           check_agent_options(sampling, settings, error) &&
           pm_duration_parse("-d", sampling->duration, PM_DURATION_LENGTH, &settings->duration,
                             error) &&
           check_target(sampling, settings, error);
}

void pm_sampling_say(G_GNUC_UNUSED void *context, const char *text) {
    pm_say("%s", text);
}

int pm_sampling_run(pm_live *live) {
    g_autoptr(GError) error = NULL;
    bool succeeded = pm_live_run(live, &error);
    pm_status_clear();
    if (pm_live_calls(live) != NULL) {
        (void)fputs(pm_live_calls(live), stderr);
    }
    return succeeded ? 0 : pm_say_error(error);
}

int pm_sampling_end(pm_live *live, int status) {
    int own = pm_live_await_command(live);
    g_autoptr(GError) error = NULL;
    if (!pm_live_end(live, &error)) {
        status = pm_say_error(error);
    }
    return own != 0 ? own : status;
}
