// The latest code at each address of the code cache. It tells a replay's duplicates from news,
// numbers the journal's code records, and is the source of the map. Any thread may call these.
#pragma once

#include "journal.h"

#include <jvmti.h>

// Code as an event reports it.
typedef struct {
    uint64_t start, size;
    jmethodID method; // null for a stub, and when the JVM has none
    const char *name; // null for a method
    uint64_t time;
    pm_seen seen;
} pm_code_report;

typedef struct pm_codes pm_codes;

// Null when memory has run out. `journal` is borrowed.
pm_codes *pm_codes_new(pm_journal *journal);
void pm_codes_free(pm_codes *codes);

// Whether this code is live in the table. Then `since`, which may be null, gets its time.
bool pm_codes_has(pm_codes *codes, const pm_code_report *code, uint64_t *since);
// Adds the code in place of what it overlaps, and writes its record, which ends in `details`.
// `lines` are a method's lines for the map. False when the code was there already.
bool pm_codes_add(pm_codes *codes, const pm_code_report *code, const pm_buffer *details,
                  const pm_buffer *lines);
void pm_codes_unload(pm_codes *codes, jmethodID method, uint64_t start, uint64_t time);

// Sleeps until code overlaps the map's lines, or for `timeout` nanoseconds, or until
// pm_codes_end_wait. False when the time ran out.
bool pm_codes_await_overlap(pm_codes *codes, uint64_t timeout);
void pm_codes_end_wait(pm_codes *codes);

// Both write the journal first, so that a map never has code that the journal lacks.
// Gives an empty buffer the map's lines that no call has given yet. False, with none, when some of
// them overlap earlier lines: then only pm_codes_take_all_lines helps.
bool pm_codes_take_new_lines(pm_codes *codes, pm_buffer *lines);
// Gives an empty buffer a whole map, in order and without overlaps. Unloaded code stays in it until
// its place is reused, because samples that were taken earlier still need its name.
void pm_codes_take_all_lines(pm_codes *codes, pm_buffer *lines);
