// Decodes the kernel's records other than samples.
#pragma once

#include "import/perfdata/metadata.h"

typedef enum {
    PM_SIDEBAND_RECORD,
    PM_SIDEBAND_USER_CHAIN, // a deferred chain: in `record->sample.user`, for `cookie`
    PM_SIDEBAND_IGNORED,
    PM_SIDEBAND_DAMAGED,
} pm_sideband_result;

pm_sideband_result pm_sideband_decode(const pm_metadata *metadata, const pm_attr *attr, pm_raw raw,
                                      pm_record *record, uint64_t *cookie);
