#include "output/summary.h"

#include "output/amount.h"
#include "profile/measure.h"

#include <inttypes.h>

#define VISIBLE_PERCENT 0.05
#define NOTABLE_PERCENT 0.5
#define LARGE_PERCENT 5.0
#define LARGE_LOSS_PERCENT 1.0

// Where a doubt has no remedy here, the resolver knows the cause and gives it in a note.
typedef struct {
    const char *name; // in the line of shares; or null
    size_t offset;    // in pm_doubts
    const char *statement;
    const char *remedy_with_perf;
} doubt;

static const doubt doubts[] = {
    {"unknown", offsetof(pm_doubts, unknown), "have an unknown frame: code without a name.",
     "Java code has names only with the agent: use `perfmap record`, or start the JVM with "
     "-agentpath:libperfmap.so. For another machine's recording, give --jit-dir, --symfs and "
     "--kallsyms."},
    {"ambiguous", offsetof(pm_doubts, ambiguous),
     "have an ambiguous frame: several methods used its address in turn.",
     "Use `perfmap record`, or load the agent and record with `perf record -k mono`."},
    {"interpreted", offsetof(pm_doubts, interpreted), "have an interpreted frame without a name.",
     "Stack copies name them: use `perfmap record`, or `perf record --call-graph dwarf`."},
    {"truncated", offsetof(pm_doubts, truncated),
     "have a truncated stack: the outer callers are missing.",
     "`perfmap record` copies and walks whole stacks."},
    {NULL, offsetof(pm_doubts, inlined_code),
     "are in inlined code whose method the JVM did not report.", NULL},
    {NULL, offsetof(pm_doubts, unknown_caller), "have a caller that could not be told.", NULL},
    {NULL, offsetof(pm_doubts, frozen), "lack frames that a virtual thread left on the heap.",
     NULL},
};

bool pm_summary_has_event(const pm_profile *profile, uint32_t event) {
    return event == profile->shown || (profile->detail & PM_DETAIL_EVENTS) != 0;
}

static double percent_of(const pm_profile_event *event, const doubt *kind) {
    return pm_percent(G_STRUCT_MEMBER(uint64_t, &event->doubts, kind->offset), event->samples);
}

static void append_count(GString *text, const pm_profile_event *event) {
    const char *plural = event->samples == 1 ? "" : "s";
    if (pm_measure_of(event)->kind == PM_MEASURE_TRACE) {
        g_string_append_printf(text, "%" PRIu64 " traced call%s", event->samples, plural);
        return;
    }
    if (event->uncounted) {
        g_string_append(text, "An unknown number of samples");
    } else {
        g_string_append_printf(text, "%" PRIu64 " sample%s", event->samples, plural);
    }
    if (*event->name != '\0') {
        g_string_append_printf(text, " of %s", event->name);
    }
}

char *pm_summary_event_headline(const pm_profile *profile, uint32_t event) {
    const pm_profile_event *about = pm_profile_event_at(profile, event);
    GString *text = g_string_new(NULL);
    append_count(text, about);
    if (profile->duration > 0) {
        g_string_append_printf(text, " in %.2f s", (double)profile->duration / 1e9);
    }
    g_string_append_printf(text, "; unit: %s", pm_unit_name(about->unit));
    if (about->unit != PM_PERIOD_SAMPLES || about->uncounted) {
        pm_amount whole = pm_amount_of(about->weight, about->unit);
        g_string_append_printf(text, " (%s in all)", whole.text);
    }
    return g_string_free(text, false);
}

// Losses are not known by event, so they are given with the shown one.
char *pm_summary_event_shares(const pm_profile *profile, uint32_t event) {
    GString *text = g_string_new(NULL);
    if (event == profile->shown) {
        g_string_printf(text, "%" PRIu64 " lost", profile->quality.lost);
    }
    for (const doubt *kind = doubts; kind->name != NULL; kind++) {
        g_string_append_printf(text, "%s%.1f%% %s", text->len > 0 ? ", " : "",
                               percent_of(pm_profile_event_at(profile, event), kind), kind->name);
    }
    return g_string_free(text, false);
}

static void add_doubts(GPtrArray *sentences, const pm_profile *profile, uint32_t event,
                       double smallest_percent) {
    for (const doubt *kind = doubts; kind < doubts + G_N_ELEMENTS(doubts); kind++) {
        double percent = percent_of(pm_profile_event_at(profile, event), kind);
        bool has_remedy = percent >= LARGE_PERCENT && profile->recorder == PM_RECORDER_PERF &&
                          kind->remedy_with_perf != NULL;
        if (percent >= smallest_percent) {
            g_ptr_array_add(sentences, g_strdup_printf("%.1f%% of the samples %s%s%s", percent,
                                                       kind->statement, has_remedy ? " " : "",
                                                       has_remedy ? kind->remedy_with_perf : ""));
        }
    }
}

static void add_losses(GPtrArray *sentences, const pm_profile *profile, double smallest_percent) {
    const pm_quality *quality = &profile->quality;
    uint64_t taken = quality->lost;
    for (guint i = 0; i < profile->events->len; i++) {
        taken += pm_profile_event_at(profile, i)->samples;
    }
    double lost = pm_percent(quality->lost, taken);
    if (lost >= smallest_percent) {
        const char *remedy = profile->recorder == PM_RECORDER_PERF
                                 ? "Sample less often (-F), or give perf a larger buffer (-m)."
                                 : "Sample less often (-F or -c).";
        g_ptr_array_add(sentences,
                        g_strdup_printf("%.1f%% of the samples were lost. %s", lost, remedy));
    }
    if (quality->throttled > 0) {
        g_ptr_array_add(sentences,
                        g_strdup_printf("The kernel throttled sampling %" PRIu64 " times, so busy "
                                        "moments may count too little. Sample less often (-F).",
                                        quality->throttled));
    }
}

// Takes the array.
static GStrv end_with_notes(GPtrArray *sentences, const pm_profile *profile) {
    for (guint i = 0; i < profile->quality.notes->len; i++) {
        g_ptr_array_add(sentences, g_strdup(g_ptr_array_index(profile->quality.notes, i)));
    }
    g_ptr_array_add(sentences, NULL);
    return (GStrv)g_ptr_array_free(sentences, false);
}

GStrv pm_summary_doubts(const pm_profile *profile, uint32_t event) {
    GPtrArray *sentences = g_ptr_array_new();
    add_doubts(sentences, profile, event, NOTABLE_PERCENT);
    g_ptr_array_add(sentences, NULL);
    return (GStrv)g_ptr_array_free(sentences, false);
}

GStrv pm_summary_notes(const pm_profile *profile) {
    GPtrArray *sentences = g_ptr_array_new();
    add_losses(sentences, profile, VISIBLE_PERCENT);
    return end_with_notes(sentences, profile);
}

static bool has_doubts(const pm_profile_event *event) {
    const doubt *kind = doubts;
    while (kind->name != NULL && percent_of(event, kind) < VISIBLE_PERCENT) {
        kind++;
    }
    return kind->name != NULL;
}

GStrv pm_summary_lines(const pm_profile *profile) {
    GPtrArray *lines = g_ptr_array_new();
    for (uint32_t event = 0; event < profile->events->len; event++) {
        if (pm_summary_has_event(profile, event)) {
            g_ptr_array_add(lines, pm_summary_event_headline(profile, event));
            if (event == profile->shown || has_doubts(pm_profile_event_at(profile, event))) {
                g_ptr_array_add(lines, pm_summary_event_shares(profile, event));
            }
            add_doubts(lines, profile, event, LARGE_PERCENT);
        }
    }
    add_losses(lines, profile, LARGE_LOSS_PERCENT);
    return end_with_notes(lines, profile);
}
