// The maps and journals that can name what perf left unnamed in a text. A text says little of the
// process that it shows, so a file is judged by all that it does say.
#pragma once

#include "import/text/symbol_names.h"
#include "import/text/text.h"

typedef struct {
    const GArray *symbols; // pm_text_symbol: all so far
    const char *host;      // where it was recorded, or null
    uint64_t last_time;    // of its samples, in nanoseconds since boot; 0 when unknown
} pm_text_evidence;

// Adds to `jits` each PID that has unnamed code and is not there yet. It maps to the pm_jit of a
// file that can be its own, or else to null, and a warning in `recording` says why.
void pm_text_jits_add(GHashTable *jits, const pm_text_evidence *evidence,
                      const pm_text_options *options, pm_name_parser *parser,
                      pm_recording *recording);
