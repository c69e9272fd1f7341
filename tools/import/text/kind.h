// Tells the kind of a text from its start.
#pragma once

#include "import/text/lines.h"

typedef struct {
    bool folded;           // else `perf script` text, of which the rest is true
    bool certain_headings; // see pm_script_heading_is_certain
    bool modules;          // frames name theirs
} pm_text_kind;

// Looks at the lines without taking any. Fails, with the cause, for anything that is neither kind.
bool pm_text_identify(const pm_lines *lines, pm_text_kind *kind, GError **error);
