// Has an installed perf translate an event that only it can read, such as a vendor's name or
// `pmu/term=value/`. perf records nothing but its own child, `true`.
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>

G_BEGIN_DECLS

// What the event counts, as at least one struct perf_event_attr. The rate is 0 unless the name
// gives one.
GArray *pm_perf_command_ask(const char *name, GError **error);
// The same from the start of the recording that perf wrote into a pipe. It may be empty.
GArray *pm_perf_command_parse(const uint8_t *bytes, size_t size);

G_END_DECLS
