// What maps and jitdumps share: code that is described by nothing but another program's name.
#pragma once

#include "jit/format.h"
#include "jit/names.h"

typedef struct pm_named_codes pm_named_codes;

// What a name stands for. It lives until the next call on its pm_named_codes.
typedef struct {
    pm_code_kind kind;
    const char *name;
    const pm_java_frame *frames; // of a PM_CODE_METHOD, outermost first
    uint32_t depth;
} pm_named_code;

pm_named_codes *pm_named_codes_new(pm_jit *jit);
void pm_named_codes_free(pm_named_codes *codes);

// Looks through the file for a sign of HotSpot. Without one, no name is taken for a stub's.
void pm_named_codes_survey(pm_named_codes *codes, pm_cursor bytes);
pm_named_code pm_named_codes_parse(pm_named_codes *codes, pm_cursor name);
// Adds the code, without ranges. Returns null when it is empty or cannot lie in memory.
pm_code *pm_named_codes_add(pm_named_codes *codes, const pm_named_code *named, uint64_t start,
                            uint64_t size, uint64_t time);
