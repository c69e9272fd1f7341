// Everything that runs while the kernel samples. It has no thread or lock of its own.
#pragma once

#include "sampler/bpf_level.h"
#include "sampler/outbox.h"

G_BEGIN_DECLS

typedef struct pm_collector pm_collector;

// It borrows its arguments. `bpf` is null at the lower levels, and `cgroup` is the scope's open
// folder, or -1. `epoll` gets an edge when it is time to call pm_collector_collect.
typedef struct {
    const pm_sampling_plan *plan;
    const pm_sampler_ability *ability;
    const pm_scope *scope;
    int cgroup;
    pm_bpf_level *bpf;
    pm_outbox *outbox;
    GStrvBuilder *warnings; // used only during the calls that add a process or report
    int epoll;
} pm_collector_setup;

pm_collector *pm_collector_new(const pm_collector_setup *setup, GError **error);
void pm_collector_free(pm_collector *collector);

// Takes in a process and its descendants.
bool pm_collector_add_process(pm_collector *collector, pid_t pid, GError **error);
// Returns the time from which samples count.
uint64_t pm_collector_start(pm_collector *collector);
// Puts out the kernel's records up to now, and returns that time.
uint64_t pm_collector_collect(pm_collector *collector);
// Collects, and does the work that is due. Returns when the next is.
uint64_t pm_collector_work(pm_collector *collector);
// Puts out everything up to now, waits included, and returns that time.
uint64_t pm_collector_cut(pm_collector *collector);

// Adds the losses since the last call to the recording's.
void pm_collector_report_losses(pm_collector *collector, pm_recording *recording);
// Adds sentences on what the samples lack, since the last call and up to the last cut.
void pm_collector_report_warnings(pm_collector *collector);

G_END_DECLS
