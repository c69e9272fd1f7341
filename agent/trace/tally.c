// Counters are kept in stripes, each behind a lock that nobody waits for: a thread that finds its
// stripe taken moves to the next, and stays there. So threads that run at the same time come to
// share no cache line, and a call costs one atomic instruction at each end. Even that is a fifth of
// its cost, so a thread that calls a method very often gets counters of its own for it.
#include "tally.h"

#include "keys.h"
#include "process.h"
#include "spans.h"
#include "ticks.h"
#include "tool.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STRIPES = 64,
    HOME_BITS = 12,
    OWN_STRIPES = 256,
    CALLS_FOR_OWN_COUNTS = 1 << 14,
    MAX_OWN_COUNTS = 1024,
    // Commands of membarrier(2), which older headers lack.
    BARRIER = 1 << 3,
    REGISTER_FOR_BARRIER = 1 << 4,
    CACHE_LINE = 64,
    STACKS_LIMIT = PM_TALLY_SIZE / 2, // the rest is kept for counts
    TIME_RESOLUTION = 256,            // a sample spans at most this fraction of the time so far
    FRAME_STRINGS = 4,
};

typedef struct {
    alignas(CACHE_LINE) atomic_bool taken;
    const void *_Atomic owner; // for good; null in a shared stripe
    uint32_t *counts;          // by site: an offset in the tally, or 0
    size_t site_count;
} stripe;

static stripe stripes[STRIPES];
static stripe own_stripes[OWN_STRIPES];    // by a hash of the thread
static atomic_uchar homes[1 << HOME_BITS]; // by a hash of the thread: its stripe

atomic_uint pm_tally_flags;

// Holding a stripe or the mutex, and finding `number` set, makes the other fields safe to use.
static struct {
    atomic_uint number; // 0 when closed
    pm_tally_header *header;
    pm_spans *spans; // or null
    size_t size;
    pm_trace_request request;
    _Atomic uint64_t start_ticks; // 0 until the counting starts
    uint64_t start;
    int64_t clock_shift;
    atomic_int own_counts_left;
    unsigned opened;
    atomic_bool has_jdk_method;
} tally;

// Guards the end of the tally and these tables. It may be taken while holding a stripe.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pm_keys frames;  // to the offset of the frame
static pm_keys samples; // from a call's key to the offset of its latest sample

static pm_tally_record *record_at(uint32_t offset) {
    return (pm_tally_record *)((uint8_t *)tally.header + offset);
}

static void *contents_at(uint32_t offset) {
    return record_at(offset) + 1;
}

// Returns the record's offset, or 0 when it would pass `limit`. Needs the mutex.
static uint32_t append(pm_tally_kind kind, uint32_t subject, const void *contents, size_t size,
                       size_t limit) {
    uint64_t offset = tally.header->used;
    size_t padded = (size + PM_TALLY_ALIGNMENT - 1) / PM_TALLY_ALIGNMENT * PM_TALLY_ALIGNMENT;
    uint64_t end = offset + sizeof(pm_tally_record) + padded;
    if (end > limit) {
        return 0;
    }
    *record_at((uint32_t)offset) = (pm_tally_record){kind, subject, padded};
    memcpy(contents_at((uint32_t)offset), contents, size);
    __atomic_store_n(&tally.header->used, end, __ATOMIC_RELEASE);
    return (uint32_t)offset;
}

static uint32_t append_counters(pm_tally_kind kind, const pm_trace_site *site, const void *contents,
                                size_t size) {
    pthread_mutex_lock(&lock);
    uint32_t offset = append(kind, site->number, contents, size, PM_TALLY_SIZE);
    pthread_mutex_unlock(&lock);
    return offset;
}

int pm_tally_open(const pm_trace_request *request) {
    bool has_spans = (request->flags & PM_TRACE_SPANS) != 0;
    size_t size = PM_TALLY_SIZE + (has_spans ? sizeof(pm_spans) : 0);
    void *memory = NULL;
    int fd = pm_tool_make_memory("perfmap-trace", size, &memory);
    if (fd < 0) {
        return -1;
    }
    tally.header = memory;
    tally.spans = has_spans ? (pm_spans *)((uint8_t *)memory + PM_TALLY_SIZE) : NULL;
    tally.size = size;
    tally.request = *request;
    tally.has_jdk_method = false;
    tally.start_ticks = 0;
    tally.clock_shift = pm_process_clock_shift();
    tally.own_counts_left =
        syscall(SYS_membarrier, REGISTER_FOR_BARRIER, 0, 0) == 0 ? MAX_OWN_COUNTS : 0;
    tally.header->used = sizeof *tally.header;
    tally.number = ++tally.opened;
    pm_tally_flags = request->flags;
    return fd;
}

static uint64_t host_time(void) {
    return pm_now() - (uint64_t)tally.clock_shift;
}

void pm_tally_start(void) {
    tally.start = pm_now();
    tally.header->start = host_time();
    tally.start_ticks = pm_ticks_now();
}

static bool try_stripe(stripe *wanted) {
    return !atomic_exchange_explicit(&wanted->taken, true, memory_order_acquire);
}

static void release_stripe(stripe *held) {
    atomic_store_explicit(&held->taken, false, memory_order_release);
}

static void empty_stripe(stripe *unused) {
    free(unused->counts);
    unused->counts = NULL;
    unused->site_count = 0;
}

// An owner marks its stripe as taken with a plain store. After the barrier, either that shows here,
// or the owner sees that the tally is closed.
static void empty_stripes(void) {
    for (stripe *each = stripes; each < stripes + STRIPES; each++) {
        while (!try_stripe(each)) {
            sched_yield();
        }
        empty_stripe(each);
        release_stripe(each);
    }
    syscall(SYS_membarrier, BARRIER, 0, 0);
    for (stripe *each = own_stripes; each < own_stripes + OWN_STRIPES; each++) {
        while (each->taken) {
            sched_yield();
        }
        empty_stripe(each);
    }
}

void pm_tally_close(void) {
    if (tally.spans != NULL) {
        __atomic_store_n(&tally.spans->end, host_time(), __ATOMIC_SEQ_CST);
    }
    pm_tally_flags = 0;
    tally.number = 0;
    empty_stripes();
    pthread_mutex_lock(&lock);
    pm_keys_clear(&frames);
    pm_keys_clear(&samples);
    munmap(tally.header, tally.size);
    pthread_mutex_unlock(&lock);
}

uint8_t *pm_tally_matches(void) {
    return tally.header->matches;
}

void pm_tally_add_method(pm_trace_site *site, const char *refusal) {
    pm_buffer text = {0};
    pm_buffer_add_string(&text, site->method.class_name);
    pm_buffer_add_string(&text, site->method.name);
    pm_buffer_add_string(&text, site->method.descriptor);
    pm_buffer_add_string(&text, refusal != NULL ? refusal : "");
    atomic_uint *told = refusal != NULL ? &site->refused_in : &site->traced_in;
    pthread_mutex_lock(&lock);
    unsigned number = tally.number;
    if (number != 0 && *told != number) {
        if (!text.failed) {
            append(PM_TALLY_METHOD, site->number, text.bytes, text.size, PM_TALLY_SIZE);
        }
        tally.has_jdk_method = tally.has_jdk_method || (refusal == NULL && site->in_jdk);
        *told = number;
    }
    pthread_mutex_unlock(&lock);
    pm_buffer_free(&text);
}

bool pm_tally_has_jdk_method(void) {
    return tally.has_jdk_method;
}

static bool is_counted(const pm_trace_site *site) {
    unsigned number = tally.number;
    return number != 0 && site->traced_in == number && tally.start_ticks != 0;
}

static inline size_t hash_of(const void *thread) {
    return (uintptr_t)thread * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HOME_BITS);
}

static stripe *take_shared_stripe(const void *thread) {
    atomic_uchar *home = &homes[hash_of(thread)];
    unsigned first = atomic_load_explicit(home, memory_order_relaxed);
    unsigned index = first;
    while (!try_stripe(&stripes[index])) {
        index = (index + 1) % STRIPES;
        atomic_store_explicit(home, index, memory_order_relaxed);
        if (index == first) {
            sched_yield();
        }
    }
    return &stripes[index];
}

static pm_tally_counts *add_counts(stripe *held, const pm_trace_site *site) {
    if (site->number >= held->site_count) {
        size_t site_count = 2 * (size_t)site->number;
        uint32_t *grown = realloc(held->counts, site_count * sizeof *grown);
        if (grown == NULL) {
            return NULL;
        }
        memset(grown + held->site_count, 0, (site_count - held->site_count) * sizeof *grown);
        held->counts = grown;
        held->site_count = site_count;
    }
    pm_tally_counts counts = {.shortest = UINT64_MAX};
    uint32_t offset = append_counters(PM_TALLY_COUNTS, site, &counts, sizeof counts);
    held->counts[site->number] = offset;
    return offset != 0 ? contents_at(offset) : NULL;
}

static inline uint32_t offset_of_counts(const stripe *held, const pm_trace_site *site) {
    return site->number < held->site_count ? held->counts[site->number] : 0;
}

static inline pm_tally_counts *counts_of(stripe *held, const pm_trace_site *site) {
    uint32_t offset = offset_of_counts(held, site);
    return offset != 0 ? contents_at(offset) : add_counts(held, site);
}

// Returns a stripe in which to count the site, or null when it is not counted.
static inline stripe *take_stripe(const pm_trace_site *site, const void *thread) {
    stripe *own = &own_stripes[hash_of(thread) % OWN_STRIPES];
    if (atomic_load_explicit(&own->owner, memory_order_relaxed) == thread) {
        atomic_store_explicit(&own->taken, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        if (is_counted(site) && offset_of_counts(own, site) != 0) {
            return own;
        }
        release_stripe(own);
    }
    if (!is_counted(site)) {
        return NULL;
    }
    stripe *shared = take_shared_stripe(thread);
    if (is_counted(site)) {
        return shared;
    }
    release_stripe(shared);
    return NULL;
}

// The caller holds a shared stripe, which keeps the tally open.
static void give_own_counts(const pm_trace_site *site, const void *thread) {
    stripe *own = &own_stripes[hash_of(thread) % OWN_STRIPES];
    const void *nobody = NULL;
    if (tally.own_counts_left > 0 &&
        (own->owner == thread || atomic_compare_exchange_strong(&own->owner, &nobody, thread))) {
        tally.own_counts_left--;
        counts_of(own, site);
    }
}

bool pm_tally_count_start(const pm_trace_site *site, pm_tally_thread thread) {
    stripe *held = take_stripe(site, thread.address);
    if (held == NULL) {
        return false;
    }
    pm_tally_counts *counts = counts_of(held, site);
    if (counts != NULL && ++counts->started % CALLS_FOR_OWN_COUNTS == 0 && held->owner == NULL) {
        give_own_counts(site, thread.address);
    }
    bool opened_span =
        thread.id != 0 && tally.spans != NULL && pm_spans_open(tally.spans, thread.id, host_time());
    release_stripe(held);
    return opened_span;
}

// False when there is no room.
static bool count_duration(pm_tally_counts *counts, const pm_trace_site *site, uint64_t duration,
                           bool threw) {
    unsigned bucket = pm_tally_bucket(duration);
    uint32_t *offset = &counts->rows[bucket / PM_TALLY_BUCKETS];
    if (*offset == 0) {
        pm_tally_row empty = {.row = bucket / PM_TALLY_BUCKETS};
        *offset = append_counters(PM_TALLY_ROW, site, &empty, sizeof empty);
        if (*offset == 0) {
            return false;
        }
    }
    pm_tally_row *row = contents_at(*offset);
    row->calls[bucket % PM_TALLY_BUCKETS]++;
    counts->exceptions += threw;
    counts->total += duration;
    counts->shortest = duration < counts->shortest ? duration : counts->shortest;
    counts->longest = duration > counts->longest ? duration : counts->longest;
    return true;
}

// Returns whether the call is one of those in the results.
static inline bool count_call_end(stripe *held, const pm_trace_site *site,
                                  const pm_tally_end *end) {
    pm_tally_counts *counts = counts_of(held, site);
    if (counts != NULL && end->duration < tally.request.threshold) {
        counts->quick++;
        return false;
    }
    if (counts != NULL && count_duration(counts, site, end->duration, end->threw)) {
        return true;
    }
    __atomic_fetch_add(&tally.header->dropped, 1, __ATOMIC_RELAXED);
    return false;
}

static void close_span(uint64_t thread, const pm_tally_end *end) {
    bool is_chosen = end->duration >= tally.request.threshold;
    uint64_t now = is_chosen ? host_time() : 0;
    pm_spans_close(tally.spans, (pm_call_span){thread, now - end->duration, now}, end->opened_span,
                   is_chosen);
}

unsigned pm_tally_count_end(const pm_trace_site *site, pm_tally_thread thread,
                            const pm_tally_end *end) {
    stripe *held = take_stripe(site, thread.address);
    if (held == NULL) {
        return 0;
    }
    unsigned wanted_by = 0;
    // An earlier start is that of a frame that has run since before the counting.
    if (end->start >= tally.start_ticks) {
        if (count_call_end(held, site, end) && (tally.request.flags & PM_TRACE_CALLERS) != 0) {
            wanted_by = tally.opened;
        }
        if (thread.id != 0 && tally.spans != NULL) {
            close_span(thread.id, end);
        }
    }
    release_stripe(held);
    return wanted_by;
}

// Takes one frame off the front of `text`. Returns its offset, or 0.
static uint32_t add_frame(const uint8_t **text) {
    const uint8_t *start = *text;
    uint32_t line = 0;
    memcpy(&line, start, sizeof line);
    *text += sizeof line;
    for (int i = 0; i < FRAME_STRINGS; i++) {
        *text += strlen((const char *)*text) + 1;
    }
    size_t size = (size_t)(*text - start);
    uint32_t *offset = pm_keys_add(&frames, start, size);
    if (offset != NULL && *offset == 0) {
        *offset =
            append(PM_TALLY_FRAME, line, start + sizeof line, size - sizeof line, STACKS_LIMIT);
    }
    return offset != NULL ? *offset : 0;
}

static uint32_t add_stack(const pm_trace_site *site, const pm_tally_stack *stack) {
    pm_tally_stack_head head = {stack->thread_id, stack->truncated, 0};
    pm_buffer contents = {.failed = stack->frames.failed};
    pm_buffer_add(&contents, &head, sizeof head);
    const uint8_t *text = stack->frames.bytes;
    for (; !contents.failed && (size_t)(text - stack->frames.bytes) < stack->frames.size;
         head.frame_count++) {
        uint32_t frame = add_frame(&text);
        pm_buffer_add(&contents, &frame, sizeof frame);
        contents.failed |= frame == 0;
    }
    pm_buffer_add_string(&contents, stack->thread);
    uint32_t offset = 0;
    if (!contents.failed) {
        memcpy(contents.bytes, &head, sizeof head);
        offset = append(PM_TALLY_STACK, site->number, contents.bytes, contents.size, STACKS_LIMIT);
    }
    pm_buffer_free(&contents);
    return offset;
}

// Starts a sample of the stack at `stack`, if there is room.
static void begin_sample(uint32_t *latest, uint32_t stack, uint64_t time) {
    pm_tally_sample sample = {.time = time};
    uint32_t offset = append(PM_TALLY_SAMPLE, stack, &sample, sizeof sample, STACKS_LIMIT);
    *latest = offset != 0 ? offset : *latest;
}

static void count_call(uint32_t *latest, const pm_tally_call *call) {
    uint64_t time = call->end - tally.start;
    pm_tally_sample *sample = contents_at(*latest);
    if (time > sample->time + time / TIME_RESOLUTION + PM_MILLISECOND) {
        begin_sample(latest, record_at(*latest)->subject, time);
        sample = contents_at(*latest);
    }
    sample->calls++;
    sample->total += call->duration;
}

static bool add_call(const pm_tally_call *call, const pm_tally_stack *stack) {
    uint32_t *latest = pm_keys_find(&samples, call->key.bytes, call->key.size);
    if (latest == NULL) {
        if (tally.header->used + frames.memory + samples.memory > STACKS_LIMIT) {
            return true;
        }
        if (stack == NULL) {
            return false;
        }
        uint32_t offset = add_stack(call->site, stack);
        latest = offset != 0 ? pm_keys_add(&samples, call->key.bytes, call->key.size) : NULL;
        if (latest != NULL) {
            begin_sample(latest, offset, call->end - tally.start);
        }
    }
    if (latest != NULL && *latest != 0) {
        count_call(latest, call);
    }
    return true;
}

bool pm_tally_add_call(const pm_tally_call *call, const pm_tally_stack *stack) {
    pthread_mutex_lock(&lock);
    bool done = tally.number != call->tally || call->key.failed || add_call(call, stack);
    pthread_mutex_unlock(&lock);
    return done;
}
