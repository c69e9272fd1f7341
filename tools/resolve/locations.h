// Locations: what an address meant when it was sampled. Each is found once, and named later.
#pragma once

#include "resolve/tasks.h"
#include "unwind/unwind.h"

G_BEGIN_DECLS

typedef enum {
    PM_AT_CODE,        // generated code
    PM_AT_INTERPRETED, // a Java method that the interpreter runs
    PM_AT_NATIVE,
    PM_AT_KERNEL,
    PM_AT_UNKNOWN_CODE, // generated code without a name
    PM_AT_AMBIGUOUS,
    PM_AT_OWNER,   // a process or thread: the root of its stacks
    PM_AT_MARK,    // a frame that says what is not known
    PM_AT_GAP,     // a frame-pointer chain skipped, or may have skipped, a caller here
    PM_AT_CARRIED, // a whole stack from the previous interval: see waits.h
} pm_location_kind;

typedef struct {
    union {
        const pm_code *code;
        const pm_method *method;
        pm_module *module;
        const char *name; // of a mark, or of kernel code that was made at run time
    };
    union {
        pm_runtime *runtime; // of generated and interpreted code
        uint64_t address;    // in the kernel, or the offset in a module's file
    };
    uint64_t last;  // the runtime's time until which its address keeps this meaning
    uint32_t value; // the offset in generated code, a line, a profile's thread or a carried node
    uint8_t kind;   // pm_location_kind
    uint8_t link;   // pm_link
    bool root;      // no frame lies outside this one, or there is no telling
} pm_location;

// Locations that every table has. Id 0 is none.
enum {
    PM_LOCATION_UNMAPPED = 1, // not an address of code
    PM_LOCATION_TRUNCATED,
    PM_LOCATION_FOREIGN,
    PM_LOCATION_SKIPPED,
    PM_LOCATION_MAYBE_SKIPPED,
};

static inline bool pm_location_is_gap(uint32_t id) {
    return id == PM_LOCATION_SKIPPED || id == PM_LOCATION_MAYBE_SKIPPED;
}

typedef struct {
    GArray *all; // pm_location
    pm_unwinder *unwinder;
    GHashTable *runtimes; // that any location refers to
    pm_table kernel, owners, methods, lines;
} pm_locations;

// `unwinder` is borrowed.
void pm_locations_init(pm_locations *locations, pm_unwinder *unwinder);
void pm_locations_clear(pm_locations *locations);

static inline const pm_location *pm_location_at(const pm_locations *locations, uint32_t id) {
    return &g_array_index(locations->all, pm_location, id);
}

uint32_t pm_locations_add(pm_locations *locations, pm_location location);

// Keeps the runtime alive as long as the locations, and returns it.
pm_runtime *pm_locations_hold(pm_locations *locations, pm_runtime *runtime);

// How an address came to be in a stack.
typedef enum {
    PM_ADDRESS_LEAF,   // the sampled instruction, at the start of a frame-pointer chain
    PM_ADDRESS_CALL,   // inside a call, further along that chain
    PM_ADDRESS_WALKED, // from a stack copy, so that frame pointers do not matter
} pm_address_role;

// The location of a user address at a time on the process's runtime's clock.
uint32_t pm_locations_of_user(pm_locations *locations, pm_process *process, uint64_t address,
                              pm_address_role role, uint64_t time);
uint32_t pm_locations_of_method(pm_locations *locations, pm_runtime *runtime,
                                const pm_method *method, uint32_t line);
uint32_t pm_locations_of_kernel(pm_locations *locations, uint64_t address);
// For a thread id of the profile that is being made.
uint32_t pm_locations_of_owner(pm_locations *locations, uint32_t thread);

// For live use, when journals have grown: has every answer that came from one checked again.
void pm_locations_expire(pm_locations *locations);

G_END_DECLS
