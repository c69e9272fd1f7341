// Turns the frame lines of `perf script` text into symbols, which are named afterwards, each once.
#pragma once

#include "base/interner.h"
#include "import/text/script.h"
#include "import/text/symbol_names.h"

// The first symbols are these.
enum { PM_SYMBOL_UNKNOWN, PM_SYMBOL_AT_DEPTH_LIMIT };

// The kernel's default limit for a call chain.
enum { PM_TEXT_DEPTH_LIMIT = 127 };

typedef struct {
    GArray *all;    // pm_text_symbol
    size_t deepest; // chain
    const GArray *frames;
    pm_interner keys, strings;
    GArray *lines; // what is known of each of `frames`
    GArray *stack; // of the last sample
} pm_text_symbols;

// `frames` holds the samples' pm_script_frame. It is borrowed, and may grow.
void pm_text_symbols_init(pm_text_symbols *symbols, const GArray *frames);
void pm_text_symbols_clear(pm_text_symbols *symbols);

// The sample's symbols, outermost first, valid until the next call. `map_pid` belongs to its
// thread, and follows the PID in the name of the last map that the thread's frames were in.
const uint32_t *pm_text_symbols_of(pm_text_symbols *symbols, const pm_script_sample *sample,
                                   uint32_t *map_pid, uint32_t *depth);
