// A queue of copied records. Samples wait here for the first reading of their process's clock.
#pragma once

#include "record/record.h"

G_BEGIN_DECLS

// All zero is an empty backlog.
typedef struct {
    GQueue records;
    GQueue clocks; // those of `records` that rename an agent's clock thread
    size_t bytes;
} pm_backlog;

void pm_backlog_clear(pm_backlog *backlog);

void pm_backlog_push(pm_backlog *backlog, const pm_record *record, const pm_recording *recording);
// The oldest and the newest record, or null.
const pm_record *pm_backlog_first(pm_backlog *backlog);
const pm_record *pm_backlog_last(pm_backlog *backlog);
void pm_backlog_pop(pm_backlog *backlog);

// The first reading of the process's clock, or null.
const pm_record *pm_backlog_find_clock(const pm_backlog *backlog, uint32_t pid);

G_END_DECLS
