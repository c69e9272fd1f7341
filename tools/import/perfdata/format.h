// The numbers of the perf.data format that <linux/perf_event.h> lacks or may be too old for, and
// the frame around every record. Sources: Linux include/uapi/linux/perf_event.h,
// tools/lib/perf/include/perf/event.h and tools/perf/util/header.h.
#pragma once

#include "base/cursor.h"

#include <linux/perf_event.h>

enum {
    PM_PERF_SWITCH = 14,
    PM_PERF_SWITCH_CPU_WIDE = 15,
    PM_PERF_KSYMBOL = 17,
    PM_PERF_CALLCHAIN_DEFERRED = 22,
    PM_PERF_LAST_KERNEL_TYPE = 22,

    PM_PERF_ATTR = 64, // the first type that perf itself writes
    PM_PERF_TRACING_DATA = 66,
    PM_PERF_BUILD_ID = 67,
    PM_PERF_FINISHED_ROUND = 68,
    PM_PERF_AUXTRACE = 71,
    PM_PERF_EVENT_UPDATE = 78,
    PM_PERF_FEATURE = 80,
    PM_PERF_COMPRESSED = 81,
    PM_PERF_COMPRESSED2 = 83,
    PM_PERF_LAST_TOOL_TYPE = 86,
};

enum {
    PM_FEATURE_TRACING_DATA = 1,
    PM_FEATURE_BUILD_ID = 2,
    PM_FEATURE_OS_RELEASE = 4,
    PM_FEATURE_ARCH = 6,
    PM_FEATURE_CPU_COUNT = 7,
    PM_FEATURE_COMMAND_LINE = 11,
    PM_FEATURE_EVENT_DESC = 12,
    PM_FEATURE_DIRECTORY = 24,
    PM_FEATURE_COMPRESSED = 27,
    PM_FEATURE_CLOCK_DATA = 29,
};

enum {
    PM_MISC_FORK_SYNTHESISED = 1 << 13,
    PM_MISC_SWITCH_PREEMPTED = 1 << 14,
    PM_MISC_MMAP_BUILD_ID = 1 << 14,
    PM_MISC_BUILD_ID_SIZE = 1 << 15,
    PM_MISC_LOST_BY_FILTER = 1 << 15,

    PM_READ_FORMAT_LOST = 1 << 4,
    PM_BRANCH_HW_INDEX = 1 << 17,
    PM_BRANCH_COUNTERS = 1 << 19,
};

enum { PM_UPDATE_NAME = 2 }; // a kind of EVENT_UPDATE record

#define PM_CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum { PM_WORD = 8, PM_RECORD_HEADER_SIZE = 8, PM_PIPE_HEADER_SIZE = 16 };

// A record before it is decoded.
typedef struct {
    uint32_t type;
    uint16_t misc;
    pm_cursor body;
} pm_raw;

// Takes one record. `records` fails when it does not hold a whole one.
static inline pm_raw pm_raw_take(pm_cursor *records) {
    uint64_t header = pm_cursor_u64(records);
    // A size below the header's own wraps round to one that no input has.
    pm_raw raw = {(uint32_t)header, (uint16_t)(header >> 32),
                  pm_cursor_split(records, (header >> 48) - PM_RECORD_HEADER_SIZE)};
    return raw;
}
