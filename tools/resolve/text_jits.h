// The maps and journals that can name what perf left unnamed in a text. A text says little of the
// process that it shows, so a file is judged by all that it does say.
#pragma once

#include "resolve/resolver.h"
#include "resolve/text_names.h"

typedef struct {
    const GArray *symbols; // pm_text_symbol: all those of the text
    const char *host;      // where it was recorded, or null
    uint64_t last_time;    // of its samples, in nanoseconds since boot; 0 when unknown
} pm_text_evidence;

// Returns the pm_jit of each pid that has unnamed code and a file that can be its own. A pid may
// also map to null. Notes in `profile` say why.
GHashTable *pm_text_jits_open(const pm_text_evidence *evidence, const pm_resolve_options *options,
                              pm_name_parser *parser, pm_profile *profile);
