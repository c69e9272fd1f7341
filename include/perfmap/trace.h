// How `perfmap trace` and the agent work together, over a link (perfmap/link.h). The memory that
// they share is the tally, in which the agent counts the calls. The agent is ready when it has
// rewritten the loaded classes, and restores them at the end.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PM_OPTION_TRACE_SOCKET "trace_socket"

enum {
    PM_TRACE_VERSION = 2,
    PM_TRACE_MAX_PATTERNS = 256,
    PM_TRACE_MAX_SITES = 1 << 18,
    PM_TRACE_MAX_FRAMES = 2048,
    PM_TRACE_MAX_MESSAGE = 65536,
    PM_TALLY_SIZE = 64 << 20,
    PM_TALLY_ALIGNMENT = 8,
    PM_TALLY_ROW_BITS = 5,
    PM_TALLY_BUCKETS = 1 << PM_TALLY_ROW_BITS,
    PM_TALLY_ROWS = 64 - PM_TALLY_ROW_BITS + 1,
};

typedef enum {
    PM_TRACE_CALLERS = 1 << 0, // keep the stacks of calls
    PM_TRACE_SPANS = 1 << 1,   // tell when each call ran: pm_spans follows the tally
    PM_TRACE_FORCE = 1 << 2,   // change classes even where that leaves a lasting cost
} pm_trace_flag;

// The patterns follow, each with a terminator.
typedef struct {
    uint32_t version;
    uint32_t flags;     // pm_trace_flag
    uint64_t threshold; // nanoseconds; quicker calls are left out
} pm_trace_request;

// Bits that say what a pattern has matched.
typedef enum { PM_MATCHED_CLASS = 1, PM_MATCHED_METHOD = 2 } pm_trace_match;

// The start of the tally. Records follow.
typedef struct {
    uint64_t used;    // bytes of this header and of whole records
    uint64_t dropped; // calls for whose counts there was no room
    uint64_t start;   // when the counting started, on the host's CLOCK_MONOTONIC; 0 until then
    uint8_t matches[PM_TRACE_MAX_PATTERNS];
} pm_tally_header;

// Strings end with a terminator. Names are in modified UTF-8. Classes may be given with dots,
// with slashes or as signatures.
typedef enum {
    PM_TALLY_METHOD = 1, // class, name, descriptor, and why it is not traced or ""
    PM_TALLY_COUNTS,     // pm_tally_counts; those of one site add up
    PM_TALLY_ROW,        // pm_tally_row; likewise
    PM_TALLY_FRAME,      // class, name, descriptor or "", source file or ""; `subject` is the line
    PM_TALLY_STACK,      // pm_tally_stack_head; its frames' offsets, leaf first, each in 32 bits;
                         // then the thread's name
    PM_TALLY_SAMPLE,     // pm_tally_sample; `subject` is the offset of a stack
} pm_tally_kind;

typedef struct {
    uint32_t kind;
    uint32_t subject; // the number of a traced method (a site), unless stated above
    uint64_t size;    // of what follows, padded to PM_TALLY_ALIGNMENT
} pm_tally_record;

// Times are nanoseconds. Calls below the threshold are in `started` and `quick` alone.
typedef struct {
    uint64_t started, quick, exceptions, total, shortest, longest;
    uint32_t rows[PM_TALLY_ROWS]; // offsets, for the agent's own use
} pm_tally_counts;

// Calls by duration. Row 0 has one bucket for each nanosecond; each later row splits a doubling.
typedef struct {
    uint64_t row;
    uint64_t calls[PM_TALLY_BUCKETS];
} pm_tally_row;

typedef struct {
    uint64_t thread;    // the first that had this stack and name, as pm_spans names it
    uint32_t truncated; // 1 when the root is missing
    uint32_t frame_count;
} pm_tally_stack_head;

// Calls with one stack that ended at about one time.
typedef struct {
    uint64_t time; // when the first of them ended, since the counting started
    uint64_t calls, total;
} pm_tally_sample;

enum {
    PM_SPAN_BUCKETS = 1 << 15,
    PM_SPAN_BUCKET_SIZE = 8,
    PM_SPAN_RING_SIZE = 1 << 18,
};

// A thread is named by its Linux id in the JVM's own namespace, or by this bit and the Java id of a
// virtual thread.
#define PM_SPAN_VIRTUAL (UINT64_C(1) << 63)

// Each field is 0 while it is unused.
typedef struct {
    uint64_t thread, start;
} pm_open_call;

typedef struct {
    uint64_t thread, start, end;
} pm_call_span;

// When threads were inside traced calls, on the host's CLOCK_MONOTONIC. Of nested calls, the
// outermost counts. Its size is fixed, however many calls never end.
typedef struct {
    uint64_t written; // calls that have been put into the ring, which overwrites the oldest
    uint64_t crowded; // calls that found their bucket full, and so show only once they have ended
    uint64_t end;     // when the agent stopped; 0 until then
    uint64_t padding[5];
    pm_open_call open[PM_SPAN_BUCKETS][PM_SPAN_BUCKET_SIZE]; // by the thread, modulo the buckets
    pm_call_span ring[PM_SPAN_RING_SIZE]; // calls that ended and were slow enough
} pm_spans;

// The bucket of a duration, counted over all rows.
static inline unsigned pm_tally_bucket(uint64_t duration) {
    if (duration < PM_TALLY_BUCKETS) {
        return (unsigned)duration;
    }
    unsigned shift = 63 - (unsigned)__builtin_clzll(duration) - PM_TALLY_ROW_BITS;
    return shift * PM_TALLY_BUCKETS + (unsigned)(duration >> shift);
}

// The duration in the middle of a bucket.
static inline uint64_t pm_tally_bucket_middle(unsigned bucket) {
    if (bucket < PM_TALLY_BUCKETS) {
        return bucket;
    }
    unsigned shift = bucket / PM_TALLY_BUCKETS - 1;
    uint64_t lowest = (uint64_t)(PM_TALLY_BUCKETS + bucket % PM_TALLY_BUCKETS) << shift;
    return lowest + (UINT64_C(1) << shift) / 2;
}

// Splits CLASS.METHOD, CLASS#METHOD or CLASS::METHOD. Returns the method, or null when the text is
// no pattern.
static inline const char *pm_trace_pattern_split(const char *pattern, size_t *class_size) {
    const char *method = pattern + strlen(pattern);
    while (method > pattern && strchr(".#:", method[-1]) == NULL) {
        method--;
    }
    size_t separator = method - pattern > 1 && method[-1] == ':' && method[-2] == ':' ? 2 : 1;
    if ((size_t)(method - pattern) <= separator || *method == '\0' || strchr(pattern, '(')) {
        return NULL;
    }
    *class_size = (size_t)(method - pattern) - separator;
    return method;
}

#define PM_TRACE_PATTERN_FORM                                                                      \
    "a pattern is CLASS.METHOD without parameters, such as com.shop.Cart.total or com.shop.*.get*"
