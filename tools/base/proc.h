// Facts about a live process, from /proc.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct {
    uint32_t inner_pid; // in its own PID namespace
    uint32_t uid;       // effective
    int64_t started;    // Unix nanoseconds, rounded down to the kernel's tick
} pm_proc;

// False when there is no such process.
bool pm_proc_read(uint32_t pid, pm_proc *process);

// Number `column` (from 0; -1 is the last) of a field in the text of a `status` file.
bool pm_proc_status_field(const char *status, const char *field, int column, unsigned base,
                          uint64_t *value);
// Field `number`, as proc(5) counts them from 1, in the text of a `stat` file. It must be past 3.
bool pm_proc_stat_field(const char *stat, unsigned number, uint64_t *value);

G_END_DECLS
