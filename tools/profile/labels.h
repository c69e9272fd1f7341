// What an output tells apart. Frames that look the same in it share a label, and labels are
// numbered in the order of their names, so that nothing depends on the ids inside a profile.
#pragma once

#include "profile/profile.h"

G_BEGIN_DECLS

// With none of these a label is a method or function, however it ran.
typedef enum {
    PM_BY_LINE = 1 << 0,
    PM_BY_INLINING = 1 << 1, // inlined, other Java and native frames differ
    PM_BY_TIER = 1 << 2,     // so do interpreted, C1 and C2 frames
    PM_BY_ALL = 1 << 3,      // line, kind, tier, file and module
    PM_AS_FOLDED = 1 << 4,   // names are changed where a reader of folded text would misread them
} pm_label_style;

// The marks of folded text. flamegraph.pl reads j, i and k; 0 and 1 are async-profiler's.
typedef enum {
    PM_MARK_NONE,
    PM_MARK_JAVA,
    PM_MARK_INLINED,
    PM_MARK_INTERPRETED,
    PM_MARK_C1,
    PM_MARK_KERNEL,
} pm_mark;

// Strings are indices into pm_labels.strings. What the style leaves out is 0.
typedef struct {
    uint32_t name, line, file, module;
    uint8_t mark; // pm_mark
    uint8_t kind; // pm_frame_kind, with PM_BY_ALL
} pm_label;

// A comparison has two profiles; anything else has only the first.
enum { PM_SIDE_PROFILE, PM_SIDE_BASELINE, PM_SIDES };

typedef struct {
    unsigned style;
    GPtrArray *strings; // sorted and distinct; string 0 is ""
    pm_label *items;
    uint32_t count;
    uint32_t *of_frame[PM_SIDES];  // the label of each frame of each profile
    uint32_t *of_string[PM_SIDES]; // the index in `strings` of each of their strings
    GStringChunk *changed_names;
} pm_labels;

// `profiles[PM_SIDE_BASELINE]` may be null. The labels borrow the profiles' strings.
pm_labels *pm_labels_new(const pm_profile *const profiles[PM_SIDES], unsigned style);
void pm_labels_free(pm_labels *labels);

// Appends the name and, if there is one, `:LINE`.
void pm_labels_append_name(const pm_labels *labels, uint32_t label, GString *text);
// Appends the label for people to read: a mark only where the name does not say enough.
void pm_labels_append_title(const pm_labels *labels, uint32_t label, GString *text);

// "_[j]" and the like.
const char *pm_mark_text(pm_mark mark);
pm_mark pm_frame_mark(const pm_frame *frame, unsigned style);

// Orders two things by the first of their pairs of keys that differs.
static inline int pm_compare_keys(const uint32_t keys[][2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (keys[i][0] != keys[i][1]) {
            return keys[i][0] < keys[i][1] ? -1 : 1;
        }
    }
    return 0;
}

static inline const char *pm_labels_string(const pm_labels *labels, uint32_t id) {
    return (const char *)g_ptr_array_index(labels->strings, id);
}

G_END_DECLS
