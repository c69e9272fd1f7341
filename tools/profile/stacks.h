// The distinct stacks of a profile, or of two side by side, in the order of their labels: a caller
// before its callees. Each stack says how much it shares with the one before, so a writer does
// work only for the frames that are new. The tree is walked ahead of the reader, in a thread.
#pragma once

#include "profile/labels.h"

G_BEGIN_DECLS

// One frame of a stack. Where frames of several kinds were merged, the kind is the heaviest with
// PM_STACKS_WEIGH_KINDS, else the lowest.
typedef struct {
    uint32_t label : 28;
    uint32_t kind : 4; // pm_frame_kind
} pm_step;

// The share of a stack's weight that one thread had in one time slice, for one event.
typedef struct {
    uint32_t thread; // an index into pm_stacks_threads
    uint32_t slice;
    uint16_t event; // of its own side's profile
    uint8_t side;
    uint8_t state; // pm_thread_state
    uint64_t samples, weight;
} pm_part;

typedef struct {
    uint32_t shared;      // the number of outer frames that are those of the previous stack
    uint32_t added;       // the number of frames after them
    const pm_step *steps; // those frames, outermost first
    uint64_t weights[PM_SIDES];
    uint32_t part_count;
    const pm_part *parts; // with PM_STACKS_PARTS: distinct, ordered by event, thread and slice
} pm_stack;

// These combine with pm_label_style.
enum { PM_STACKS_PARTS = 1 << 8, PM_STACKS_WEIGH_KINDS = 1 << 9 };

typedef struct pm_stacks pm_stacks;

// In place of an event's index. A stack's `weights` then mean nothing: use its parts.
#define PM_ALL_EVENTS UINT32_MAX

// The stacks of one event of each side. `baseline` may be null. The profiles must not change until
// the stacks are freed.
pm_stacks *pm_stacks_of_events(const pm_profile *profile, const pm_profile *baseline,
                               const uint32_t events[PM_SIDES], unsigned style);
// The same for their shown events.
pm_stacks *pm_stacks_new(const pm_profile *profile, const pm_profile *baseline, unsigned style);
void pm_stacks_free(pm_stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_stacks, pm_stacks_free)

const pm_labels *pm_stacks_labels(const pm_stacks *stacks);
// pm_thread, ordered by process and thread id. Their strings are indices into pm_labels.strings.
const GArray *pm_stacks_threads(const pm_stacks *stacks);
// The next stack, valid until the next call; null after the last.
const pm_stack *pm_stacks_next(pm_stacks *stacks);

// The sum of the shown event's weights; 0 for null.
uint64_t pm_profile_weight(const pm_profile *profile);

G_END_DECLS
