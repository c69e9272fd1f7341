// Where a process belongs on its host: its service, container, pod and systemd unit.
#pragma once

#include "host/process.h"
#include "record/record.h"

G_BEGIN_DECLS

// Reads the process's cgroups, and OTEL_SERVICE_NAME alone of its environment. `program` names the
// service without that variable, and may be null. Free the strings with pm_process_labels_clear.
pm_process_labels pm_process_labels_read(const pm_process *process, const char *program);
// The container, pod and unit in the text of /proc/PID/cgroup, likewise.
pm_process_labels pm_process_labels_parse(const char *cgroups);
pm_process_labels pm_process_labels_copy(const pm_process_labels *labels);
void pm_process_labels_clear(pm_process_labels *labels);

G_END_DECLS
