// Asks a map or a jitdump for all that it knows about the addresses in the seeds.
#pragma once

#include "fuzz.h"
#include "jit/jit.h"

#include <fcntl.h>

static inline void check_name(const char *name) {
    if (name != NULL && !g_utf8_validate(name, -1, NULL)) {
        abort();
    }
}

static inline void check_code(pm_jit *jit, const pm_code *code, uint32_t offset) {
    size_t count = 0;
    const pm_java_frame *frames =
        code->kind == PM_CODE_METHOD ? pm_jit_frames(jit, code, offset, &count) : NULL;
    check_name(code->name);
    for (size_t i = 0; i < count; i++) {
        check_name(pm_method_name(jit, frames[i].method, false));
        check_name(pm_method_name(jit, frames[i].method, true));
        check_name(pm_method_file(jit, frames[i].method));
    }
}

static inline void check_jit_file(const uint8_t *data, size_t size) {
    g_autoptr(pm_jit) jit = pm_jit_open(open(fuzz_file("jit", data, size), O_RDONLY), "jit", NULL);
    for (uint64_t address = 0x1000; jit != NULL && address < 0x1200; address += 8) {
        const pm_code *code = pm_jit_find(jit, address, address).code;
        if (code != NULL) {
            check_code(jit, code, (uint32_t)(address - code->start));
        }
    }
}
