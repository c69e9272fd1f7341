// A stack is followed from its outermost frame inwards. What is made of each frame then depends
// only on the frames outside it, so the part that a sample shares with its thread's previous one
// costs a comparison per frame and nothing else.
#include "resolve/paths.h"

#include "base/cursor.h"

typedef enum { STYLE_NONE, STYLE_CHAIN, STYLE_CUT_CHAIN, STYLE_WALK, STYLE_NAMES } stack_style;

// A leaf, the caller that the link register gives, and two labels.
enum { EXTRA_FRAMES = 4 };

// What is known after one frame of a stack.
typedef struct {
    uint64_t last;   // the runtime's time until which all frames so far keep their meaning
    uint32_t length; // of the steps so far
    uint32_t start;  // of the steps that can be trusted; `length` when there are none
    bool truncated;  // frames are missing outside those
    bool is_virtual, has_frozen;
} progress;

// The previous stack in a slot, outermost first.
typedef struct {
    uint64_t stamp; // of its process's cache
    uint64_t time;
    stack_style style;
    uint32_t depth; // of the frames that the next stack may share
    uint32_t room;
    uint64_t *keys;  // by frame: its address, or what stands for it
    progress *after; // [0] is before the first frame
    pm_step_id *steps;
    // Of the path that was made from it:
    pm_step_id owner;
    uint32_t start;
    bool truncated;
} previous_stack;

// What a stack came to, and how many of its steps are the previous stack's.
typedef struct {
    progress end;
    uint32_t shared;
} followed;

struct pm_paths {
    pm_locations *locations;
    const pm_recording *recording;
    GArray *whole; // a path that shares nothing, with its head
    // Of the latest sample:
    uint16_t slot;
    followed stack;
    previous_stack slots[PM_SLOTS];
};

pm_paths *pm_paths_new(pm_locations *locations, const pm_recording *recording) {
    pm_paths *paths = g_new0(pm_paths, 1);
    paths->locations = locations;
    paths->recording = recording;
    paths->whole = g_array_new(FALSE, FALSE, sizeof(pm_step_id));
    return paths;
}

void pm_paths_free(pm_paths *paths) {
    if (paths == NULL) {
        return;
    }
    for (size_t i = 0; i < PM_SLOTS; i++) {
        g_free(paths->slots[i].keys);
        g_free(paths->slots[i].after);
        g_free(paths->slots[i].steps);
    }
    g_array_unref(paths->whole);
    g_free(paths);
}

// Makes room for a stack whose first `depth` frames may be shared with the next one. Returns how
// many of the previous one's frames may be compared with it.
static inline uint32_t begin_stack(previous_stack *own, const pm_sampled *sampled, uint32_t depth,
                                   stack_style style) {
    uint32_t frames = depth + EXTRA_FRAMES + sampled->sample->kernel_depth;
    if (G_UNLIKELY(frames > own->room)) {
        own->room = frames + frames / 2;
        own->keys = g_renew(uint64_t, own->keys, own->room);
        own->after = g_renew(progress, own->after, own->room + 1);
        own->steps = g_renew(pm_step_id, own->steps, (size_t)own->room * 2); // each may have a gap
    }
    pm_moment moment = sampled->moment;
    bool holds = own->stamp == moment.cache->stamp && moment.time >= own->time;
    uint32_t comparable = holds && own->style == style ? MIN(own->depth, depth) : 0;
    own->stamp = moment.cache->stamp;
    own->time = moment.time;
    own->style = style;
    own->depth = depth;
    own->after[0] = (progress){.last = UINT64_MAX, .truncated = style == STYLE_CUT_CHAIN};
    return comparable;
}

// How many outer frames of `words`, whose outermost is at `depth`, are the previous stack's.
static inline uint32_t count_shared(const previous_stack *own, const uint8_t *words, uint32_t depth,
                                    uint32_t comparable) {
    uint32_t shared = 0;
    while (shared < comparable && own->keys[shared] == pm_word_at(words, depth - shared)) {
        shared++;
    }
    while (own->after[shared].last < own->time) {
        shared--;
    }
    return shared;
}

// Adds a frame whose callers may be those of a carrier thread. A virtual thread's stack starts at
// its own root, whichever carrier ran it.
static inline void add_step(pm_step_id *steps, progress *at, pm_step_id step) {
    if (G_UNLIKELY(at->length > 0 &&
                   pm_step_sort(steps[at->length - 1]) == PM_STEP_VIRTUAL_ENTRY) &&
        pm_step_sort(step) == PM_STEP_JAVA) {
        at->start = at->length;
        at->truncated = false;
        at->is_virtual = true;
    }
    at->has_frozen |= pm_step_sort(step) == PM_STEP_FROZEN;
    steps[at->length++] = step;
}

// Adds a frame of a frame-pointer chain. What the frame pointer held in this frame says whether the
// frames outside it are its callers.
static inline void link_frame(pm_step_id *steps, progress *at, pm_step_id step) {
    pm_link link = (pm_link)(step & PM_STEP_LINK);
    if (at->start == at->length || link == PM_LINK_BROKEN || step == PM_STEP_UNMAPPED) {
        unsigned sort = pm_step_sort(step);
        at->truncated = sort != PM_STEP_ROOT && (sort != PM_STEP_OPAQUE || at->truncated);
        at->start = at->length;
        at->has_frozen = false;
        steps[at->length++] = step;
        return;
    }
    if (link != PM_LINK_OWN) {
        steps[at->length++] = link == PM_LINK_CALLERS ? PM_STEP_SKIPPED : PM_STEP_MAYBE_SKIPPED;
    }
    add_step(steps, at, step);
}

// Any other event is sampled at the instruction that caused it, and so is an entry to the kernel.
static pm_address_role leaf_role(const pm_sampled *sampled) {
    const pm_sample *sample = sampled->sample;
    bool is_timer =
        sampled->event->unit == PM_PERIOD_NANOSECONDS && sample->labels.state == PM_THREAD_RUNNING;
    return PM_ADDRESS_LEAF | (is_timer && sample->kernel_depth == 0 ? PM_ADDRESS_TIMED : 0);
}

// Where the registers have the return address that the chain skipped, adds that caller.
static bool add_skipped_caller(pm_paths *paths, previous_stack *own, const pm_sampled *sampled,
                               progress *at) {
    pm_stack_copy registers = {.regs_mask = sampled->event->regs_mask,
                               .regs = sampled->sample->regs,
                               .arch = pm_arch_of_name(paths->recording->arch)};
    uint64_t address = pm_skipped_return_address(&registers, pm_word_at(sampled->sample->user, 0));
    pm_step_id step = address != 0
                          ? pm_locations_of_user(paths->locations, sampled->moment, address - 1,
                                                 PM_ADDRESS_CHAINED, &at->last)
                          : PM_STEP_UNMAPPED;
    if (step != PM_STEP_UNMAPPED) {
        link_frame(own->steps, at, step);
    }
    return step != PM_STEP_UNMAPPED;
}

PM_PREFETCHER void prefetch_chain(const pm_process_cache *cache, const uint8_t *chain,
                                  pm_address_role leaf) {
    pm_table_prefetch(&cache->leaves, pm_address_key(pm_word_at(chain, 0), leaf));
    for (uint32_t i = 1; i < PM_NEXT_WORDS; i++) {
        pm_table_prefetch(&cache->calls,
                          pm_address_key(pm_word_at(chain, i) - 1, PM_ADDRESS_CHAINED));
    }
}

static followed follow_chain(pm_paths *paths, previous_stack *own, const pm_sampled *sampled,
                             bool cut) {
    pm_locations *locations = paths->locations;
    const pm_sample *sample = sampled->sample;
    pm_moment moment = sampled->moment;
    uint32_t callers = sample->user_depth - 1;
    pm_address_role role = PM_ADDRESS_CHAINED | leaf_role(sampled);
    if (sample->next_chain != NULL) {
        prefetch_chain(moment.cache, sample->next_chain, role);
    }
    moment.cache->chained = true;

    uint32_t comparable = begin_stack(own, sampled, callers, cut ? STYLE_CUT_CHAIN : STYLE_CHAIN);
    uint32_t shared = count_shared(own, sample->user, callers, comparable);
    for (uint32_t i = shared; i < callers; i++) {
        own->keys[i] = pm_word_at(sample->user, callers - i);
        pm_table_prefetch(&moment.cache->calls,
                          pm_address_key(own->keys[i] - 1, PM_ADDRESS_CHAINED));
    }
    progress at = own->after[shared];
    for (uint32_t i = shared; i < callers; i++) {
        pm_step_id step =
            pm_locations_of_user(locations, moment, own->keys[i] - 1, PM_ADDRESS_CHAINED, &at.last);
        if (step == PM_STEP_UNMAPPED) {
            at.start = at.length;
            at.truncated = true;
        } else {
            link_frame(own->steps, &at, step);
        }
        own->after[i + 1] = at;
    }
    pm_step_id leaf =
        pm_locations_of_user(locations, moment, pm_word_at(sample->user, 0), role, &at.last);
    if (G_UNLIKELY(sample->regs != NULL) && (leaf & PM_STEP_LINK) == PM_LINK_CALLERS &&
        add_skipped_caller(paths, own, sampled, &at)) {
        leaf = (leaf & ~(pm_step_id)PM_STEP_LINK) | PM_LINK_OWN;
    }
    link_frame(own->steps, &at, leaf);
    return (followed){at, own->after[shared].length};
}

static inline pm_step_id step_of_word(pm_locations *locations, pm_moment moment, uint64_t word,
                                      pm_address_role role, uint64_t *last) {
    return pm_word_kind_of(word) == PM_WORD_ADDRESS
               ? pm_locations_of_user(locations, moment, word, role, last)
               : pm_locations_of_method(locations, moment, word, last);
}

static followed follow_walk(pm_paths *paths, previous_stack *own, const pm_sampled *sampled) {
    const pm_sample *sample = sampled->sample;
    uint32_t callers = sample->user_depth - 1;
    uint32_t comparable = begin_stack(own, sampled, callers, STYLE_WALK);
    uint32_t shared = count_shared(own, sample->user, callers, comparable);
    progress at = own->after[shared];
    for (uint32_t i = shared; i < callers; i++) {
        own->keys[i] = pm_word_at(sample->user, callers - i);
        own->steps[at.length++] =
            step_of_word(paths->locations, sampled->moment, own->keys[i], 0, &at.last);
        own->after[i + 1] = at;
    }
    pm_address_role role = leaf_role(sampled);
    own->steps[at.length++] = step_of_word(paths->locations, sampled->moment,
                                           pm_word_at(sample->user, 0), role, &at.last);
    return (followed){at, shared};
}

static followed follow_names(pm_paths *paths, previous_stack *own, const pm_sampled *sampled) {
    const pm_sample *sample = sampled->sample;
    uint32_t comparable = begin_stack(own, sampled, sample->name_count, STYLE_NAMES);
    uint32_t shared = 0;
    while (shared < comparable && own->keys[shared] == sample->names[shared]) {
        shared++;
    }
    progress at = own->after[shared];
    for (uint32_t i = shared; i < sample->name_count; i++) {
        own->keys[i] = sample->names[i];
        pm_step_id step =
            pm_locations_of_named(paths->locations, paths->recording, sample->names[i]);
        if (step != PM_STEP_HIDDEN && paths->recording->folded) {
            own->steps[at.length++] = step;
        } else if (step != PM_STEP_HIDDEN) {
            add_step(own->steps, &at, step);
        }
        own->after[i + 1] = at;
    }
    return (followed){at, own->after[shared].length};
}

// A sample that has one user address at most.
static followed follow_lone(pm_paths *paths, previous_stack *own, const pm_sampled *sampled,
                            bool cut) {
    const pm_sample *sample = sampled->sample;
    begin_stack(own, sampled, 0, STYLE_NONE);
    progress end = {.truncated = cut};
    if (sample->foreign) {
        own->steps[end.length++] = PM_STEP_FOREIGN;
    } else if (sample->user_depth > 0) {
        own->steps[end.length++] =
            pm_locations_of_user(paths->locations, sampled->moment, pm_word_at(sample->user, 0),
                                 leaf_role(sampled), &end.last);
    }
    return (followed){end, 0};
}

static bool is_too_deep(const pm_sampled *sampled) {
    const pm_sample *sample = sampled->sample;
    const pm_event *event = sampled->event;
    return sample->form == PM_STACK_ADDRESSES && event->has_chains && event->max_stack > 0 &&
           sample->kernel_depth + sample->user_depth >= event->max_stack;
}

static followed follow_user(pm_paths *paths, previous_stack *own, const pm_sampled *sampled,
                            bool too_deep) {
    const pm_sample *sample = sampled->sample;
    if (sample->form == PM_STACK_NAMES) {
        return follow_names(paths, own, sampled);
    }
    bool has_stack = sample->user_depth > 0 && !sample->foreign;
    if (has_stack && sample->form == PM_STACK_WALKED) {
        return follow_walk(paths, own, sampled);
    }
    // Where no stack was asked for, none is missing.
    bool cut = too_deep || (sample->form == PM_STACK_COPY && !sample->foreign);
    return has_stack && sampled->event->has_chains ? follow_chain(paths, own, sampled, cut)
                                                   : follow_lone(paths, own, sampled, cut);
}

static void add_labels(pm_paths *paths, pm_step_id *steps, progress *end,
                       const pm_sample_labels *labels) {
    if (labels->state == PM_THREAD_RUNNABLE) {
        steps[end->length++] = pm_locations_of_label(paths->locations, PM_NAME_WAITING_FOR_CPU);
    } else if (labels->state == PM_THREAD_PINNED) {
        steps[end->length++] = pm_locations_of_label(paths->locations, PM_NAME_PINNED);
    }
    if (labels->leaf != NULL) {
        steps[end->length++] = pm_locations_of_label(paths->locations, labels->leaf);
    }
}

pm_stack_facts pm_paths_follow(pm_paths *paths, const pm_sampled *sampled) {
    const pm_sample *sample = sampled->sample;
    paths->slot = sampled->tid % PM_SLOTS;
    previous_stack *own = &paths->slots[paths->slot];
    bool too_deep = is_too_deep(sampled);
    paths->stack = follow_user(paths, own, sampled, too_deep);
    progress *end = &paths->stack.end;
    end->truncated |= sample->truncated && !end->is_virtual;
    for (uint32_t i = sample->foreign ? 0 : sample->kernel_depth; i-- > 0;) {
        uint64_t address = pm_word_at(sample->kernel, i) - (i > 0 ? 1 : 0);
        own->steps[end->length++] = pm_locations_of_kernel(paths->locations, address);
    }
    add_labels(paths, own->steps, end, &sample->labels);
    // Only an input that has names can know that a thread had no frame.
    bool may_be_bare = sample->form == PM_STACK_NAMES && !paths->recording->folded;
    if (end->length == 0 && !may_be_bare) {
        own->steps[end->length++] = PM_STEP_UNMAPPED;
    }
    return (pm_stack_facts){
        .is_virtual = end->is_virtual || end->has_frozen || sample->findings.is_virtual ||
                      sample->labels.virtual_thread != 0,
        .too_deep = too_deep && end->truncated,
        .frozen = end->has_frozen ? PM_FROZEN_NOT_COPIED : sample->findings.frozen,
    };
}

const pm_step_id *pm_paths_describe(pm_paths *paths, pm_step_id owner, pm_path *path) {
    previous_stack *own = &paths->slots[paths->slot];
    const progress *end = &paths->stack.end;
    *path = (pm_path){.slot = paths->slot,
                      .chained = own->style == STYLE_CHAIN || own->style == STYLE_CUT_CHAIN};
    pm_step_id head[2];
    uint32_t head_length = 0;
    if (owner != 0) {
        head[head_length++] = owner;
    }
    if (end->truncated) {
        head[head_length++] = PM_STEP_TRUNCATED;
    }
    if (own->owner == owner && own->start == end->start && own->truncated == end->truncated) {
        uint32_t first = MAX(paths->stack.shared, end->start);
        path->kept = head_length + first - end->start;
        path->added = end->length - first;
        return own->steps + first;
    }
    own->owner = owner;
    own->start = end->start;
    own->truncated = end->truncated;
    g_array_set_size(paths->whole, 0);
    g_array_append_vals(paths->whole, head, head_length);
    g_array_append_vals(paths->whole, own->steps + end->start, end->length - end->start);
    path->added = paths->whole->len;
    return (const pm_step_id *)(void *)paths->whole->data;
}
