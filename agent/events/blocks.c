#include "blocks.h"

#include "chance.h"
#include "channels.h"
#include "now.h"

#include <errno.h>
#include <pthread.h>
#include <stdalign.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

enum {
    BUCKET_BITS = 13,
    BUCKET_SIZE = 8, // one cache line
    SLOTS = BUCKET_SIZE << BUCKET_BITS,
    CALM_COUNT = SLOTS / 8,
    SITE_BITS = 10,
    SMALLEST_PAGE = 4096,
};

// All samples together.
static const pm_throttle_limit limit = {.spacing = PM_MILLISECOND / 2, .burst = 4000};
// The samples of one place that were freed again. So churn is sampled more and more thinly, and a
// leak beside it is not.
static const pm_throttle_limit churn_limit = {.spacing = 10 * PM_MILLISECOND, .burst = 16};

static _Atomic uint64_t interval;
static _Atomic pid_t process; // a forked child shares the rings, and must not write to them
static pm_throttle throttle, churn[1 << SITE_BITS];
static uint64_t forgotten_until;

// The sampled blocks. Nearly every call finds its bucket's count at 0, and looks no further.
static _Atomic uint64_t count;
static atomic_uchar bucket_counts[1 << BUCKET_BITS];
static alignas(BUCKET_SIZE * sizeof(uintptr_t)) atomic_uintptr_t addresses[SLOTS];
static _Atomic uint64_t times[SLOTS];
static atomic_ushort sites[SLOTS];

static size_t bucket_of(uintptr_t address) {
    return address * HASH_FACTOR >> (64 - BUCKET_BITS);
}

// A place is a caller and a power of two of the size.
static unsigned site_of(const pm_event_registers *caller, size_t size) {
    uint64_t place = caller->pc % SMALLEST_PAGE * 64 + (uint64_t)__builtin_clzll(size | 1);
    return (unsigned)(place * HASH_FACTOR >> (64 - SITE_BITS));
}

static bool add_block(uintptr_t address, unsigned site) {
    size_t bucket = bucket_of(address);
    for (size_t slot = bucket * BUCKET_SIZE; slot < (bucket + 1) * BUCKET_SIZE; slot++) {
        uintptr_t empty = 0;
        if (atomic_compare_exchange_strong(&addresses[slot], &empty, address)) {
            sites[slot] = (unsigned short)site;
            times[slot] = pm_now();
            bucket_counts[bucket]++;
            count++;
            return true;
        }
    }
    return false;
}

static bool remove_block(size_t slot, uintptr_t address) {
    if (!atomic_compare_exchange_strong(&addresses[slot], &address, 0)) {
        return false;
    }
    bucket_counts[slot / BUCKET_SIZE]--;
    count--;
    return true;
}

static void send_release(pm_event_message_kind kind, uintptr_t address, size_t length) {
    if (getpid() == process) {
        pm_event_message message = {
            .kind = kind, .event = PM_AGENT_NATIVE_MEMORY, .id = address, .length = length};
        pm_channels_send(message, NULL);
    }
}

static __attribute__((noinline)) void free_in_bucket(size_t bucket, uintptr_t address) {
    for (size_t slot = bucket * BUCKET_SIZE; slot < (bucket + 1) * BUCKET_SIZE; slot++) {
        if (atomic_load_explicit(&addresses[slot], memory_order_relaxed) != address) {
            continue;
        }
        unsigned site = sites[slot];
        if (address != 0 && remove_block(slot, address)) {
            pm_throttle_charge(&churn[site], churn_limit, pm_now());
            send_release(PM_MESSAGE_FREED, address, 0);
        }
    }
}

void pm_blocks_freed(const void *block) {
    size_t bucket = bucket_of((uintptr_t)block);
    if (atomic_load_explicit(&bucket_counts[bucket], memory_order_relaxed) != 0) {
        free_in_bucket(bucket, (uintptr_t)block);
    }
}

void pm_blocks_unmapped(const void *start, size_t size) {
    if (interval != 0) {
        send_release(PM_MESSAGE_UNMAPPED, (uintptr_t)start, size);
    }
}

// glibc and musl keep a thread's descriptor above its stack, except for the first thread's.
static uint32_t stack_size_from(uintptr_t sp) {
    uintptr_t size = (uintptr_t)pthread_self() - sp;
    return size < PM_EVENTS_MAX_COPY ? (uint32_t)size : PM_EVENTS_MAX_COPY;
}

static void send_sample(pm_event_message sample, const pm_event_registers *caller) {
    int error = errno;
    sample.kind = PM_MESSAGE_COPY;
    sample.event = PM_AGENT_NATIVE_MEMORY;
    sample.tid = (uint32_t)syscall(SYS_gettid);
    pm_message_body body = {.stack = caller,
                            .stack_size = sizeof *caller,
                            .copy_from = caller->sp,
                            .copy_size = stack_size_from(caller->sp)};
    pm_channels_send(sample, &body);
    errno = error;
}

// Applies the limits to memory that the plain interval has chosen. Returns its weight, or 0.
static uint64_t weigh(double draw, size_t size, uint64_t gap, unsigned site) {
    uint64_t now = pm_now();
    unsigned doublings = pm_throttle_doublings(&churn[site], churn_limit, now) +
                         pm_throttle_doublings(&throttle, limit, now) +
                         pm_chance_crowding(count, CALM_COUNT);
    if (pm_chance_weigh(draw, size, gap, doublings) == 0 || getpid() != process) {
        return 0;
    }
    uint64_t weight =
        pm_chance_weigh(draw, size, gap, doublings + pm_channels_pressure(PM_AGENT_NATIVE_MEMORY));
    if (weight != 0) {
        pm_throttle_charge(&throttle, limit, now);
    }
    return weight;
}

static __attribute__((noinline)) void sample_block(uintptr_t address, size_t size, double draw,
                                                   uint64_t gap, const pm_event_registers *caller) {
    unsigned site = site_of(caller, size);
    uint64_t weight = weigh(draw, size, gap, site);
    if (weight == 0) {
        return;
    }
    if (add_block(address, site)) {
        send_sample((pm_event_message){.id = address, .weight = weight}, caller);
    } else {
        pm_channels_count_loss(PM_AGENT_NATIVE_MEMORY);
    }
}

// The address may be in the table: the allocator has called malloc itself, or the address was freed
// in a way that no hook sees.
void pm_blocks_allocated(const void *block, size_t size, const pm_event_registers *caller) {
    uint64_t gap = atomic_load_explicit(&interval, memory_order_relaxed);
    if (gap == 0 || block == NULL) {
        return;
    }
    pm_blocks_freed(block);
    double draw = pm_chance_draw();
    if (pm_chance_chooses(draw, size, gap)) {
        sample_block((uintptr_t)block, size, draw, gap, caller);
    }
}

// Any part of a mapping may be unmapped, so only the tool keeps track of them.
void pm_blocks_mapped(const void *start, size_t size, const pm_event_registers *caller) {
    uint64_t gap = interval;
    uint64_t weight = gap != 0 ? weigh(pm_chance_draw(), size, gap, site_of(caller, size)) : 0;
    if (weight != 0) {
        send_sample((pm_event_message){.id = (uintptr_t)start, .length = size, .weight = weight},
                    caller);
    }
}

// A block that is being added may still have the time of the slot's last one. Telling the tools
// keeps it from looking like a leak.
static void forget_before(uint64_t time) {
    for (size_t slot = 0; slot < SLOTS && count > 0; slot++) {
        uintptr_t address = addresses[slot];
        if (address != 0 && times[slot] < time && remove_block(slot, address)) {
            send_release(PM_MESSAGE_FREED, address, 0);
        }
    }
}

void pm_blocks_forget_reported(void) {
    uint64_t time = pm_channels_reported_until(PM_AGENT_NATIVE_MEMORY);
    if (time > forgotten_until) {
        forgotten_until = time;
        forget_before(time);
    }
}

void pm_blocks_sample(uint64_t gap) {
    if (interval == 0 && gap != 0) {
        process = getpid();
        forgotten_until = 0;
        forget_before(UINT64_MAX);
    }
    interval = gap;
}
