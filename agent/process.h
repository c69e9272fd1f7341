// What tells this process from every other, so that a journal is never used for the wrong one.
#pragma once

#include "buffer.h"

#include <jni.h>

// A random number, the same for the life of the process. The first call must not race.
uint32_t pm_process_tag(void);
// What the process's time namespace adds to the host's CLOCK_MONOTONIC, in nanoseconds.
int64_t pm_process_clock_shift(void);
// Appends the fields of the journal's PROCESS record.
void pm_process_describe(JavaVM *vm, pm_buffer *out);
