// Records that outlive the next call on their source.
#pragma once

#include "record/record.h"

G_BEGIN_DECLS

// A copy of the record and all that it points to, in one block for g_free. `size`, which may be
// null, gets the block's size.
pm_record *pm_record_copy(const pm_record *record, const pm_recording *recording, size_t *size);

G_END_DECLS
