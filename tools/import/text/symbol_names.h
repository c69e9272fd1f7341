// Turns the frames that `perf script` printed into a recording's frames, in our spelling.
#pragma once

#include "import/text/script_line.h"
#include "jit/names.h"
#include "record/record.h"

typedef enum {
    PM_TEXT_NATIVE,
    PM_TEXT_KERNEL,
    PM_TEXT_GENERATED, // in a map, or in a file made by `perf inject --jit`
    PM_TEXT_ANYWHERE,  // user code, with no module given
} pm_text_place;

// A function, or an address that perf had no name for.
typedef struct {
    const char *name, *module; // "" when unknown
    pm_text_place place;
    bool inlined;
    uint32_t pid;     // whose map or journal would know the address; 0 when unknown
    uint64_t address; // inside the function
} pm_text_symbol;

// Where a frame's code lies. Sets `pid` to that in the name of its map, or to 0.
pm_text_place pm_text_place_of(const char *module, uint64_t address, uint32_t *pid);

// Whether the name is like `java/util/Map.get`, and not like Go's `net/http.Get` or a file's path.
bool pm_text_has_java_path(const char *name);

// Adds the symbol's frames to the recording's, outermost first. `jit` may be null, and else names
// an address that perf left without a name.
void pm_text_name_symbol(const pm_text_symbol *symbol, pm_jit *jit, pm_name_parser *parser,
                         bool signatures, pm_recording *recording);
