// A frame that is nothing but text, as in folded stacks and pprof. Our own reads back unchanged.
// The spellings of async-profiler, jfrconv, Pyroscope and stackcollapse-perf.pl become ours.
#pragma once

#include "jit/names.h"
#include "record/record.h"

G_BEGIN_DECLS

// The same text means something else as the first or second frame of a stack.
typedef enum { PM_AS_ROOT, PM_AS_SECOND, PM_AS_CODE, PM_FRAME_ROLES } pm_frame_role;

typedef struct {
    pm_name_parser *parser;
    bool signatures;
    GString *name, *module; // of the last frame
} pm_frame_reader;

void pm_frame_reader_init(pm_frame_reader *reader, bool signatures);
void pm_frame_reader_clear(pm_frame_reader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pm_frame_reader, pm_frame_reader_clear)

// The frame's strings are valid until the next call.
pm_frame_spec pm_frame_reader_read(pm_frame_reader *reader, const char *text, pm_frame_role role);

G_END_DECLS
