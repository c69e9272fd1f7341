// Reads ahead in a recording's streams. It queues the records that have a place in time, deals
// with the others at once, and knows up to which time nothing more can come.
#pragma once

#include "import/perfdata/metadata.h"
#include "import/perfdata/order.h"

typedef struct pm_scanner pm_scanner;

// Takes the sources out of `sources`. `metadata` and `order` are borrowed.
pm_scanner *pm_scanner_new(GPtrArray *sources, pm_metadata *metadata, pm_order *order);
void pm_scanner_free(pm_scanner *scanner);

// Reads one more chunk. Answers PM_READ_END once all streams have ended.
pm_read_status pm_scanner_advance(pm_scanner *scanner, GError **error);
// Every record up to this time has been queued.
uint64_t pm_scanner_complete_until(const pm_scanner *scanner);
