#include "unwind/unwinder.h"

pm_unwinder *pm_unwinder_new(void) {
    pm_unwinder *unwinder = g_new0(pm_unwinder, 1);
    pm_sites_init(&unwinder->sites);
    return unwinder;
}

void pm_unwinder_free(pm_unwinder *unwinder) {
    if (unwinder != NULL) {
        pm_sites_clear(&unwinder->sites);
        g_free(unwinder);
    }
}

void pm_unwinder_skip_lines(pm_unwinder *unwinder) {
    unwinder->skip_lines = true;
}

void pm_unwinder_forget(pm_unwinder *unwinder) {
    pm_sites_forget(&unwinder->sites);
}
