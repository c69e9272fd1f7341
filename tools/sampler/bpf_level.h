// The tool's half of the BPF level: loads the programs, attaches them, and empties their ring.
// Nothing is pinned, so the kernel unloads them when the tool ends, in whatever way.
#pragma once

#include "sampler/ledger.h"
#include "sampler/watches.h"

G_BEGIN_DECLS

typedef struct pm_bpf_level pm_bpf_level;

// Loads the programs that the plan needs. Returns null with the reason and its fix in `refusal`.
// `cgroup` is the scope's open folder, or -1.
pm_bpf_level *pm_bpf_level_load(const pm_sampling_plan *plan, pm_scope_kind scope, int cgroup,
                                char **refusal);
void pm_bpf_level_free(pm_bpf_level *level);

// What the attached programs work with. All is borrowed.
typedef struct {
    int epoll; // gets an edge when the ring fills, or a process is forked
    pm_record_sorter *sorter;
    pm_wait_ledger *ledger;
    pm_watches *watches;
    pm_sampler_losses *losses;
} pm_bpf_outputs;

// From then on it reports threads and processes; samples come with pm_bpf_level_start_sampling.
bool pm_bpf_level_attach(pm_bpf_level *level, const pm_bpf_outputs *outputs, GError **error);
void pm_bpf_level_start_sampling(pm_bpf_level *level);

// For PM_SCOPE_PROCESSES. The programs add its future children by themselves.
void pm_bpf_level_add_process(pm_bpf_level *level, pid_t pid);
void pm_bpf_level_remove_process(pm_bpf_level *level, pid_t pid);
// `layout` is a pm_virtual_layout. One that is too short is ignored.
void pm_bpf_level_set_layout(pm_bpf_level *level, pid_t pid, const void *layout, size_t size);

void pm_bpf_level_drain(pm_bpf_level *level);
// Call it whenever the ledger begins a sweep, and then the next for each process.
void pm_bpf_level_begin_sweep(pm_bpf_level *level);
void pm_bpf_level_sweep(pm_bpf_level *level, pid_t pid);

G_END_DECLS
