#include "trace/findings.h"

#include "base/error.h"
#include "trace/table.h"

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

// Returns the number of methods that are traced.
static unsigned note_refusals(pm_tracer *tracer, const pm_trace_results *results) {
    unsigned watched = 0;
    for (guint i = 0; i < results->methods->len; i++) {
        const pm_traced_method *method = g_ptr_array_index(results->methods, i);
        watched += pm_traced_method_is_watched(method);
        if (method->refusal != NULL) {
            pm_tracer_note(tracer, "cannot trace %s%s: %s",
                           method->calls > 0 ? "some copies of " : "", method->signature,
                           method->refusal);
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
static bool note_misses(pm_tracer *tracer, const pm_trace_results *results, bool is_final) {
    bool may_match = false;
    for (size_t i = 0; tracer->patterns[i] != NULL; i++) {
        const char *pattern = tracer->patterns[i];
        size_t class_size = 0;
        const char *method = pm_trace_pattern_split(pattern, &class_size);
        bool may_be_package =
            strcmp(method, "*") == 0 && (results->matches[i] & PM_MATCHED_METHOD) == 0;
        may_match |=
            results->matches[i] == 0 || memchr(pattern, '*', class_size) != NULL || may_be_package;
        if ((results->matches[i] & PM_MATCHED_METHOD) == 0) {
            g_autofree char *miss = describe_miss(pattern, results->matches[i], is_final);
            pm_tracer_note(tracer, "%s", miss);
        }
    }
    return may_match;
}

bool pm_findings_check_start(pm_tracer *tracer, pm_agent_link *const *links, size_t count,
                             GError **error) {
    g_autoptr(pm_trace_results) results = pm_trace_results_new(NULL);
    for (size_t i = 0; i < count; i++) {
        pm_trace_results_read(results, links[i], NULL);
    }
    unsigned watched = note_refusals(tracer, results);
    if (!note_misses(tracer, results, false) && watched == 0) {
        return pm_fail(error, "there is no method to trace");
    }
    pm_tracer_note(tracer,
                   "tracing %u method%s, and those of matching classes that are loaded later",
                   watched, plural(watched));
    return true;
}

static void note_unfinished(pm_tracer *tracer, const pm_traced_method *method) {
    pm_tracer_note(tracer, "%s: %" G_GUINT64_FORMAT " more call%s had not ended%s",
                   method->signature, method->unfinished, plural(method->unfinished),
                   g_str_has_suffix(method->name, ".<init>")
                       ? ", or ended with an exception from super() or this()"
                       : "");
}

// A busy thread is always inside some calls, so only a few are named.
static void note_left_out(pm_tracer *tracer, const pm_trace_results *results, unsigned idle) {
    enum { MAX_NAMED = 5 };
    uint64_t quick = 0;
    unsigned unfinished = 0;
    for (guint i = 0; i < results->methods->len; i++) {
        const pm_traced_method *method = g_ptr_array_index(results->methods, i);
        quick += method->quick;
        if (method->unfinished > 0 && ++unfinished <= MAX_NAMED) {
            note_unfinished(tracer, method);
        }
    }
    if (unfinished > MAX_NAMED) {
        pm_tracer_note(tracer, "so had calls of %u other method%s", unfinished - MAX_NAMED,
                       plural(unfinished - MAX_NAMED));
    }
    if (quick > 0) {
        pm_tracer_note(tracer, "--slower-than left out %" G_GUINT64_FORMAT " call%s", quick,
                       plural(quick));
    }
    if (idle > 0) {
        pm_tracer_note(tracer, "left out of the table for lack of calls: %u methods", idle);
    }
    if (results->dropped > 0) {
        pm_tracer_note(tracer,
                       "%" G_GUINT64_FORMAT
                       " call%s could not be counted within %d MiB; trace fewer methods",
                       results->dropped, plural(results->dropped), PM_TALLY_SIZE >> 20);
    }
}

bool pm_findings_check_end(pm_tracer *tracer, GError **error) {
    if (tracer->served == 0) {
        return pm_fail(error, "no method was traced");
    }
    unsigned watched = note_refusals(tracer, tracer->results);
    note_misses(tracer, tracer->results, true);
    return watched > 0 || pm_fail(error, "no method was traced");
}

char *pm_findings_summarise(pm_tracer *tracer) {
    unsigned idle = 0;
    char *table = pm_trace_table(tracer->results, tracer->signatures, &idle);
    note_left_out(tracer, tracer->results, idle);
    return table;
}
