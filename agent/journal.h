// Writes one section of the journal (perfmap/journal.h). Any thread may call these. The journal's
// lock is the innermost of the agent's.
#pragma once

#include "buffer.h"
#include "perfmap/journal.h"

#include <jni.h>

typedef struct pm_journal pm_journal;

// A record that is written at once survives `kill -9`. That is worth a system call only when its
// loss would leave an older name in force.
typedef enum { PM_WRITE_NOW, PM_WRITE_SOON } pm_urgency;

// An attach continues the file of the attach before, if that is intact and smaller than `limit`.
// When no file can be written, this warns and the journal is broken from the start. Null when
// memory has run out. One thread at a time may open and close journals.
pm_journal *pm_journal_open(JavaVM *vm, pm_start_cause cause, uint64_t limit);
// Ends the section. Records that still arrive are dropped.
void pm_journal_close(pm_journal *journal, pm_stop_cause cause);
void pm_journal_free(pm_journal *journal);

// Records are numbered by their order, so one that is lost breaks the journal: nothing more is
// written, and the header says so. That includes `fields` that have failed.
void pm_journal_write(pm_journal *journal, pm_journal_type type, const pm_buffer *fields,
                      pm_urgency urgency);
// Writes what is waiting, and notes in the header how long the file is.
void pm_journal_flush(pm_journal *journal);

typedef struct {
    uint64_t size;
    bool broken;
    bool displaced; // someone else has deleted or changed the file
} pm_journal_status;

pm_journal_status pm_journal_check(pm_journal *journal);
