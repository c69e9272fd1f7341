#include "cli/live_sampling.h"

#include "base/error.h"
#include "cli/live_arguments.h"

#ifdef __x86_64__
#define WALKS_STACK_COPIES true
#else
#define WALKS_STACK_COPIES false
#endif
enum { SMALLEST_STACK = 512, STACK_UNIT = 8 };

void pm_sampling_add_options(pm_sampling *sampling, GOptionContext *context) {
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionArg texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, texts, &sampling->pids, "Profile these running JVMs (repeatable)",
         "PID[,PID...]"},
        {"duration", 'd', 0, text, &sampling->duration, "Stop after this long (default: at Ctrl-C)",
         "SECONDS"},
        {"frequency", 'F', 0, text, &sampling->frequency,
         "Samples a second in each running thread (default: 99)", "HZ"},
        {"count", 'c', 0, text, &sampling->period,
         "Sample every Nth event instead (default for tracepoints and probes: 1)", "N"},
        {"sample", 'e', 0, texts, &sampling->events,
         "Sample this perf event instead of CPU time (repeatable)", "EVENT"},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &sampling->off_cpu,
         "Show where threads wait, in nanoseconds", NULL},
        {"call-graph", 0, 0, text, &sampling->call_graph,
         "dwarf copies stacks (default on x86-64); fp follows frame pointers", "MODE"},
        {"stack-size", 0, 0, text, &sampling->stack_size,
         "Bytes of stack to copy for each sample (default and most: 65528)", "BYTES"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
}

void pm_sampling_clear(pm_sampling *sampling) {
    g_free(sampling->frequency);
    g_free(sampling->period);
    g_free(sampling->stack_size);
    g_free(sampling->call_graph);
    g_free(sampling->duration);
    g_strfreev(sampling->events);
    g_strfreev(sampling->pids);
}

static bool parse_number(const char *option, const char *text, unsigned least, unsigned most,
                         unsigned *value, GError **error) {
    guint64 number = *value;
    if (text != NULL && !g_ascii_string_to_unsigned(text, 10, least, most, &number, NULL)) {
        return pm_fail_usage(error, "%s needs a whole number from %u to %u, not '%s'", option,
                             least, most, text);
    }
    *value = (unsigned)number;
    return true;
}

// A tracepoint or probe is SYSTEM:NAME. Other events have only modifiers after a colon.
static bool are_tracepoints(char *const *events) {
    for (char *const *event = events; event != NULL && *event != NULL; event++) {
        if (!g_regex_match_simple("^[\\w*?-]+:(?![ukhIGHpPSDWeb]+($|,))", *event, G_REGEX_RAW, 0)) {
            return false;
        }
    }
    return events != NULL;
}

static bool check_rate(pm_sampling *sampling, GError **error) {
    pm_perf_settings *perf = &sampling->perf;
    bool chosen = sampling->frequency != NULL || sampling->period != NULL;
    if (sampling->off_cpu && (chosen || sampling->events != NULL)) {
        return pm_fail_usage(error, "--off-cpu samples every context switch, so it takes no -e, "
                                    "-F or -c");
    }
    if (sampling->frequency != NULL && sampling->period != NULL) {
        return pm_fail_usage(error, "give either -F or -c");
    }
    if (!chosen && (sampling->off_cpu || are_tracepoints(sampling->events))) {
        perf->period = 1;
    } else if (!chosen) {
        perf->frequency = PM_PERF_FREQUENCY;
    }
    unsigned fastest = (unsigned)pm_system_setting("perf_event_max_sample_rate", G_MAXINT);
    return parse_number("-F", sampling->frequency, 1, fastest, &perf->frequency, error) &&
           parse_number("-c", sampling->period, 1, G_MAXUINT, &perf->period, error);
}

static bool check_stacks(pm_sampling *sampling, GError **error) {
    const char *mode = sampling->call_graph;
    if (mode != NULL && strcmp(mode, "fp") != 0 && strcmp(mode, "dwarf") != 0) {
        return pm_fail_usage(error, "--call-graph is dwarf or fp, not '%s'", mode);
    }
    bool copies = mode != NULL ? strcmp(mode, "dwarf") == 0 : WALKS_STACK_COPIES;
    if (!copies) {
        return sampling->stack_size == NULL ||
               pm_fail_usage(error, "--stack-size needs --call-graph dwarf");
    }
    unsigned size = PM_PERF_MAX_STACK;
    if (!parse_number("--stack-size", sampling->stack_size, SMALLEST_STACK, 1U << 16, &size,
                      error)) {
        return false;
    }
    sampling->perf.stack_size = MIN(size, PM_PERF_MAX_STACK) / STACK_UNIT * STACK_UNIT;
    return WALKS_STACK_COPIES ||
           pm_fail_usage(error, "stack copies work on x86-64 alone; use --call-graph fp");
}

bool pm_sampling_check(pm_sampling *sampling, GError **error) {
    sampling->perf.events = sampling->events;
    sampling->perf.off_cpu = sampling->off_cpu;
    return check_rate(sampling, error) && check_stacks(sampling, error) &&
           pm_arguments_seconds("-d", sampling->duration, &sampling->nanoseconds, error);
}
