// The agent's library file: finding it, and bringing it within a JVM's reach.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

// The absolute path of libperfmap.so: beside the running executable, as built, or in the library
// directory of its prefix, as installed.
char *pm_library_find(GError **error);

// Whether the process can load that very file by the same path.
bool pm_library_is_visible(const pm_process *process, const char *library);

typedef struct pm_library_copy pm_library_copy;

// Copies `library` into the process's root, as the process's user, under a new name.
pm_library_copy *pm_library_copy_new(const pm_process *process, const char *library,
                                     GError **error);
// Removes the copy. A JVM that has loaded it keeps it.
void pm_library_copy_free(pm_library_copy *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_library_copy, pm_library_copy_free)
// The copy's path as the process sees it.
const char *pm_library_copy_path(const pm_library_copy *copy);
// Whether a mapped file is such a copy.
bool pm_library_is_copy(const char *path);

G_END_DECLS
