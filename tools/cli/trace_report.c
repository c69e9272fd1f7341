#include "cli/trace_report.h"

#include "base/error.h"
#include "cli/terminal.h"
#include "output/sink.h"
#include "trace/table.h"

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

// Takes the sentence.
static void say_once(pm_trace_report *report, char *sentence) {
    if (g_hash_table_add(report->said, sentence)) {
        pm_say("%s", sentence);
    }
}

// Returns the number of methods that are traced.
static unsigned say_refusals(pm_trace_report *report, const pm_trace_results *results) {
    unsigned watched = 0;
    for (guint i = 0; i < results->methods->len; i++) {
        const pm_traced_method *method = g_ptr_array_index(results->methods, i);
        watched += pm_traced_method_is_watched(method);
        if (method->refusal != NULL) {
            say_once(report, g_strdup_printf("cannot trace %s%s: %s",
                                             method->calls > 0 ? "some copies of " : "",
                                             method->signature, method->refusal));
        }
    }
    return watched;
}

static char *describe_miss(const char *pattern, unsigned matches, bool is_final) {
    size_t class_size = 0;
    pm_trace_pattern_split(pattern, &class_size);
    bool is_open = !is_final && memchr(pattern, '*', class_size) != NULL;
    if ((matches & PM_MATCHED_CLASS) != 0) {
        return g_strdup_printf("'%s' matches no method%s: %s", pattern, is_open ? " yet" : "",
                               memchr(pattern, '*', class_size) != NULL
                                   ? "no class that it matches declares one of that name"
                                   : "the class does not declare one of that name. An inherited "
                                     "method is traced in the class that declares it");
    }
    g_autofree char *advice =
        strcspn(pattern, "./*") >= class_size
            ? g_strdup_printf(". Give the class with its package, or as '*.%s'", pattern)
            : g_strdup("");
    return g_strdup_printf("'%s' matches no %s%s", pattern,
                           is_final ? "class that was loaded" : "loaded class yet", advice);
}

// Returns whether a class that is loaded later could still bring a match.
static bool say_misses(pm_trace_report *report, const pm_trace_results *results, bool is_final) {
    bool may_match = false;
    for (size_t i = 0; report->patterns[i] != NULL; i++) {
        const char *pattern = report->patterns[i];
        size_t class_size = 0;
        const char *method = pm_trace_pattern_split(pattern, &class_size);
        may_match |= results->matches[i] == 0 || memchr(pattern, '*', class_size) != NULL ||
                     strcmp(method, "*") == 0;
        if ((results->matches[i] & PM_MATCHED_METHOD) == 0) {
            say_once(report, describe_miss(pattern, results->matches[i], is_final));
        }
    }
    return may_match;
}

bool pm_trace_report_start(pm_trace_report *report, const pm_trace_results *results,
                           GError **error) {
    unsigned watched = say_refusals(report, results);
    if (!say_misses(report, results, false) && watched == 0) {
        return pm_fail(error, "there is no method to trace");
    }
    pm_say("tracing %u method%s, and those of matching classes that are loaded later", watched,
           plural(watched));
    return true;
}

static void say_unfinished(const pm_traced_method *method) {
    pm_say("%s: %" G_GUINT64_FORMAT " more call%s had not ended%s", method->signature,
           method->unfinished, plural(method->unfinished),
           g_str_has_suffix(method->name, ".<init>")
               ? ", or ended with an exception from super() or this()"
               : "");
}

// A busy thread is always inside some calls, so only a few are named.
static void say_left_out(const pm_trace_results *results, unsigned idle) {
    enum { MAX_NAMED = 5 };
    uint64_t quick = 0;
    unsigned unfinished = 0;
    for (guint i = 0; i < results->methods->len; i++) {
        const pm_traced_method *method = g_ptr_array_index(results->methods, i);
        quick += method->quick;
        if (method->unfinished > 0 && ++unfinished <= MAX_NAMED) {
            say_unfinished(method);
        }
    }
    if (unfinished > MAX_NAMED) {
        pm_say("so had calls of %u other method%s", unfinished - MAX_NAMED,
               plural(unfinished - MAX_NAMED));
    }
    if (quick > 0) {
        pm_say("--slower-than left out %" G_GUINT64_FORMAT " call%s", quick, plural(quick));
    }
    if (idle > 0) {
        pm_say("left out of the table for lack of calls: %u methods", idle);
    }
    if (results->dropped > 0) {
        pm_say("%" G_GUINT64_FORMAT
               " call%s could not be counted within %d MiB; trace fewer methods",
               results->dropped, plural(results->dropped), PM_TALLY_SIZE >> 20);
    }
}

static bool print_table(const pm_trace_report *report, const pm_trace_results *results,
                        GError **error) {
    unsigned idle = 0;
    unsigned detail = pm_profile_options_resolve(report->profile)->detail;
    g_autofree char *table = pm_trace_table(results, (detail & PM_DETAIL_SIGNATURES) != 0, &idle);
    g_autoptr(pm_sink) sink = pm_sink_open(NULL, error);
    if (sink == NULL) {
        return false;
    }
    pm_sink_write(sink, table, strlen(table));
    say_left_out(results, idle);
    return pm_sink_commit(sink, error);
}

bool pm_trace_report_end(pm_trace_report *report, pm_trace_results *results, GError **error) {
    pm_status_clear();
    unsigned watched = say_refusals(report, results);
    say_misses(report, results, true);
    if (watched == 0) {
        return pm_fail(error, "no method was traced");
    }
    // The profile is written even when the table cannot be.
    bool printed = print_table(report, results, error);
    if (results->callers == NULL) {
        return printed;
    }
    pm_profile_assess(results->callers);
    return pm_profile_options_write(report->profile, results->callers,
                                    pm_profile_options_output(report->profile),
                                    printed ? error : NULL) &&
           printed;
}
