#include "live/sleepers.h"

#include "live/perf.h"

#include <fcntl.h>
#include <unistd.h>

static char *read_thread_file(const pm_process *process, pid_t tid, const char *name) {
    g_autofree char *path = g_strdup_printf("task/%d/%s", tid, name);
    return pm_process_read(process, path, NULL);
}

static bool is_waiting(const pm_process *process, pid_t tid) {
    g_autofree char *line = read_thread_file(process, tid, "stat");
    const char *name_end = line != NULL ? strrchr(line, ')') : NULL;
    return name_end != NULL && strlen(name_end) > 2 && strchr("SDTt", name_end[2]) != NULL;
}

// The file reads "running", or ends with the stack pointer and the program counter. A thread that
// has moved on in the meantime has left a record of its own.
static bool read_stack(const pm_process *process, int memory, pm_sleeper *sleeper, uint8_t *stack,
                       uint32_t stack_size) {
    g_autofree char *before = read_thread_file(process, sleeper->tid, "syscall");
    if (before == NULL || *before == '\0') {
        return true;
    }
    g_auto(GStrv) words = g_strsplit(before, " ", 0);
    guint count = g_strv_length(words);
    if (count < 3) {
        return false;
    }
    sleeper->sp = g_ascii_strtoull(words[count - 2], NULL, 16);
    sleeper->pc = g_ascii_strtoull(words[count - 1], NULL, 16);
    ssize_t size = pread(memory, stack, stack_size, (off_t)sleeper->sp);
    sleeper->stack_size = (uint32_t)MAX(size, 0);
    g_autofree char *after = read_thread_file(process, sleeper->tid, "syscall");
    return g_strcmp0(before, after) == 0;
}

void pm_sleepers_visit(const pm_process *process, uint32_t stack_size,
                       void (*visit)(const pm_process *, const pm_sleeper *, void *context),
                       void *context) {
    g_autoptr(GArray) threads = pm_process_threads(process);
    g_autofree uint8_t *stack = g_malloc(stack_size);
    int memory = openat(process->directory, "mem", O_RDONLY | O_CLOEXEC);
    for (guint i = 0; i < threads->len; i++) {
        pm_sleeper sleeper = {
            .tid = g_array_index(threads, pid_t, i), .time = pm_system_now(), .stack = stack};
        if (is_waiting(process, sleeper.tid) &&
            read_stack(process, memory, &sleeper, stack, stack_size)) {
            visit(process, &sleeper, context);
        }
    }
    if (memory >= 0) {
        close(memory);
    }
}
