// A stack is followed from its outermost frame inwards. What is made of each frame then depends
// only on the frames outside it, so the part that a sample shares with its thread's previous one
// costs a comparison per frame and nothing else.
#include "resolve/paths.h"

#include "base/cursor.h"

// The kernel shortens the largest copies by the rest of the sample, to fit a record.
enum { COPY_SLACK = 2048 };

typedef enum { STYLE_NONE, STYLE_CHAIN, STYLE_CUT_CHAIN, STYLE_WALK } trail_style;

// What is known after one frame of a stack.
typedef struct {
    uint64_t last;   // the runtime's time until which all frames so far keep their meaning
    uint32_t length; // of the steps so far
    uint32_t start;  // of the steps that can be trusted; `length` when there are none
    bool truncated;  // frames are missing outside those
} progress;

// A lane's previous stack, outermost first.
typedef struct {
    uint64_t generation; // of its process
    trail_style style;
    uint32_t depth; // of the frames that the next stack may share
    uint32_t room;
    uint64_t *keys;  // by frame: its address, or what stands for it
    progress *after; // [0] is before the first frame
    pm_step_id *steps;
    // Of the path that was made from it:
    pm_step_id owner;
    uint32_t start, innermost;
    bool truncated;
} trail;

struct pm_paths {
    pm_locations *locations;
    bool leaf_lines;
    pm_cuts cuts;
    GArray *whole; // a path that shares nothing, with its head
    trail trails[PM_LANES];
};

pm_paths *pm_paths_new(pm_locations *locations) {
    pm_paths *paths = g_new0(pm_paths, 1);
    paths->locations = locations;
    unsigned lines = locations->profile->detail & (PM_DETAIL_LINES | PM_DETAIL_LEAF_LINES);
    paths->leaf_lines = lines == PM_DETAIL_LEAF_LINES;
    paths->whole = g_array_new(FALSE, FALSE, sizeof(pm_step_id));
    return paths;
}

void pm_paths_free(pm_paths *paths) {
    if (paths == NULL) {
        return;
    }
    for (size_t i = 0; i < PM_LANES; i++) {
        g_free(paths->trails[i].keys);
        g_free(paths->trails[i].after);
        g_free(paths->trails[i].steps);
    }
    g_array_unref(paths->whole);
    g_free(paths);
}

pm_cuts *pm_paths_cuts(pm_paths *paths) {
    return &paths->cuts;
}

// Makes room for a stack whose first `depth` frames may be shared with the next one. Returns how
// many of the previous one's frames may be compared with it.
static uint32_t open_trail(trail *own, const pm_sampled *sampled, uint32_t depth,
                           trail_style style) {
    uint32_t frames = depth + 1 + sampled->sample->kernel_depth;
    if (frames > own->room) {
        own->room = frames + frames / 2;
        own->keys = g_renew(uint64_t, own->keys, own->room);
        own->after = g_renew(progress, own->after, own->room + 1);
        own->steps = g_renew(pm_step_id, own->steps, (size_t)own->room * 2); // each may have a gap
    }
    uint64_t generation = sampled->task->process->generation;
    uint32_t comparable =
        own->generation == generation && own->style == style ? MIN(own->depth, depth) : 0;
    own->generation = generation;
    own->style = style;
    own->depth = depth;
    own->after[0] = (progress){.last = UINT64_MAX, .truncated = style == STYLE_CUT_CHAIN};
    return comparable;
}

// What a stack came to, and how many of its steps are the previous stack's.
typedef struct {
    progress end;
    uint32_t shared;
} followed;

// Adds a frame of a frame-pointer chain. What the frame pointer held in this frame says whether the
// frames outside it are its callers.
static inline progress link_frame(pm_step_id *steps, progress at, pm_step_id step) {
    pm_link link = (pm_link)(step & PM_STEP_LINK);
    if (at.start == at.length || link == PM_LINK_BROKEN || step == PM_STEP_UNMAPPED) {
        unsigned sort = step & PM_STEP_SORT;
        at.truncated = sort != PM_STEP_ROOT && (sort != PM_STEP_OPAQUE || at.truncated);
        at.start = at.length;
    } else if (link != PM_LINK_OWN) {
        steps[at.length++] = link == PM_LINK_CALLERS ? PM_STEP_SKIPPED : PM_STEP_MAYBE_SKIPPED;
    }
    steps[at.length++] = step;
    return at;
}

// Any other event is sampled at the instruction that caused it, and so is an entry to the kernel.
static pm_address_role timed(const pm_sampled *sampled) {
    bool is_timer = sampled->event->unit == PM_PERIOD_NANOSECONDS;
    return is_timer && sampled->sample->kernel_depth == 0 ? PM_ADDRESS_TIMED : 0;
}

static followed follow_chain(pm_paths *paths, trail *own, const pm_sampled *sampled, bool cut) {
    pm_locations *locations = paths->locations;
    pm_process *process = sampled->task->process;
    const uint8_t *chain = sampled->sample->user;
    uint32_t callers = sampled->sample->user_depth - 1;
    pm_address_role leaf_role = PM_ADDRESS_CHAINED | PM_ADDRESS_LEAF | timed(sampled);
    pm_table_prefetch(&process->leaves, pm_address_key(sampled->sample->next_address, leaf_role));

    uint32_t comparable = open_trail(own, sampled, callers, cut ? STYLE_CUT_CHAIN : STYLE_CHAIN);
    uint32_t shared = 0;
    while (shared < comparable && own->keys[shared] == pm_word_at(chain, callers - shared)) {
        shared++;
    }
    while (own->after[shared].last < sampled->time) {
        shared--;
    }
    for (uint32_t i = shared; i < callers; i++) {
        own->keys[i] = pm_word_at(chain, callers - i);
        pm_table_prefetch(&process->calls, pm_address_key(own->keys[i] - 1, PM_ADDRESS_CHAINED));
    }

    progress at = own->after[shared];
    uint32_t shared_steps = at.length;
    for (uint32_t i = shared; i < callers; i++) {
        pm_step_id step = pm_locations_of_user(locations, process, own->keys[i] - 1,
                                               PM_ADDRESS_CHAINED, sampled->time);
        if (step == PM_STEP_UNMAPPED) {
            at.start = at.length;
            at.truncated = true;
        } else {
            at = link_frame(own->steps, at, step);
            at.last = MIN(at.last, pm_locations_last(locations, step));
        }
        own->after[i + 1] = at;
    }
    pm_step_id leaf =
        pm_locations_of_user(locations, process, pm_word_at(chain, 0), leaf_role, sampled->time);
    return (followed){link_frame(own->steps, at, leaf), shared_steps};
}

typedef struct {
    pm_unwind_target target;
    const pm_address_space *space;
} walk_target;

static pm_module *find_module(const pm_unwind_target *target, uint64_t address, uint64_t *offset) {
    const pm_region *region = pm_address_space_find(((const walk_target *)target)->space, address);
    if (region == NULL) {
        return NULL;
    }
    *offset = address - region->start + region->offset;
    return region->module;
}

static followed follow_copy(pm_paths *paths, trail *own, const pm_sampled *sampled) {
    pm_locations *locations = paths->locations;
    const pm_sample *sample = sampled->sample;
    pm_process *process = sampled->task->process;
    pm_jit *jit = pm_runtime_jit(process->runtime);
    walk_target target = {{jit, sampled->time, find_module}, &process->space};
    pm_stack_copy copy = {.regs_mask = sampled->event->regs_mask,
                          .regs = sample->regs,
                          .stack = sample->stack,
                          .stack_size = sample->stack_size};
    pm_walk walk = pm_unwinder_walk(locations->unwinder, &target.target, &copy);
    // The kernel also ends a copy at a page that was never touched, which no larger size would
    // cure.
    paths->cuts.short_copies +=
        walk.out_of_stack && sample->stack_size + COPY_SLACK >= sampled->event->stack_size;

    uint32_t shared = open_trail(own, sampled, walk.depth, STYLE_WALK);
    for (uint32_t i = 0; i < walk.depth; i++) {
        const pm_walked_frame *frame = &walk.frames[walk.depth - 1 - i];
        pm_step_id step = frame->method != NULL
                              ? pm_locations_of_method(locations, jit,
                                                       (pm_java_frame){frame->method, frame->line})
                              : 0;
        pm_address_role role = i + 1 == walk.depth ? timed(sampled) : 0;
        // An address in a walk never has the role that marks a method's key.
        uint64_t key = step != 0 ? pm_address_key(step, PM_ADDRESS_CHAINED)
                                 : pm_address_key(frame->address, role);
        if (i < shared && own->keys[i] == key && sampled->time <= own->after[i + 1].last) {
            continue;
        }
        shared = MIN(shared, i);
        own->keys[i] = key;
        own->steps[i] = step != 0 ? step
                                  : pm_locations_of_user(locations, process, frame->address, role,
                                                         sampled->time);
        own->after[i + 1].last =
            MIN(own->after[i].last, pm_locations_last(locations, own->steps[i]));
    }
    return (followed){{.length = walk.depth, .truncated = walk.truncated}, shared};
}

static followed follow_user(pm_paths *paths, trail *own, const pm_sampled *sampled) {
    const pm_sample *sample = sampled->sample;
    const pm_event *event = sampled->event;
    bool copied = event->stack_size > 0 && sample->regs != NULL && !sample->foreign;
    if (copied && sampled->can_walk) {
        return follow_copy(paths, own, sampled);
    }
    bool deep = event->has_chains && sample->kernel_depth + sample->user_depth >= event->max_stack;
    paths->cuts.deep_chains += deep;
    if (event->has_chains && sample->user_depth > 0 && !sample->foreign) {
        return follow_chain(paths, own, sampled, deep || copied);
    }
    // Where no stack was asked for, none is missing.
    open_trail(own, sampled, 0, STYLE_NONE);
    progress end = {.truncated = deep || copied};
    if (sample->foreign) {
        own->steps[end.length++] = PM_STEP_FOREIGN;
    } else if (sample->user_depth > 0) {
        own->steps[end.length++] =
            pm_locations_of_user(paths->locations, sampled->task->process,
                                 pm_word_at(sample->user, 0), timed(sampled), sampled->time);
    } else if (sample->kernel_depth == 0) {
        own->steps[end.length++] = PM_STEP_UNMAPPED;
    }
    return (followed){end, 0};
}

// Moves the flag for the innermost Java frame. A gap below one hides another, whose line is
// unknown.
static void mark_innermost(trail *own, followed *stack) {
    pm_step_id *steps = own->steps;
    uint32_t past = stack->end.length;
    while (past > stack->end.start && (steps[past - 1] & PM_STEP_SORT) != PM_STEP_JAVA) {
        past--;
    }
    bool found =
        past > stack->end.start && (past == stack->end.length || !pm_step_is_gap(steps[past]));
    uint32_t innermost = found ? past - 1 : UINT32_MAX;
    if (innermost != own->innermost && own->innermost < stack->shared) {
        steps[own->innermost] &= ~(pm_step_id)PM_STEP_INNERMOST;
    }
    if (innermost != own->innermost) {
        stack->shared = MIN(stack->shared, MIN(innermost, own->innermost));
    }
    if (found) {
        steps[innermost] |= PM_STEP_INNERMOST;
    }
    own->innermost = innermost;
}

const pm_step_id *pm_paths_follow(pm_paths *paths, const pm_sampled *sampled, pm_path *path) {
    const pm_sample *sample = sampled->sample;
    pm_step_id owner = sampled->task->owner;
    uint32_t lane = sampled->task->tid % PM_LANES;
    trail *own = &paths->trails[lane];
    followed stack = follow_user(paths, own, sampled);
    if (paths->leaf_lines) {
        mark_innermost(own, &stack);
    }
    progress end = stack.end;
    for (uint32_t i = sample->foreign ? 0 : sample->kernel_depth; i-- > 0;) {
        uint64_t address = pm_word_at(sample->kernel, i) - (i > 0 ? 1 : 0);
        own->steps[end.length++] = pm_locations_of_kernel(paths->locations, address);
    }

    uint32_t head = end.truncated ? 2 : 1;
    if (own->owner == owner && own->start == end.start && own->truncated == end.truncated) {
        uint32_t first = MAX(stack.shared, end.start);
        *path = (pm_path){lane, head + first - end.start, end.length - first};
        return own->steps + first;
    }
    own->owner = owner;
    own->start = end.start;
    own->truncated = end.truncated;
    g_array_set_size(paths->whole, 0);
    g_array_append_vals(paths->whole, (pm_step_id[]){owner, PM_STEP_TRUNCATED}, head);
    g_array_append_vals(paths->whole, own->steps + end.start, end.length - end.start);
    *path = (pm_path){lane, 0, paths->whole->len};
    return (const pm_step_id *)(void *)paths->whole->data;
}
