// A record that the sampler has copied, and may hand out many times: a long wait's stack is kept
// once. Any thread may take and drop references.
#pragma once

#include "record/copy.h"

G_BEGIN_DECLS

typedef struct {
    pm_record *record;
    size_t size;
} pm_kept_record;

static inline pm_kept_record *pm_kept_record_new(const pm_record *record,
                                                 const pm_recording *recording) {
    pm_kept_record *kept = (pm_kept_record *)g_atomic_rc_box_alloc(sizeof *kept);
    kept->record = pm_record_copy(record, recording, &kept->size);
    return kept;
}

static inline void pm_kept_record_clear(void *kept) {
    g_free(((pm_kept_record *)kept)->record);
}

static inline void pm_kept_record_unref(pm_kept_record *kept) {
    if (kept != NULL) {
        g_atomic_rc_box_release_full(kept, pm_kept_record_clear);
    }
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_kept_record, pm_kept_record_unref)

G_END_DECLS
