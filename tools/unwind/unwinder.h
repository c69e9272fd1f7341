// The state that the walker and the judge of frame-pointer chains share.
#pragma once

#include "unwind/walker.h"

struct pm_unwinder {
    GHashTable *sites;       // a pm_jit *, or null, to its pm_sites *
    GHashTable *tables;      // pm_module * to pm_cfi *
    pm_walked_frame *frames; // PM_MAX_WALK of them
};

// Valid until the next call.
pm_sites *pm_unwinder_sites(pm_unwinder *unwinder, const pm_jit *jit);
pm_cfi *pm_unwinder_cfi(pm_unwinder *unwinder, pm_module *module);
