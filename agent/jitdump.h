// The `jitdump` option: jit-PID.dump, with the bytes and source lines of generated code, for
// `perf inject --jit`. There is one dump in a process. Any thread may call these, holding no lock.
#pragma once

#include "compiled.h"

// Creates the dump, or continues the one of an earlier start. A failure is logged.
void pm_jitdump_start(void);
void pm_jitdump_stop(void);

// These do nothing while the dump is stopped. Call them once for each piece of code, not again for
// a replayed duplicate. `time` is from pm_now.
void pm_jitdump_add_method(const pm_compiled *compiled, uint64_t time);
void pm_jitdump_add_stub(const char *name, const void *code, uint32_t size, uint64_t time);
