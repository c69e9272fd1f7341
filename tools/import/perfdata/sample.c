// The order of the fields is that of evsel__parse_sample in perf's util/evsel.c.
#include "import/perfdata/sample.h"

#include "import/perfdata/counters.h"

enum { BRANCH_WORDS = 3 }; // from, to, flags

// `perf record --off-cpu` adds its totals as samples with times from here on.
#define MADE_UP_TIMES (UINT64_MAX << 32)

static inline bool is_marker(uint64_t word) {
    return word >= (uint64_t)PERF_CONTEXT_MAX;
}

static inline void set_chain(pm_sample *sample, bool kernel, const uint8_t *words, size_t depth) {
    if (kernel) {
        sample->kernel = words;
        sample->kernel_depth = (uint32_t)depth;
    } else {
        sample->user = words;
        sample->user_depth = (uint32_t)depth;
    }
}

// A chain is a series of parts, each after a marker that gives its context.
static inline void split_chain(const uint8_t *words, size_t count, bool in_kernel,
                               pm_sample *sample, pm_sample_extras *extras) {
    uint64_t context = in_kernel ? (uint64_t)PERF_CONTEXT_KERNEL : (uint64_t)PERF_CONTEXT_USER;
    size_t at = 0;
    while (at < count) {
        if (is_marker(pm_word_at(words, at))) {
            context = pm_word_at(words, at++);
        }
        if (context == (uint64_t)PERF_CONTEXT_USER) {
            // It is the last part, and its junk may look like markers.
            set_chain(sample, false, words + at * PM_WORD, count - at);
            return;
        }
        if (context == PM_CONTEXT_USER_DEFERRED) {
            extras->deferred = at < count;
            extras->cookie = at < count ? pm_word_at(words, at) : 0;
            return;
        }
        size_t start = at;
        while (at < count && !is_marker(pm_word_at(words, at))) {
            at++;
        }
        if (context == (uint64_t)PERF_CONTEXT_KERNEL) {
            set_chain(sample, true, words + start * PM_WORD, at - start);
        }
    }
}

// With --call-graph lbr, the branches are the calls that have not returned, innermost first.
static void chain_from_branches(const uint8_t *branches, size_t count, pm_sample *sample,
                                uint64_t *chain) {
    count = MIN(count, PM_MAX_BRANCHES);
    chain[0] = sample->user_depth > 0 ? pm_word_at(sample->user, 0) : pm_word_at(branches, 1);
    for (size_t i = 0; i < count; i++) {
        // Users of a chain step back by one from a return address, to be inside the call.
        chain[i + 1] = pm_word_at(branches, i * BRANCH_WORDS) + 1;
    }
    set_chain(sample, false, (const uint8_t *)chain, count + 1);
}

static void take_branches(const pm_attr *attr, pm_cursor *body, pm_sample *sample,
                          pm_sample_extras *extras) {
    uint64_t count = pm_cursor_u64(body);
    pm_cursor_take(body, attr->branch_type & PM_BRANCH_HW_INDEX ? PM_WORD : 0);
    const uint8_t *branches = pm_cursor_array(body, count, (uint64_t)BRANCH_WORDS * PM_WORD);
    pm_cursor_array(body, attr->branch_type & PM_BRANCH_COUNTERS ? count : 0, PM_WORD);
    if (branches != NULL && count > 0 && (attr->branch_type & PERF_SAMPLE_BRANCH_CALL_STACK)) {
        chain_from_branches(branches, count, sample, extras->branch_chain);
    }
}

static void take_registers(const pm_attr *attr, pm_cursor *body, pm_sample *sample) {
    uint64_t abi = pm_cursor_u64(body);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        uint64_t count = (uint64_t)__builtin_popcountll(attr->event.regs_mask);
        const uint8_t *regs = pm_cursor_array(body, count, PM_WORD);
        sample->regs = abi & PERF_SAMPLE_REGS_ABI_64 ? regs : NULL;
    }
}

static void take_stack(pm_cursor *body, pm_sample *sample) {
    uint64_t size = pm_cursor_u64(body);
    if (size > 0) {
        const uint8_t *stack = pm_cursor_take(body, size);
        uint64_t valid = pm_cursor_u64(body);
        sample->stack_size = (uint32_t)MIN(valid, size);
        sample->stack = sample->stack_size > 0 ? stack : NULL;
    }
}

// The fields between the call chain and the end of the stack copy. Later ones are of no use here.
static bool take_late_fields(const pm_attr *attr, pm_cursor body, pm_sample *sample,
                             pm_sample_extras *extras) {
    if (attr->sample_type & PERF_SAMPLE_RAW) {
        pm_cursor_take(&body, pm_cursor_u32(&body));
    }
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        take_branches(attr, &body, sample, extras);
    }
    if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
        take_registers(attr, &body, sample);
    }
    if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
        take_stack(&body, sample);
        sample->form = sample->regs != NULL ? PM_STACK_COPY : PM_STACK_ADDRESSES;
    }
    return !body.failed;
}

static inline uint64_t take_field(pm_cursor *body, uint64_t present, uint64_t otherwise) {
    return present ? pm_cursor_u64(body) : otherwise;
}

bool pm_sample_decode(const pm_attr *attr, const pm_raw *raw, pm_record *record,
                      pm_sample_extras *extras) {
    const uint64_t type = attr->sample_type;
    pm_cursor body = raw->body;
    take_field(&body, type & PERF_SAMPLE_IDENTIFIER, 0);
    const uint8_t *address = type & PERF_SAMPLE_IP ? pm_cursor_take(&body, PM_WORD) : NULL;
    uint64_t thread = take_field(&body, type & PERF_SAMPLE_TID, UINT64_MAX);
    uint64_t time = take_field(&body, type & PERF_SAMPLE_TIME, 0);
    pm_cursor_take(&body, attr->unused_size);

    unsigned mode = raw->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL;
    record->kind = PM_RECORD_SAMPLE;
    record->pid = (uint32_t)thread;
    record->tid = (uint32_t)(thread >> 32);
    record->time = time < MADE_UP_TIMES ? time : 0;
    pm_sample *sample = &record->sample;
    // GCC would clear it with `rep stos`, which takes nearly as long as all the rest.
    explicit_bzero(sample, sizeof *sample);
    sample->event = attr->event_index;
    sample->period = take_field(&body, type & PERF_SAMPLE_PERIOD, attr->period);
    sample->foreign = mode >= PERF_RECORD_MISC_HYPERVISOR;
    extras->deferred = false;

    if (G_UNLIKELY(type & PERF_SAMPLE_READ)) {
        pm_cursor rest = body;
        extras->counters = pm_counters_take(attr, &rest);
        body = rest;
    }
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t count = pm_cursor_u64(&body);
        const uint8_t *words = pm_cursor_array(&body, count, PM_WORD);
        split_chain(words, words != NULL ? count : 0, in_kernel, sample, extras);
    }
    if (address != NULL && (in_kernel ? sample->kernel_depth : sample->user_depth) == 0) {
        set_chain(sample, in_kernel, address, 1);
    }
    if (type & (PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)) {
        return take_late_fields(attr, body, sample, extras);
    }
    return !body.failed;
}
