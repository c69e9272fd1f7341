// The perf events that write into perf's rings. Without BPF they give every record. With it they
// give only mappings, which BPF cannot see.
#pragma once

#include "sampler/losses.h"
#include "sampler/sorter.h"

G_BEGIN_DECLS

typedef struct pm_watches pm_watches;

// It borrows its arguments, and puts its records into `sorter`. `epoll` is as for the rings.
pm_watches *pm_watches_new(const pm_sampling_plan *plan, pm_sampler_level level, int epoll,
                           pm_record_sorter *sorter, pm_sampler_losses *losses, GError **error);
void pm_watches_free(pm_watches *watches);

// The kernel plants a probe only in processes that have its event. Call it before the next two.
void pm_watches_add_probe(pm_watches *watches, const struct perf_event_attr *probe);
// Watches every CPU, for the cgroup whose folder is open as `cgroup`, or else the host (-1).
bool pm_watches_add_cpus(pm_watches *watches, int cgroup, GError **error);
// Watches the threads of a process, and all that they start. That takes a descriptor for each
// thread on each CPU, and slows each of its context switches by a microsecond or two. So `complete`
// is false, and at most the main thread is watched, if BPF samples it and it has other threads, or
// if no samples depend on it and it would take too many descriptors.
bool pm_watches_add_process(pm_watches *watches, pid_t pid, bool *complete, GError **error);

void pm_watches_drain(pm_watches *watches);
// Closes the events whose threads have ended, with all that they started.
void pm_watches_close_ended(pm_watches *watches);
// The second closes the events that were open at the call of the first, with all their heirs.
uint32_t pm_watches_mark(const pm_watches *watches);
void pm_watches_close_up_to(pm_watches *watches, uint32_t mark);
// The nanoseconds for which threads with a timer of their own have run so far.
uint64_t pm_watches_cpu_time(const pm_watches *watches);

G_END_DECLS
