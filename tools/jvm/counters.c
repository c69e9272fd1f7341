// The layout is PerfDataPrologue and PerfDataEntry of HotSpot's perfMemory.hpp, version 2.
#include "jvm/counters.h"

#include "base/cursor.h"

#include <inttypes.h>

#define MAGIC 0xc0c0fecaU
enum { LITTLE_ENDIAN_ORDER = 1, VERSION = 2 };

static pm_cursor from_offset(pm_cursor whole, uint32_t offset) {
    pm_cursor_take(&whole, offset);
    return whole;
}

static bool add_counter(GHashTable *counters, pm_cursor entry) {
    pm_cursor fields = from_offset(entry, sizeof(uint32_t));
    pm_cursor name_at = from_offset(entry, pm_cursor_u32(&fields));
    pm_cursor_u32(&fields); // the vector's length
    uint8_t type = pm_cursor_u8(&fields);
    pm_cursor_take(&fields, 3); // flags, units and variability
    pm_cursor value_at = from_offset(entry, pm_cursor_u32(&fields));
    const char *name = pm_cursor_string(&name_at);
    g_autofree char *value = type == 'J' ? g_strdup_printf("%" PRIu64, pm_cursor_u64(&value_at))
                                         : g_strdup(pm_cursor_string(&value_at));
    if (fields.failed || name_at.failed || value_at.failed) {
        return false;
    }
    g_hash_table_insert(counters, g_strdup(name), g_steal_pointer(&value));
    return true;
}

GHashTable *pm_counters_parse(const uint8_t *bytes, size_t size) {
    GHashTable *counters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pm_cursor file = pm_cursor_of(bytes, size);
    pm_cursor prologue = file;
    if (pm_cursor_u32(&prologue) != MAGIC || pm_cursor_u8(&prologue) != LITTLE_ENDIAN_ORDER ||
        pm_cursor_u8(&prologue) != VERSION) {
        return counters;
    }
    pm_cursor_take(&prologue, 18); // minor version, accessible, used, overflow and time stamp
    pm_cursor entries = from_offset(file, pm_cursor_u32(&prologue));
    for (uint32_t count = pm_cursor_u32(&prologue); count > 0; count--) {
        pm_cursor length_at = entries;
        if (!add_counter(counters, pm_cursor_split(&entries, pm_cursor_u32(&length_at)))) {
            break;
        }
    }
    return counters;
}
