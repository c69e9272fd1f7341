// Finds one profile's locations (step.h), each once, and hands them to the thread that names them.
#pragma once

#include "record/walked.h"
#include "resolve/names.h"
#include "resolve/pipeline.h"
#include "resolve/process_cache.h"

G_BEGIN_DECLS

typedef struct pm_locations pm_locations;

// `detail` is the profile's. The other arguments are borrowed.
pm_locations *pm_locations_new(unsigned detail, pm_pipeline *pipeline, pm_names *names,
                               pm_unwinder *unwinder);
void pm_locations_free(pm_locations *locations);

// How an address came to be in a stack, as flags. Frame pointers matter only in a chain.
enum {
    PM_ADDRESS_CHAINED = 1 << 0, // in a frame-pointer chain
    PM_ADDRESS_LEAF = 1 << 1,    // innermost, and so not inside a call
    // Where a timer interrupted the thread. That is just past the instruction that took the time.
    PM_ADDRESS_TIMED = 1 << 2,
    PM_ADDRESS_BITS = 3,
};
typedef unsigned pm_address_role;

// A process at one time, on its runtime's clock.
typedef struct {
    pm_process_cache *cache;
    uint64_t time;
} pm_moment;

static inline pm_table *pm_address_table(pm_process_cache *cache, pm_address_role role) {
    return role & PM_ADDRESS_LEAF ? &cache->leaves : &cache->calls;
}

// The key of an address in that table. No user address needs the top bits.
static inline uint64_t pm_address_key(uint64_t address, pm_address_role role) {
    return address >> (64 - PM_ADDRESS_BITS) == 0 ? address << PM_ADDRESS_BITS | role : UINT64_MAX;
}

pm_step_id pm_locations_find(pm_locations *locations, pm_moment moment, uint64_t address,
                             pm_address_role role, uint64_t *last);

// The step for a user address. Lowers `*last` to the last time for which it holds.
static inline pm_step_id pm_locations_of_user(pm_locations *locations, pm_moment moment,
                                              uint64_t address, pm_address_role role,
                                              uint64_t *last) {
    pm_step_id step = pm_process_cache_get(moment.cache, pm_address_table(moment.cache, role),
                                           pm_address_key(address, role), moment.time, last);
    return step != 0 ? step : pm_locations_find(locations, moment, address, role, last);
}

// The same for a word of a walked stack that is no address.
pm_step_id pm_locations_of_method(pm_locations *locations, pm_moment moment, uint64_t word,
                                  uint64_t *last);
pm_step_id pm_locations_of_kernel(pm_locations *locations, uint64_t address);
// For one of the recording's frames, which have their names already. It may be PM_STEP_HIDDEN.
pm_step_id pm_locations_of_named(pm_locations *locations, const pm_recording *recording,
                                 uint32_t frame);
pm_step_id pm_locations_of_label(pm_locations *locations, const char *label);
// The root of a thread's stacks. Replaces the owner's texts by copies that last.
pm_step_id pm_locations_of_owner(pm_locations *locations, pm_owner *owner);

// Names the kernel's locations, which wait until the end for their symbols.
void pm_locations_finish(pm_locations *locations);

G_END_DECLS
