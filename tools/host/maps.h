// The text of /proc/PID/maps.
#pragma once

#include "record/record.h"

G_BEGIN_DECLS

// The mappings of the process whose folder in /proc is `directory`, as pm_mapping. Paths are those
// of the kernel's own records: as the process would name them, "//anon" for plain memory, and with
// " (deleted)" at the end when the file is gone. The array owns them. It is empty when the process
// has ended, or the user may not inspect it.
GArray *pm_maps_read(int directory);
// The same from the file's text. `root` is the process's root folder as the reader sees it.
GArray *pm_maps_parse(const char *text, const char *root);
bool pm_maps_have_libjvm(const GArray *mappings);

G_END_DECLS
