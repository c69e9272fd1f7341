// An unpacked pprof profile.
#pragma once

#include "profile/pprof.h"

#include <glib.h>

static inline void pm_pprof_sample_free(Pprof__Sample *sample) {
    pprof__sample__free_unpacked(sample, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof__Sample, pm_pprof_sample_free)

// "" for an index that is out of range.
static inline const char *pm_pprof_string(const Pprof__Profile *message, int64_t index) {
    return (uint64_t)index < message->n_strings ? message->strings[index] : "";
}

// What follows `prefix` in the first comment that starts with it, or null.
static inline const char *pm_pprof_comment(const Pprof__Profile *message, const char *prefix) {
    for (size_t i = 0; i < message->n_comments; i++) {
        const char *comment = pm_pprof_string(message, message->comments[i]);
        if (g_str_has_prefix(comment, prefix)) {
            return comment + strlen(prefix);
        }
    }
    return NULL;
}
