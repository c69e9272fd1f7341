// Garbage collection pauses. Their events come while all Java threads are stopped, so they only
// note the time: they take no lock and never wait for the disk.
#pragma once

#include "journal.h"

void pm_pauses_begin(void);
void pm_pauses_end(void);
// Writes the pauses that have ended since the last call. One thread at a time.
void pm_pauses_write(pm_journal *journal);
