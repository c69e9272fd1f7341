// One ring buffer of perf's for each CPU, which any number of events write into.
#pragma once

#include "import/perfdata/format.h"

G_BEGIN_DECLS

// The numbers of the CPUs that are online, as int.
GArray *pm_cpus_online(void);

typedef struct pm_perf_rings pm_perf_rings;

// Each has `size` bytes, a power of two, or less if the user may not lock as much. `epoll` gets an
// edge whenever another quarter of one has been filled.
pm_perf_rings *pm_perf_rings_new(size_t size, int epoll, GError **error);
void pm_perf_rings_free(pm_perf_rings *rings);

unsigned pm_perf_rings_count(const pm_perf_rings *rings);
int pm_perf_rings_cpu(const pm_perf_rings *rings, unsigned index);
// Has an event of that ring's CPU write into it. Returns false with errno set.
bool pm_perf_rings_connect(const pm_perf_rings *rings, unsigned index, int event);
// Visits and removes what the rings hold, one after another.
void pm_perf_rings_drain(pm_perf_rings *rings, void (*visit)(const pm_raw *raw, void *context),
                         void *context);

G_END_DECLS
