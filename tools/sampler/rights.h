// Opens perf events, and says why the kernel refuses one, with a fix.
#pragma once

#include "sampler/sampler.h"

#include <linux/perf_event.h>

G_BEGIN_DECLS

// perf_event_open(2), without a group. Returns -1 with errno set.
int pm_perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned flags);
// An event that never counts, on CLOCK_MONOTONIC, which any user who may use perf can open.
struct perf_event_attr pm_perf_event_dummy(void);

// The better of the two levels of rings that this user may use. For the lower, `reason` says what
// keeps the kernel's code out.
bool pm_rights_find_rings(pm_sampler_ability *ability, GError **error);
// Whether this user may sample whole CPUs, as a cgroup and the host need.
bool pm_rights_check_cpus(const pm_scope *scope, GError **error);
// Fails with the reason for which opening an event on a process gave `cause`.
bool pm_rights_fail_for_process(pid_t pid, int cause, GError **error);
// The reason for which loading the BPF programs gave `cause`, with its fix.
char *pm_rights_explain_bpf(int cause);

G_END_DECLS
