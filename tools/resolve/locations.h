// Finds and names locations (step.h), each once, and defines them to the profile's builder.
#pragma once

#include "resolve/conveyor.h"
#include "resolve/java_frames.h"
#include "resolve/names.h"
#include "resolve/tasks.h"
#include "unwind/unwind.h"

G_BEGIN_DECLS

// How long an address keeps its meaning.
typedef struct {
    const pm_code *code;
    uint64_t last; // on the runtime's clock
} pm_lease;

typedef struct {
    pm_profile *profile;
    pm_conveyor *conveyor;
    pm_names *names;
    pm_unwinder *unwinder;
    pm_java_frames *java;
    GArray *leases;       // pm_lease, by location
    GArray *frames;       // of the location being named
    bool inlines;         // its code has inlined frames somewhere
    GHashTable *runtimes; // that were sampled
    bool live;            // journals still grow, so every answer from one may expire
    pm_table kernel, owners, methods, lines;
} pm_locations;

// All arguments are borrowed.
void pm_locations_init(pm_locations *locations, pm_profile *profile, pm_conveyor *conveyor,
                       pm_names *names, pm_unwinder *unwinder);
void pm_locations_clear(pm_locations *locations);

// Keeps the runtime alive as long as the locations, since code is remembered by its address.
void pm_locations_hold(pm_locations *locations, pm_runtime *runtime);

// How an address came to be in a stack, as flags. Frame pointers matter only in a chain.
enum {
    PM_ADDRESS_CHAINED = 1 << 0, // in a frame-pointer chain
    PM_ADDRESS_LEAF = 1 << 1,    // at the start of that chain, and so not inside a call
    // Where a timer interrupted the thread. That is just past the instruction that took the time.
    PM_ADDRESS_TIMED = 1 << 2,
    PM_ADDRESS_BITS = 3,
};
typedef unsigned pm_address_role;

// The runtime's time until which the step's address keeps its meaning.
static inline uint64_t pm_locations_last(const pm_locations *locations, pm_step_id step) {
    return step & PM_STEP_EXPIRES
               ? g_array_index(locations->leases, pm_lease, pm_step_location(step)).last
               : UINT64_MAX;
}

static inline pm_table *pm_address_table(pm_process *process, pm_address_role role) {
    return role & (PM_ADDRESS_LEAF | PM_ADDRESS_TIMED) ? &process->leaves : &process->calls;
}

// The key of an address in that table. No user address needs the top bits.
static inline uint64_t pm_address_key(uint64_t address, pm_address_role role) {
    return address >> (64 - PM_ADDRESS_BITS) == 0 ? address << PM_ADDRESS_BITS | role : UINT64_MAX;
}

pm_step_id pm_locations_find(pm_locations *locations, pm_process *process, uint64_t address,
                             pm_address_role role, uint64_t time);

// The step for a user address, at a time on the clock of the process's runtime, which must be held.
static inline pm_step_id pm_locations_of_user(pm_locations *locations, pm_process *process,
                                              uint64_t address, pm_address_role role,
                                              uint64_t time) {
    pm_step_id step = pm_table_get(pm_address_table(process, role), pm_address_key(address, role));
    return step != 0 && time <= pm_locations_last(locations, step)
               ? step
               : pm_locations_find(locations, process, address, role, time);
}

pm_step_id pm_locations_of_method(pm_locations *locations, pm_jit *jit, pm_java_frame frame);
pm_step_id pm_locations_of_kernel(pm_locations *locations, uint64_t address);
// The root of the stacks of one of the profile's threads.
pm_step_id pm_locations_of_owner(pm_locations *locations, uint32_t thread);

// For live use, when journals have grown: has every answer that came from one checked again.
void pm_locations_expire(pm_locations *locations);
// Names the kernel's locations, which wait until the end for their symbols.
void pm_locations_finish(pm_locations *locations);

G_END_DECLS
