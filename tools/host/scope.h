// Which processes a live recording covers.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

G_BEGIN_DECLS

typedef enum {
    PM_SCOPE_PROCESSES, // `pids`, and all that descend from them
    PM_SCOPE_CGROUP,    // `cgroup`, and the cgroups below it
    PM_SCOPE_HOST,
} pm_scope_kind;

// Its pointers are borrowed.
typedef struct {
    pm_scope_kind kind;
    const pid_t *pids;
    size_t pid_count;
    const char *cgroup; // its folder
} pm_scope;

// Whether the scope's cgroup, if it has one, is one.
bool pm_scope_check(const pm_scope *scope, GError **error);
// The processes that are in the scope now, as pid_t, each once.
GArray *pm_scope_list(const pm_scope *scope);

G_END_DECLS
