// HotSpot's performance counters, the file that jps and jstat read. They tell what a JVM is and
// whether it has started, without disturbing it.
#pragma once

#include <glib.h>
#include <stdint.h>

G_BEGIN_DECLS

// The counters in a copy of the file, from name to text; numbers are in decimal. The table is
// empty when the bytes are not such a file, and holds what came before any damage.
GHashTable *pm_counters_parse(const uint8_t *bytes, size_t size);

G_END_DECLS
