// The state that the walker and the judge of frame-pointer chains share.
#pragma once

#include "unwind/sites.h"

// The largest stack copy has fewer words than this, and every frame but the first takes one.
enum { PM_MAX_WALK = 8192 };

struct pm_unwinder {
    pm_sites sites;
    bool skip_lines;
    pm_walked_frame frames[PM_MAX_WALK];
};
