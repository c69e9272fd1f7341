// The threads that already wait when an off-CPU recording starts. They make no context switch, so
// perf never sees where they wait; /proc shows it without waking them.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

typedef struct {
    pid_t tid;
    uint64_t time;   // CLOCK_MONOTONIC, when it was seen waiting
    uint64_t pc, sp; // 0 when the user may not trace the process
    const uint8_t *stack;
    uint32_t stack_size;
} pm_sleeper;

// Calls `visit` for each, with up to `stack_size` bytes of its stack.
void pm_sleepers_visit(const pm_process *process, uint32_t stack_size,
                       void (*visit)(const pm_process *, const pm_sleeper *, void *context),
                       void *context);

G_END_DECLS
