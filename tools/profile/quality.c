// Counts each event's samples, and those whose stacks hold a frame that says what is not known.
#include "profile/profile.h"

#include <string.h>

static const struct {
    const char *name;
    size_t offset; // in pm_doubts
} marks[] = {
    {PM_NAME_UNKNOWN, offsetof(pm_doubts, unknown)},
    {PM_NAME_AMBIGUOUS, offsetof(pm_doubts, ambiguous)},
    {PM_NAME_INTERPRETED, offsetof(pm_doubts, interpreted)},
    {PM_NAME_TRUNCATED, offsetof(pm_doubts, truncated)},
    {PM_NAME_INLINED_CODE, offsetof(pm_doubts, inlined_code)},
    {PM_NAME_UNKNOWN_CALLER, offsetof(pm_doubts, unknown_caller)},
    {PM_NAME_FROZEN, offsetof(pm_doubts, frozen)},
};

// A bit for each of `marks`.
static uint8_t marks_of(const pm_profile *profile, const pm_frame *frame) {
    const char *name = pm_profile_string(profile, frame->name);
    if (name[0] != '[' || frame->kind == PM_FRAME_PROCESS || frame->kind == PM_FRAME_THREAD) {
        return 0;
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strcmp(name, marks[i].name) == 0) {
            return (uint8_t)(1U << i);
        }
    }
    return 0;
}

static uint8_t *marks_by_node(const pm_profile *profile) {
    g_autofree uint8_t *of_frame = g_new(uint8_t, profile->frames->len);
    for (guint i = 0; i < profile->frames->len; i++) {
        of_frame[i] = marks_of(profile, &g_array_index(profile->frames, pm_frame, i));
    }
    uint8_t *of_node = g_new(uint8_t, profile->nodes->len);
    of_node[PM_ROOT] = 0;
    for (guint i = 1; i < profile->nodes->len; i++) {
        pm_node node = g_array_index(profile->nodes, pm_node, i);
        of_node[i] = of_node[node.parent] | of_frame[node.frame];
    }
    return of_node;
}

void pm_profile_assess(pm_profile *profile) {
    for (guint i = 0; i < profile->events->len; i++) {
        pm_profile_event *event = pm_profile_event_at(profile, i);
        event->samples = event->weight = event->restored = 0;
        event->doubts = (pm_doubts){0};
    }
    g_autofree uint8_t *of_node = marks_by_node(profile);
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count *count = &g_array_index(profile->counts, pm_count, i);
        pm_profile_event *event = pm_profile_event_at(profile, count->event);
        event->samples += count->samples;
        event->weight += count->weight;
        event->restored += count->restored ? count->samples : 0;
        for (unsigned left = of_node[count->node]; left != 0; left &= left - 1) {
            G_STRUCT_MEMBER(uint64_t, &event->doubts, marks[__builtin_ctz(left)].offset) +=
                count->samples;
        }
    }
}
