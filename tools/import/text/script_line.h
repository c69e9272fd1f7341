// The two kinds of line that `perf script` prints. A sample's first line is
//
//     COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: TRACE ADDRESS SYMBOL+OFFSET (MODULE)
//
// where `-F` can leave out any field. With a call chain, the last three fields are instead on a
// line for each frame. Source: perf's builtin-script.c and util/evsel_fprintf.c.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *at;
    size_t size; // 0 for a field that is absent
} pm_slice;

enum {
    PM_FIELD_PID = 1 << 0, // as well as the tid
    PM_FIELD_TID = 1 << 1, // one number, which is the pid if that alone was asked for
    PM_FIELD_TIME = 1 << 2,
    PM_FIELD_PERIOD = 1 << 3,
    PM_FIELD_EVENT = 1 << 4,
};

typedef struct {
    unsigned fields;
    bool padded; // the name is aligned to the right, as perf prints it without call chains
    pm_slice comm, event;
    uint32_t pid, tid;
    uint64_t time, period;
    const char *frame; // the rest of the line from the address on, or null
} pm_script_heading;

typedef struct {
    uint64_t address;
    pm_slice symbol; // without the offset; absent for `[unknown]`
    pm_slice module; // absent for `[unknown]` and `(inlined)`
    bool inlined;
    bool has_module; // the field is there, whatever it says
} pm_script_frame;

// Any line can be read as a heading, if only of a process name: see pm_script_heading_is_certain.
// Slices point into `line`, which has no trailing blanks.
pm_script_heading pm_script_heading_parse(const char *line);
// `modules` tells that the text has that field, so that any last parenthesis holds it.
bool pm_script_frame_parse(const char *line, bool modules, pm_script_frame *frame);

// Whether the line is not likely to be anything else.
static inline bool pm_script_heading_is_certain(const pm_script_heading *heading) {
    return (heading->fields & PM_FIELD_TIME) ||
           ((heading->fields & PM_FIELD_EVENT) &&
            (heading->fields & (PM_FIELD_TID | PM_FIELD_PERIOD)));
}
