// Reads the samples in `perf script` text. Each distinct frame line is parsed once.
#pragma once

#include "import/text/kind.h"
#include "import/text/script_line.h"

// Strings live as long as the reader, and equal ones are the same pointer. Absent ones are "".
typedef struct {
    unsigned fields; // PM_FIELD_*
    const char *comm, *event;
    uint32_t pid, tid;
    uint64_t time, period;
    const uint32_t *frames; // numbers for pm_script_frame_at, innermost first
    size_t depth;
} pm_script_sample;

// What the text says besides its samples.
typedef struct {
    char *host;    // with --header; else null
    uint64_t lost; // with --show-lost-events
} pm_script_facts;

typedef struct pm_script pm_script;

// Borrows `lines`, where errors and skipped lines are noted.
pm_script *pm_script_new(pm_lines *lines, pm_text_kind kind);
void pm_script_free(pm_script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_script, pm_script_free)

// The sample is valid until the next call.
bool pm_script_next(pm_script *script, pm_script_sample *sample);
// Frames are numbered from 0 as they first appear. The slices live as long as the reader.
uint32_t pm_script_frame_count(const pm_script *script);
pm_script_frame pm_script_frame_at(const pm_script *script, uint32_t frame);
const pm_script_facts *pm_script_get_facts(const pm_script *script);
