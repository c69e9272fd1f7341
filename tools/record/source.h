// Anything that gives records: a file, the kernel, or an agent. A source belongs to one thread.
// Each kind of source has this as its first member.
#pragma once

#include "base/status.h"
#include "record/record.h"

G_BEGIN_DECLS

typedef struct pm_record_source pm_record_source;

struct pm_record_source {
    // A file's source owns it. Live sources share their caller's, and add their events to it.
    pm_recording *recording;
    // Gives the next record, in time order. A live source never waits: it answers PM_READ_AGAIN
    // when it has none up to `horizon`, on CLOCK_MONOTONIC. A file's source ignores the horizon.
    pm_read_status (*next)(pm_record_source *source, uint64_t horizon, pm_record *record,
                           GError **error);
    void (*free)(pm_record_source *source);
};

static inline void pm_record_source_free(pm_record_source *source) {
    if (source != NULL) {
        source->free(source);
    }
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_record_source, pm_record_source_free)

G_END_DECLS
