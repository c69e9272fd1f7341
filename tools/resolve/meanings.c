#include "resolve/meanings.h"

#include "base/memory.h"

#include <string.h>

void pm_meanings_init(pm_meanings *meanings) {
    meanings->all = g_array_new(FALSE, FALSE, sizeof(pm_meaning));
    meanings->more = g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void pm_meanings_clear(pm_meanings *meanings) {
    g_clear_pointer(&meanings->all, g_array_unref);
    g_clear_pointer(&meanings->more, g_array_unref);
}

void pm_meanings_define(pm_meanings *meanings, const pm_definition *definition,
                        const uint32_t *frames) {
    if (definition->location == meanings->all->len) {
        pm_array_extend(meanings->all, sizeof(pm_meaning));
    }
    pm_meaning *meaning = pm_meaning_of(meanings, definition->location);
    *meaning = (pm_meaning){.count = definition->count,
                            .inlines = definition->inlines,
                            .innermost = definition->innermost,
                            .function = definition->function,
                            .callee = UINT32_MAX};
    if (meaning->count > PM_FRAMES_AT_HAND) {
        meaning->frames[0] = meanings->more->len;
        g_array_append_vals(meanings->more, frames, meaning->count);
    } else if (meaning->count > 0) {
        memcpy(meaning->frames, frames, meaning->count * sizeof *frames);
    }
}
