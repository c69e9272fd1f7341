// The folder of `record --save`, which `resolve -i` reads. doc/record.md gives its layout.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

G_BEGIN_DECLS

#define PM_SAVED_RECORDING "perf.data"
#define PM_SAVED_KALLSYMS "kallsyms"
#define PM_SAVED_ROOT "root" // binaries and debug files, as for --symfs
// Marks a recording of context switches, which only perfmap 0.1 wrote.
#define PM_SAVED_OFF_CPU "off-cpu"

// A folder that is being written. Only its owner can read it.
typedef struct pm_saved pm_saved;

// `directory` must be new or empty.
pm_saved *pm_saved_new(const char *directory, GError **error);
// Removes what pm_saved_new made if nothing was recorded.
void pm_saved_free(pm_saved *saved);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_saved, pm_saved_free)

// The descriptor of its recording, which stays the folder's.
int pm_saved_recording(const pm_saved *saved);
// The path of one of the names above. The caller frees it.
char *pm_saved_path(const pm_saved *saved, const char *name);

// Adds a JVM's journal, from the descriptors of its successive files.
bool pm_saved_add_journal(pm_saved *saved, pid_t pid, const int *files, size_t count,
                          GError **error);
bool pm_saved_add_map(pm_saved *saved, pid_t pid, int map, GError **error);
// Adds the id that a thread has in its own PID namespace.
bool pm_saved_add_thread(pm_saved *saved, pid_t pid, pid_t tid, pid_t inner_tid, GError **error);

G_END_DECLS
