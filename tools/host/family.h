// Notices the processes that descend from others, while they live. The cost follows the number of
// processes and threads that the machine starts, not the number that it runs.
#pragma once

#include <glib.h>
#include <sys/types.h>

G_BEGIN_DECLS

typedef struct pm_family pm_family;

// Watches for processes that start from now on.
pm_family *pm_family_new(void);
void pm_family_free(pm_family *family);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_family, pm_family_free)

// Makes a running process a member, whose children count.
void pm_family_add(pm_family *family, pid_t pid);
// The descendants that have started since the last call and still run, as pid_t, parents first.
// One whose parent has ended in the meantime is missed.
GArray *pm_family_poll(pm_family *family);

G_END_DECLS
