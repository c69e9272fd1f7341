// What the path of a mapping tells, as the kernel or perf gives it.
#pragma once

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

// The length of the path without the " (deleted)" that the kernel adds when the file is gone.
size_t pm_mapped_path_length(const char *path);
// The last component without that mark. The caller frees it.
char *pm_mapped_path_name(const char *path);
// Whether the file is HotSpot.
bool pm_mapped_path_is_libjvm(const char *path);
// Whether it is memory without a file, where generated code lives.
bool pm_mapped_path_is_anonymous(const char *path);
// Whether it is a memfd, which may hold either a library or generated code.
bool pm_mapped_path_is_memfd(const char *path);

G_END_DECLS
