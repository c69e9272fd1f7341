// Turns a recording's records into profiles. A pm_resolver belongs to one thread.
#pragma once

#include "base/file.h"
#include "import/perfdata/writer.h"
#include "profile/profile.h"
#include "record/source.h"

G_BEGIN_DECLS

typedef enum { PM_WEIGHT_AUTO, PM_WEIGHT_SAMPLES, PM_WEIGHT_PERIOD } pm_weight;

// All zero is the default. Strings and `files` are borrowed for the resolver's life.
typedef struct {
    unsigned detail;   // pm_detail
    const char *event; // keep only this one
    pm_weight weight;
    uint64_t from, to; // nanoseconds after the first sample; `to` 0 is the end
    bool off_cpu;      // weigh each sample by the time until its thread runs again
    bool series;       // several profiles will be taken, and must show the same event
    const char *jit_dir, *symfs, *kallsyms;
    // The source of every binary, map and journal; null for this machine, jit_dir and symfs.
    // A process's journal is asked for as /tmp/perf-PID.journal with the recording's PID,
    // whatever it is called in its own namespace. So are its map and jitdump.
    pm_files *files;
    // Gets every record once it has been walked; or null. Not with `off_cpu`.
    pm_perfdata_writer *save;
    // Called now and then with the share of the input that has been read.
    void (*progress)(double share);
} pm_resolve_options;

// Reads a source to its end. It must be one that never answers PM_READ_AGAIN.
pm_profile *pm_resolve_source(pm_record_source *source, const pm_resolve_options *options,
                              GError **error);

typedef struct pm_resolver pm_resolver;

// `recording` is borrowed.
pm_resolver *pm_resolver_new(const pm_recording *recording, const pm_resolve_options *options);
void pm_resolver_free(pm_resolver *resolver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_resolver, pm_resolver_free)

// Takes records in time order.
void pm_resolver_add(pm_resolver *resolver, const pm_record *record);
// For live use: catches up with the journals. Call it before each batch of records.
void pm_resolver_refresh(pm_resolver *resolver);
// For live use: no record up to `time` is outstanding, so the profile lasts until then. Before
// the first sample, it says when the first profile starts.
void pm_resolver_advance(pm_resolver *resolver, uint64_t time);
// For live use: frees all that is known of a process which can have no more records.
void pm_resolver_forget_process(pm_resolver *resolver, uint32_t pid);
// Keeps the binaries and kernel symbols that the taken profiles needed, for --symfs and --kallsyms.
bool pm_resolver_save_symbols(const pm_resolver *resolver, const char *symfs, const char *kallsyms,
                              GError **error);
// The profile of the samples added since the last call, which are then forgotten.
pm_profile *pm_resolver_take(pm_resolver *resolver, GError **error);

G_END_DECLS
