// Counts the samples whose stacks hold a frame that says what is not known.
#include "profile/profile.h"

#include <string.h>

static const char *const marks[] = {PM_NAME_UNKNOWN, PM_NAME_AMBIGUOUS, PM_NAME_INTERPRETED,
                                    PM_NAME_TRUNCATED};

// A bit for each of `marks`.
static uint8_t marks_of(const pm_profile *profile, const pm_frame *frame) {
    const char *name = pm_profile_string(profile, frame->name);
    if (name[0] != '[' || frame->kind == PM_FRAME_PROCESS || frame->kind == PM_FRAME_THREAD) {
        return 0;
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strcmp(name, marks[i]) == 0) {
            return (uint8_t)(1U << i);
        }
    }
    return 0;
}

void pm_profile_assess(pm_profile *profile) {
    g_autofree uint8_t *of_frame = g_new(uint8_t, profile->frames->len);
    for (guint i = 0; i < profile->frames->len; i++) {
        of_frame[i] = marks_of(profile, &g_array_index(profile->frames, pm_frame, i));
    }
    g_autofree uint8_t *of_node = g_new(uint8_t, profile->nodes->len);
    of_node[PM_ROOT] = 0;
    for (guint i = 1; i < profile->nodes->len; i++) {
        pm_node node = g_array_index(profile->nodes, pm_node, i);
        of_node[i] = of_node[node.parent] | of_frame[node.frame];
    }
    uint64_t by_marks[1U << G_N_ELEMENTS(marks)] = {0};
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count *count = &g_array_index(profile->counts, pm_count, i);
        by_marks[of_node[count->node]] += count->samples;
    }

    pm_quality *quality = &profile->quality;
    uint64_t *const totals[] = {&quality->unknown, &quality->ambiguous, &quality->interpreted,
                                &quality->truncated};
    quality->samples = quality->unknown = quality->ambiguous = 0;
    quality->interpreted = quality->truncated = 0;
    for (unsigned set = 0; set < G_N_ELEMENTS(by_marks); set++) {
        quality->samples += by_marks[set];
        for (unsigned i = 0; i < G_N_ELEMENTS(totals); i++) {
            *totals[i] += set & 1U << i ? by_marks[set] : 0;
        }
    }
}
