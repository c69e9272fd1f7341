// What is known of each address that a walk has met in one JVM, worked out once. Processes without
// generated code share one pm_sites.
#pragma once

#include "base/table.h"
#include "unwind/cfi.h"
#include "unwind/follow.h"
#include "unwind/unwind.h"

G_BEGIN_DECLS

typedef enum {
    PM_SITE_INVALID, // no known code is there, or no call returns there
    PM_SITE_BODY,    // of a compiled method, whose frame is whole
    PM_SITE_DEOPTIMISED,
    PM_SITE_INTERPRETER,
    PM_SITE_STUB,    // any other generated code, prologues and epilogues included
    PM_SITE_CALLING, // a method's own call stub, which is no frame of its own
    PM_SITE_NATIVE,
    PM_SITE_BARRIER, // stands for the frames of a virtual thread that are still on the heap
} pm_site_kind;

typedef struct {
    uint64_t address;
    uint64_t from, until;
    pm_module *module; // of native code
    uint32_t offset;   // in the module's file; in a deoptimised frame, of its real address
    uint32_t frame_size;
    uint32_t rule;        // its place in pm_sites.rules
    uint32_t place;       // its own in pm_sites.sites
    uint32_t last_caller; // the place of the site to which its frame returned last time
    uint8_t kind;         // pm_site_kind
    bool links;           // fp points at a compiled method's frame
    bool enters;          // the method through which a carrier enters a virtual thread
    bool yields;          // the one through which a virtual thread leaves it
} pm_site;

typedef struct {
    uint64_t address;
    pm_method_match match;
} pm_method_site;

typedef struct {
    pm_table by_address[2]; // return addresses, and interrupted instructions
    GArray *sites;
    pm_table rules_by_hash;
    GArray *rules; // few are different, so they stay in the processor's cache
    pm_table methods_by_address;
    GArray *methods;
    GHashTable *tables; // pm_module * to pm_cfi *; shared
    pm_follower follower;
} pm_sites;

// `tables` is borrowed.
pm_sites *pm_sites_new(GHashTable *tables);
void pm_sites_free(pm_sites *sites);
// Whether it has grown so large that it should be replaced.
bool pm_sites_are_full(const pm_sites *sites);

pm_cfi *pm_sites_cfi(pm_sites *sites, pm_module *module);
// The rule at an instruction of generated code that is not a compiled method.
pm_rule pm_sites_stub_rule(pm_sites *sites, const pm_facts *facts, uint32_t offset, bool is_top);

// `is_top` is true for an interrupted instruction, and false for a return address. The results
// are valid until the next look-up.
const pm_site *pm_sites_find(pm_sites *sites, const pm_unwind_target *target, uint64_t address,
                             bool is_top);
// The same for the address to which a frame at `callee` returns, and quicker.
const pm_site *pm_sites_find_caller(pm_sites *sites, const pm_unwind_target *target,
                                    const pm_site *callee, uint64_t address);
const pm_method_site *pm_sites_find_method(pm_sites *sites, const pm_unwind_target *target,
                                           uint64_t address);

static inline const pm_rule *pm_sites_rule(const pm_sites *sites, uint32_t place) {
    return &g_array_index(sites->rules, pm_rule, place);
}

G_END_DECLS
