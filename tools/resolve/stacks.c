// A stack is placed from its outermost frame inwards. Each frame's node then depends only on the
// frames outside it, so the part that a sample shares with its thread's previous one costs a
// comparison per frame and nothing else.
#include "resolve/stacks.h"

#include "base/cursor.h"
#include "profile/profile.h"

// In place of a node: no frame is placed yet, and whether frames are known to be missing outside.
#define AT_START 0U
#define AFTER_LOSS UINT32_MAX

typedef enum { STYLE_CHAIN, STYLE_CUT_CHAIN, STYLE_WALK, STYLE_CUT_WALK } trail_style;

void pm_stacks_init(pm_stacks *stacks, unsigned detail, pm_unwinder *unwinder) {
    *stacks = (pm_stacks){.keep_lines = (detail & (PM_DETAIL_LINES | PM_DETAIL_LEAF_LINES)) != 0};
    pm_locations_init(&stacks->locations, unwinder);
    pm_tree_init(&stacks->tree);
    pm_counts_init(&stacks->counts, (detail & PM_DETAIL_TIME) != 0);
}

void pm_stacks_clear(pm_stacks *stacks) {
    pm_locations_clear(&stacks->locations);
    pm_tree_clear(&stacks->tree);
    pm_counts_clear(&stacks->counts);
}

// Makes room for `depth` frames, and returns how many of the previous ones may be compared.
static uint32_t open_trail(pm_task *task, uint32_t depth, trail_style style) {
    pm_trail *trail = &task->trail;
    if (depth > trail->capacity) {
        trail->capacity = depth + depth / 2;
        trail->steps = g_renew(pm_step, trail->steps, trail->capacity);
    }
    bool holds = trail->owner == task->owner && trail->generation == task->process->generation &&
                 trail->style == style;
    uint32_t comparable = holds ? MIN(trail->depth, depth) : 0;
    trail->owner = task->owner;
    trail->generation = task->process->generation;
    trail->style = (uint8_t)style;
    trail->depth = depth;
    return comparable;
}

static uint32_t drop_expired(const pm_step *steps, uint32_t shared, uint64_t time) {
    while (shared > 0 && steps[shared - 1].last < time) {
        shared--;
    }
    return shared;
}

static void leave_step(pm_step *steps, uint32_t index, uint64_t key, uint64_t last, uint32_t node) {
    steps[index] = (pm_step){key, index > 0 ? MIN(last, steps[index - 1].last) : last, node};
}

// Adds a frame of a frame-pointer chain below `outer`. What the frame pointer held in this frame
// says whether the frames outside it are its callers.
static inline uint32_t link_frame(pm_stacks *stacks, uint32_t owner, uint32_t outer, uint32_t id) {
    const pm_location *location = pm_location_at(&stacks->locations, id);
    if (outer == AT_START || outer == AFTER_LOSS || location->link == PM_LINK_BROKEN) {
        bool whole =
            location->root && (outer != AFTER_LOSS || pm_module_elf(location->module) != NULL);
        outer = whole ? owner : pm_tree_child(&stacks->tree, owner, PM_LOCATION_TRUNCATED);
    } else if (location->link != PM_LINK_OWN) {
        uint32_t gap =
            location->link == PM_LINK_CALLERS ? PM_LOCATION_SKIPPED : PM_LOCATION_MAYBE_SKIPPED;
        outer = pm_tree_child(&stacks->tree, outer, gap);
    }
    return pm_tree_child(&stacks->tree, outer, id);
}

static uint32_t place_chain(pm_stacks *stacks, const pm_placement *at, bool cut) {
    pm_task *task = at->task;
    const uint8_t *chain = at->sample->user;
    uint32_t callers = at->sample->user_depth - 1;
    uint32_t comparable = open_trail(task, callers, cut ? STYLE_CUT_CHAIN : STYLE_CHAIN);
    pm_step *steps = task->trail.steps;
    uint32_t shared = 0;
    while (shared < comparable && steps[shared].key == pm_word_at(chain, callers - shared)) {
        shared++;
    }
    shared = drop_expired(steps, shared, at->time);

    uint32_t node = shared > 0 ? steps[shared - 1].node : cut ? AFTER_LOSS : AT_START;
    for (uint32_t i = shared; i < callers; i++) {
        uint64_t address = pm_word_at(chain, callers - i);
        uint32_t id = pm_locations_of_user(&stacks->locations, task->process, address - 1,
                                           PM_ADDRESS_CALL, at->time);
        node = id == PM_LOCATION_UNMAPPED ? AFTER_LOSS : link_frame(stacks, task->owner, node, id);
        leave_step(steps, i, address, pm_location_at(&stacks->locations, id)->last, node);
    }
    uint32_t leaf = pm_locations_of_user(&stacks->locations, task->process, pm_word_at(chain, 0),
                                         PM_ADDRESS_LEAF, at->time);
    return link_frame(stacks, task->owner, node, leaf);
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

static uint32_t place_walk(pm_stacks *stacks, const pm_placement *at) {
    pm_task *task = at->task;
    pm_process *process = task->process;
    walk_target target = {{pm_runtime_jit(process->runtime), at->time, find_module},
                          &process->space};
    pm_stack_copy copy = {at->event->regs_mask, at->sample->regs, at->sample->stack,
                          at->sample->stack_size};
    pm_walk walk = pm_unwinder_walk(stacks->locations.unwinder, &target.target, &copy);
    stacks->short_copies += walk.out_of_stack;

    uint32_t shared = open_trail(task, walk.depth, walk.truncated ? STYLE_CUT_WALK : STYLE_WALK);
    pm_step *steps = task->trail.steps;
    uint32_t node = walk.truncated
                        ? pm_tree_child(&stacks->tree, task->owner, PM_LOCATION_TRUNCATED)
                        : task->owner;
    for (uint32_t i = 0; i < walk.depth; i++) {
        const pm_walked_frame *frame = &walk.frames[walk.depth - 1 - i];
        uint32_t id = 0;
        if (frame->method != NULL) {
            id = pm_locations_of_method(&stacks->locations, process->runtime, frame->method,
                                        stacks->keep_lines ? frame->line : 0);
        }
        // No user address has the top bit.
        uint64_t key = id != 0 ? UINT64_C(1) << 63 | id : frame->address;
        if (i < shared && steps[i].key == key && at->time <= steps[i].last) {
            node = steps[i].node;
            continue;
        }
        shared = 0;
        if (id == 0) {
            id =
                pm_locations_of_user(&stacks->locations, process, key, PM_ADDRESS_WALKED, at->time);
        }
        node = pm_tree_child(&stacks->tree, node, id);
        leave_step(steps, i, key, pm_location_at(&stacks->locations, id)->last, node);
    }
    return node;
}

static uint32_t place_user(pm_stacks *stacks, const pm_placement *at) {
    const pm_sample *sample = at->sample;
    pm_task *task = at->task;
    bool copied = at->event->stack_size > 0 && sample->regs != NULL;
    if (copied && at->can_walk) {
        return place_walk(stacks, at);
    }
    bool cut =
        at->event->has_chains && sample->kernel_depth + sample->user_depth >= at->event->max_stack;
    stacks->deep_chains += cut;
    if (sample->user_depth == 0) {
        return cut || copied ? pm_tree_child(&stacks->tree, task->owner, PM_LOCATION_TRUNCATED)
                             : task->owner;
    }
    if (at->event->has_chains) {
        return place_chain(stacks, at, cut || copied);
    }
    // No stack was asked for, so none is missing.
    uint32_t leaf = pm_locations_of_user(&stacks->locations, task->process,
                                         pm_word_at(sample->user, 0), PM_ADDRESS_WALKED, at->time);
    return pm_tree_child(&stacks->tree, task->owner, leaf);
}

uint32_t pm_stacks_place(pm_stacks *stacks, const pm_placement *placement) {
    const pm_sample *sample = placement->sample;
    uint32_t owner = placement->task->owner;
    if (sample->foreign) {
        return pm_tree_child(&stacks->tree, owner, PM_LOCATION_FOREIGN);
    }
    uint32_t node = place_user(stacks, placement);
    for (uint32_t i = sample->kernel_depth; i-- > 0;) {
        uint64_t address = pm_word_at(sample->kernel, i) - (i > 0 ? 1 : 0);
        node =
            pm_tree_child(&stacks->tree, node, pm_locations_of_kernel(&stacks->locations, address));
    }
    return node != owner ? node : pm_tree_child(&stacks->tree, owner, PM_LOCATION_UNMAPPED);
}
