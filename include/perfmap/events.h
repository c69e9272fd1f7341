// How the agent hands the events that it samples to the tool.
//
// The tool sends one request over a link (perfmap/link.h). The agent answers with memory that holds
// a ring, and samples until the tool stops writing or dies. Several tools may listen at once: each
// has its own ring, and all get the samples of the finest interval that any has asked for.
#pragma once

#include <stdint.h>

#define PM_OPTION_EVENTS_SOCKET "events_socket"

typedef enum {
    PM_AGENT_ALLOC = 1 << 0,
    PM_AGENT_LIVE = 1 << 1,
    PM_AGENT_LOCK = 1 << 2,
    PM_AGENT_NATIVE_MEMORY = 1 << 3,
    // The sampler has the threads of Linux. The agent adds the virtual threads that are unmounted.
    PM_AGENT_WALL = 1 << 4,
    PM_AGENT_OFF_CPU = 1 << 5,
} pm_agent_event;

enum {
    PM_AGENT_EVENT_COUNT = 6,
    PM_EVENTS_VERSION = 1,
    PM_EVENTS_MAX_CALLS = 2048,
    PM_EVENTS_MAX_COPY = 128 << 10,
    PM_EVENT_RING_SIZE = 16 << 20,      // with native-memory, whose samples are copies of stacks
    PM_EVENT_RING_SMALL_SIZE = 4 << 20, // without
    PM_EVENT_RING_OFFSET = 4096,        // of the messages, in the memory
    PM_EVENT_ALIGNMENT = 8,
};

enum {
    PM_ALLOC_INTERVAL = 512 << 10, // also the JVM's own default
    PM_NATIVE_MEMORY_INTERVAL = 64 << 10,
    PM_LOCK_INTERVAL = 100000,
};

typedef struct {
    uint32_t version;
    uint32_t events; // pm_agent_event
    // Between samples; 0 for each event's default. It is in bytes, and so not for `lock`, if there
    // is an event of bytes.
    uint64_t interval;
} pm_events_request;

// The interval that a request means for an event; 0 for one that has none.
static inline uint64_t pm_events_request_interval(const pm_events_request *request,
                                                  unsigned event) {
    const unsigned of_bytes = PM_AGENT_ALLOC | PM_AGENT_LIVE | PM_AGENT_NATIVE_MEMORY;
    uint64_t given = request->interval;
    switch (event) {
    case PM_AGENT_ALLOC:
    case PM_AGENT_LIVE:
        return given != 0 ? given : (uint64_t)PM_ALLOC_INTERVAL;
    case PM_AGENT_NATIVE_MEMORY:
        return given != 0 ? given : (uint64_t)PM_NATIVE_MEMORY_INTERVAL;
    case PM_AGENT_LOCK:
        return given != 0 && (request->events & of_bytes) == 0 ? given : (uint64_t)PM_LOCK_INTERVAL;
    default:
        return 0;
    }
}

// Why an event is missing, or incomplete.
typedef enum {
    PM_LACKS_HEAP_SAMPLING = 1 << 0,   // the JDK is older than 11
    PM_LACKS_HEAP_SAMPLER = 1 << 1,    // the JVM has only one, and another agent holds it
    PM_LACKS_MONITORS = 1 << 2,        // the JVM does not report them
    PM_LACKS_PARKS = 1 << 3,           // java.util.concurrent's locks cannot be followed
    PM_LACKS_INTERCEPTION = 1 << 4,    // calls of malloc cannot be followed
    PM_LACKS_VIRTUAL_THREADS = 1 << 5, // the JDK does not list all of them
} pm_event_lack;

// The start of the memory. Positions count bytes from the start of time, and are read and written
// atomically, like the other fields.
//
// A writer moves `head`, fills its message, and stores the size last. The tool reads up to the
// first message without a size, zeroes what it has read, and moves `tail`. No message wraps round.
typedef struct {
    // The agent's.
    uint64_t head;
    uint64_t lost_samples, lost_releases; // for want of room
    uint64_t lacks;                       // pm_event_lack
    uint64_t collections;                 // not 0 once `live` has seen one
    uint64_t to_next_cache_line[3];
    // The tool's.
    uint64_t tail;
    uint64_t reported_until; // memory that was held before this time need not be followed any more
} pm_event_ring;

typedef enum {
    PM_MESSAGE_PADDING = 1, // only `size` and `kind`
    PM_MESSAGE_CALLS,       // a sample, whose stack is an array of pm_event_call
    PM_MESSAGE_COPY,     // a sample, whose stack is pm_event_registers and the bytes from `sp` on
    PM_MESSAGE_SURVIVED, // object `id` was alive after a collection
    PM_MESSAGE_FREED,    // object or block `id` is gone
    PM_MESSAGE_UNMAPPED, // `length` bytes from address `id` on are gone
    PM_MESSAGE_CODE,     // a line of /proc/self/maps follows, as a signature does in a sample
} pm_event_message_kind;

// Bits.
typedef enum {
    PM_SAMPLE_TRUNCATED = 1 << 0,
    PM_SAMPLE_BLOCKED = 1 << 1,
    PM_SAMPLE_RUNNABLE = 1 << 2,
    PM_SAMPLE_OF_CLASS_OBJECT = 1 << 3, // the lock is the Class of the type that is named
} pm_event_flag;

// In a sample there follow the signature of the object's class and the name of the virtual thread,
// each with a terminator and possibly empty, and then the stack.
typedef struct {
    uint32_t size; // of all that, padded to PM_EVENT_ALIGNMENT
    uint8_t kind;
    uint8_t event; // one pm_agent_event
    uint16_t flags;
    uint32_t tid; // in the JVM's namespace; 0 for an unmounted thread
    uint32_t stack_size;
    uint64_t time;           // the JVM's CLOCK_MONOTONIC
    uint64_t weight;         // what the sample stands for: bytes or nanoseconds
    uint64_t id;             // of an object; the address of a block or mapping
    uint64_t length;         // of a mapping; else 0
    uint64_t virtual_thread; // its Java id, or 0
} pm_event_message;

// Innermost first.
typedef struct {
    uint64_t method; // the address of HotSpot's Method, or 0
    int64_t bci;
} pm_event_call;

// As they will be when the allocating function has returned.
typedef struct {
    uint64_t fp, sp, pc;
} pm_event_registers;
