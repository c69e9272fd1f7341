// Stores records as a perf.data that reads back as the same records: see saved.h. It takes samples
// that have been walked, so the file holds none of the program's data. No call but the last waits
// for the disk. A writer belongs to one thread.
#pragma once

#include "record/record.h"

G_BEGIN_DECLS

typedef struct pm_perfdata_writer pm_perfdata_writer;

// `fd` and `recording` are borrowed. Nothing is written before the first record.
pm_perfdata_writer *pm_perfdata_writer_new(int fd, const pm_recording *recording);
// Finishes it too, if that was not done, without saying how that went.
void pm_perfdata_writer_free(pm_perfdata_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_perfdata_writer, pm_perfdata_writer_free)

// Of a stack copy, only the call chain beside it is kept. Switches are left out.
void pm_perfdata_writer_add(pm_perfdata_writer *writer, const pm_record *record);
// Sends what has been added on its way to the disk, so that it outlives this process.
void pm_perfdata_writer_flush(pm_perfdata_writer *writer);
// Adds the recording's losses and warnings, and waits for the disk. Nothing can be added after it.
bool pm_perfdata_writer_finish(pm_perfdata_writer *writer, GError **error);

G_END_DECLS
