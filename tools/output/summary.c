#include "output/summary.h"

#include "profile/stacks.h"

#include <inttypes.h>
#include <string.h>

#define LARGE_PERCENT 5.0
#define LARGE_LOSS_PERCENT 1.0

typedef struct {
    const char *name;
    size_t offset; // in pm_quality
    const char *advice;
} share;

static const share shares[] = {
    {"unknown", offsetof(pm_quality, unknown),
     "have an unknown frame. Java code has names only with the agent: use `perfmap record`, or "
     "start the JVM with -agentpath:libperfmap.so. For another machine's recording, give "
     "--jit-dir, "
     "--symfs and --kallsyms."},
    {"ambiguous", offsetof(pm_quality, ambiguous),
     "have an ambiguous frame: several methods used its address in turn. Use `perfmap record`, or "
     "load the agent and record with `perf record -k mono`."},
    {"interpreted", offsetof(pm_quality, interpreted),
     "have an interpreted frame without a name. Stack copies name them: use `perfmap record`, or "
     "`perf record --call-graph dwarf`."},
    {"truncated", offsetof(pm_quality, truncated),
     "have a truncated stack. Use `perfmap record`, which walks stack copies; if you did, raise "
     "--stack-size."},
};

static double percent_of(const pm_quality *quality, const share *kind) {
    return pm_percent(G_STRUCT_MEMBER(uint64_t, quality, kind->offset), quality->samples);
}

char *pm_summary_headline(const pm_profile *profile) {
    uint64_t samples = profile->quality.samples;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64 " sample%s", samples, samples == 1 ? "" : "s");
    if (*profile->event) {
        g_string_append_printf(text, " of %s", profile->event);
    }
    if (profile->duration > 0) {
        g_string_append_printf(text, " in %.2f s", (double)profile->duration / 1e9);
    }
    g_string_append_printf(text, "; unit: %s", profile->unit);
    if (strcmp(profile->unit, "samples") != 0) {
        g_string_append_printf(text, " (%" PRIu64 " in all)", pm_profile_weight(profile));
    }
    return g_string_free(text, false);
}

char *pm_summary_shares(const pm_profile *profile) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64 " lost", profile->quality.lost);
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        g_string_append_printf(text, ", %.1f%% %s", percent_of(&profile->quality, &shares[i]),
                               shares[i].name);
    }
    return g_string_free(text, false);
}

GStrv pm_summary_advice(const pm_profile *profile) {
    const pm_quality *quality = &profile->quality;
    GPtrArray *advice = g_ptr_array_new();
    double lost = pm_percent(quality->lost, quality->lost + quality->samples);
    if (lost >= LARGE_LOSS_PERCENT) {
        g_ptr_array_add(advice,
                        g_strdup_printf("%.1f%% of the samples were lost. Sample less often "
                                        "(-F), or give perf a larger buffer (-m).",
                                        lost));
    }
    if (quality->throttled > 0) {
        g_ptr_array_add(
            advice, g_strdup_printf("The kernel throttled sampling %" PRIu64 " times, so "
                                    "busy moments may count too little. Sample less often (-F).",
                                    quality->throttled));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        double percent = percent_of(quality, &shares[i]);
        if (percent >= LARGE_PERCENT) {
            g_ptr_array_add(advice,
                            g_strdup_printf("%.1f%% of the samples %s", percent, shares[i].advice));
        }
    }
    for (guint i = 0; i < quality->notes->len; i++) {
        g_ptr_array_add(advice, g_strdup(g_ptr_array_index(quality->notes, i)));
    }
    g_ptr_array_add(advice, NULL);
    return (GStrv)g_ptr_array_free(advice, false);
}
