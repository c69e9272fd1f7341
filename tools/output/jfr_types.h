// The types of a Flight Recorder file, and the numbers and strings that it is made of.
#pragma once

#include <glib.h>
#include <stdint.h>

// Their fields are listed in jfr_types.c, in the order in which they must be written.
typedef enum {
    PM_JFR_METADATA, // these two ids are the format's
    PM_JFR_CONSTANTS,

    PM_JFR_BOOLEAN,
    PM_JFR_INT,
    PM_JFR_LONG,
    PM_JFR_STRING,
    PM_JFR_THREAD,
    PM_JFR_THREAD_GROUP,
    PM_JFR_THREAD_STATE,
    PM_JFR_CLASS,
    PM_JFR_CLASS_LOADER,
    PM_JFR_PACKAGE,
    PM_JFR_SYMBOL,
    PM_JFR_METHOD,
    PM_JFR_FRAME_TYPE,
    PM_JFR_STACK_FRAME,
    PM_JFR_STACK_TRACE,
    PM_JFR_OLD_OBJECT,

    PM_JFR_CONTENT_TYPE,
    PM_JFR_LABEL,
    PM_JFR_CATEGORY,
    PM_JFR_TIMESTAMP, // these three are content types
    PM_JFR_TIMESPAN,
    PM_JFR_DATA_AMOUNT,

    PM_JFR_EXECUTION_SAMPLE,
    PM_JFR_WALL_CLOCK_SAMPLE,
    PM_JFR_MONITOR_ENTER,
    PM_JFR_THREAD_PARK,
    PM_JFR_ALLOCATION_SAMPLE,
    PM_JFR_OLD_OBJECT_SAMPLE,
    PM_JFR_LIVE_OBJECT,
    PM_JFR_MALLOC,
    PM_JFR_METHOD_TRACE,
    PM_JFR_GC_PAUSE,
    PM_JFR_OTHER_SAMPLE,
    PM_JFR_TYPE_COUNT,
} pm_jfr_type;

void pm_jfr_put_number(GString *out, uint64_t number);
void pm_jfr_put_numbers(GString *out, const uint64_t *numbers, size_t count);
void pm_jfr_put_string(GString *out, const char *text);
// Appends the size of an event that is `size` bytes long without it.
void pm_jfr_put_size(GString *out, size_t size);
// Appends the event that describes all types.
void pm_jfr_put_metadata(GString *out);
