// The agent's side of the tally (perfmap/trace.h). At most one is open. One thread at a time opens
// and closes it; any thread may call the rest at any time, and none of it calls the JVM.
#pragma once

#include "perfmap/trace.h"
#include "sites.h"

// Returns a descriptor for the tool, which the caller closes; or -1 with the cause in errno.
int pm_tally_open(const pm_trace_request *request);
// Starts the counting, for all methods at once.
void pm_tally_start(void);
// Waits for the threads that are counting, and gives the memory back.
void pm_tally_close(void);
// The open tally's pm_trace_match of each pattern.
uint8_t *pm_tally_matches(void);

// Has the calls of a method counted, or with a refusal, says why they cannot be.
void pm_tally_add_method(pm_trace_site *site, const char *refusal);
// Whether a method of the boot loader's is among those that are counted.
bool pm_tally_has_jdk_method(void);

// The open tally's pm_trace_flag, or 0. A call that meets a tally's start may see it too late.
extern atomic_uint pm_tally_flags;

static inline bool pm_tally_wants(pm_trace_flag flag) {
    return (atomic_load_explicit(&pm_tally_flags, memory_order_relaxed) & flag) != 0;
}

typedef struct {
    const void *address; // any that differs between running threads of Linux
    uint64_t id;         // as pm_spans names it; 0 when no spans are wanted
} pm_tally_thread;

typedef struct {
    uint64_t start;    // in ticks
    uint64_t duration; // in nanoseconds
    bool threw;
    bool opened_span; // what pm_tally_count_start returned
} pm_tally_end;

bool pm_tally_count_start(const pm_trace_site *site, pm_tally_thread thread);
// Returns the tally's number if it wants this call's stack, else 0.
unsigned pm_tally_count_end(const pm_trace_site *site, pm_tally_thread thread,
                            const pm_tally_end *end);

// A call whose stack is wanted.
typedef struct {
    unsigned tally;
    const pm_trace_site *site;
    uint64_t end, duration;
    pm_buffer key; // equal only for calls of one site that have one stack and one thread name
} pm_tally_call;

// A stack, leaf first. A frame is a 32-bit line and the four strings of PM_TALLY_FRAME.
typedef struct {
    pm_buffer frames;
    bool truncated;
    const char *thread;
    uint64_t thread_id;
} pm_tally_stack;

// With a null `stack`, returns false when the call's key is new and its stack must be given.
// A call for which there is no room is left out; the tool sees that from the counts.
bool pm_tally_add_call(const pm_tally_call *call, const pm_tally_stack *stack);
