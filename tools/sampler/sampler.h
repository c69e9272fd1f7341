// Samples processes through the kernel, and gives the samples as records, together with the
// mappings, threads and names that they depend on. Each sample has its final weight.
//
// Call it from one thread. It keeps a thread of its own, which empties the kernel's rings when the
// caller is busy, so a caller may stall for seconds and lose nothing.
#pragma once

#include "host/scope.h"
#include "record/source.h"

G_BEGIN_DECLS

// The events that are not in perf's spelling.
#define PM_EVENT_CPU "cpu"
#define PM_EVENT_WALL "wall"
#define PM_EVENT_OFF_CPU "off-cpu"

enum { PM_SAMPLER_FREQUENCY = 99, PM_SAMPLER_MAX_STACK = 1 << 20 };

// The sampler copies what it needs of these.
typedef struct {
    char **events;       // one name in each; at least one
    unsigned frequency;  // samples a second; 0 for `period`, or the event's default
    unsigned period;     // events or nanoseconds a sample; 0 for `frequency`, or the default
    bool frame_pointers; // follow them, and copy no stack of a running thread
    unsigned stack_size; // the most to copy; 0 for all that the level can
} pm_sampler_settings;

typedef enum {
    PM_SAMPLER_USER_RINGS, // perf's rings, for user code alone
    PM_SAMPLER_RINGS,      // perf's rings, with the kernel's code
    PM_SAMPLER_BPF,
} pm_sampler_level;

// The best level that the kernel and the user's rights allow. PERFMAP_SAMPLER=rings rules BPF out.
typedef struct {
    pm_sampler_level level;
    char *reason; // what stands in the way of a higher level, and the fix; null at the highest
} pm_sampler_ability;

// Finds out without sampling anything. Fails, with the fix, when no level works.
bool pm_sampler_probe(pm_sampler_ability *ability, GError **error);
void pm_sampler_ability_clear(pm_sampler_ability *ability);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pm_sampler_ability, pm_sampler_ability_clear)
// A few words for users, such as "BPF".
const char *pm_sampler_level_name(pm_sampler_level level);

// The names in one argument of `-e`. Commas inside perf's `pmu/a=1,b=2/` do not split, and a group
// such as `{a,b}:u` gives its members.
GStrv pm_sampler_split_events(const char *text);

typedef struct pm_sampler pm_sampler;

// Checks the settings, the events and the user's rights, and adds the events to `recording`, in
// their order and under the names given. A wildcard adds several. The recording must outlive the
// sampler. Nothing is sampled yet, and the scope's `pids` are not used.
pm_sampler *pm_sampler_new(const pm_sampler_settings *settings, const pm_scope *scope,
                           pm_recording *recording, GError **error);
void pm_sampler_free(pm_sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_sampler, pm_sampler_free)

// For PM_SCOPE_PROCESSES, before or after the start: adds a process with its descendants, present
// and future. To see all of a command, add it between its fork and its exec, and start before it
// goes on.
bool pm_sampler_add_process(pm_sampler *sampler, pid_t pid, GError **error);
// Returns the time from which it samples, or 0. Records that describe what already runs have an
// earlier time.
uint64_t pm_sampler_start(pm_sampler *sampler, GError **error);
// Lets samples of a JVM hold the frozen frames of virtual threads, until it ends or executes.
// `layout` is the pm_virtual_layout from its journal. Only the BPF level uses it.
void pm_sampler_set_layout(pm_sampler *sampler, pid_t pid, const void *layout, size_t size);
// A sample of a wait stands for the `period` before its time, which may be seconds. This gives all
// waits their samples up to now, and returns that time: call it at the end of each interval.
uint64_t pm_sampler_cut(pm_sampler *sampler);
// Cuts, and ends the sampling. No record is later than the time returned. The source answers
// PM_READ_END after its last record.
uint64_t pm_sampler_stop(pm_sampler *sampler);

// The sources live as long as the sampler, and pm_record_source_free does nothing to them.
// All records. Reading them also brings the recording's `lost` and `throttled` up to date.
pm_record_source *pm_sampler_source(pm_sampler *sampler);
// All records but the samples once more, for finding processes while they live: read it up to the
// present. It gives only what comes after the first call.
pm_record_source *pm_sampler_changes(pm_sampler *sampler);

const pm_sampler_ability *pm_sampler_ability_of(const pm_sampler *sampler);
// Sentences for the user on what the samples since the last call lack, such as CPU time that was
// used and not sampled, each with its fix. Call it after a cut or the stop.
GStrv pm_sampler_take_warnings(pm_sampler *sampler);

G_END_DECLS
