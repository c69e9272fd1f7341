#include "host/snapshot.h"

#include "host/maps.h"
#include "host/process.h"

#include <fcntl.h>
#include <unistd.h>

static void visit_thread(const pm_process *process, pid_t tid, uint64_t time,
                         pm_snapshot_visitor visit, void *context) {
    g_autofree char *path = g_strdup_printf("task/%d/comm", tid);
    size_t size = 0;
    g_autofree char *name = pm_process_read(process, path, &size);
    if (size == 0) {
        return;
    }
    name[size - 1] = '\0'; // a newline
    pm_record record = {.kind = PM_RECORD_COMM,
                        .pid = (uint32_t)process->pid,
                        .tid = (uint32_t)tid,
                        .time = time,
                        .comm = {.name = name}};
    visit(&record, context);
}

void pm_snapshot_take(pid_t pid, uint64_t time, pm_snapshot_visitor visit, void *context) {
    // Unlike pm_process_open, this also serves a process that shows the user only its names.
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    pm_process process = {.pid = pid, .directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (process.directory < 0) {
        return;
    }
    visit_thread(&process, pid, time, visit, context);
    g_autoptr(GArray) threads = pm_process_threads(&process);
    for (guint i = 0; i < threads->len; i++) {
        if (g_array_index(threads, pid_t, i) != pid) {
            visit_thread(&process, g_array_index(threads, pid_t, i), time, visit, context);
        }
    }
    g_autoptr(GArray) mappings = pm_maps_read(process.directory);
    for (guint i = 0; i < mappings->len; i++) {
        pm_record record = {.kind = PM_RECORD_MAPPING,
                            .pid = (uint32_t)pid,
                            .tid = (uint32_t)pid,
                            .time = time,
                            .mapping = g_array_index(mappings, pm_mapping, i)};
        if (record.mapping.executable) {
            visit(&record, context);
        }
    }
    close(process.directory);
}
