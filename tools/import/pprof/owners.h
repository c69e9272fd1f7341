// Whose a sample is, by the labels that we write.
#pragma once

#include "base/interner.h"
#include "import/pprof/message.h"
#include "record/record.h"

// The strings are the message's.
typedef struct {
    uint32_t pid, tid;
    const char *process, *thread; // null when there is no such label
    pm_process_labels labels;
    bool is_virtual;
} pm_pprof_owner;

// Each distinct list of labels is unpacked once.
typedef struct {
    const Pprof__Profile *message; // borrowed
    GString *key;
    pm_interner keys;
    GArray *owners; // by key
} pm_pprof_owners;

void pm_pprof_owners_init(pm_pprof_owners *owners, const Pprof__Profile *message);
void pm_pprof_owners_clear(pm_pprof_owners *owners);

// Valid until the next call. Null when a label is damaged.
const pm_pprof_owner *pm_pprof_owners_find(pm_pprof_owners *owners, const Pprof__Sample *sample);
