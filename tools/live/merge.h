// Several live sources as one, in time order.
#pragma once

#include "record/source.h"

G_BEGIN_DECLS

// The sources share `recording`, and are borrowed. The result ends when all of them have. Of
// records with equal times, that of the earlier source comes first.
pm_record_source *pm_merge_new(pm_recording *recording, pm_record_source *const *sources,
                               size_t count);

G_END_DECLS
