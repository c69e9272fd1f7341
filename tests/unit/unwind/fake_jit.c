#include "fake_jit.h"

const pm_jit_identity *pm_jit_get_identity(const pm_jit *jit) {
    return &jit->identity;
}

pm_code_match pm_jit_find(pm_jit *jit, uint64_t address, uint64_t time) {
    uint64_t from = 0;
    for (size_t i = 0; i < FAKE_CODES; i++) {
        uint64_t until = jit->unloaded[i] != 0 ? jit->unloaded[i] : UINT64_MAX;
        if (address - jit->codes[i].start < jit->codes[i].size) {
            if (time < until) {
                return (pm_code_match){.code = &jit->codes[i], .from = from, .until = until};
            }
            from = until;
        }
    }
    return (pm_code_match){.from = from, .until = UINT64_MAX};
}

pm_method_match pm_jit_find_method(pm_jit *jit, uint64_t address, uint64_t time) {
    (void)time;
    for (const pm_method *method = jit->methods; method < jit->methods + FAKE_METHODS; method++) {
        if (address != 0 && method->address == address) {
            return (pm_method_match){method, method->bytecodes, method->bytecodes_size, 0,
                                     UINT64_MAX};
        }
    }
    return (pm_method_match){.until = UINT64_MAX};
}

static pm_module *find_no_module(const pm_unwind_target *target, uint64_t address,
                                 uint64_t *offset) {
    (void)target;
    *offset = address;
    return NULL;
}

pm_unwind_target fake_target(pm_jit *jit) {
    return (pm_unwind_target){.jit = jit, .time = 1, .find_module = find_no_module};
}

GMutexLocker *pm_jit_lock(pm_jit *jit) {
    static GMutex lock;
    (void)jit;
    return g_mutex_locker_new(&lock);
}

const pm_method *pm_jit_outermost(pm_jit *jit, const pm_code *code) {
    return &jit->compiled[code - jit->codes];
}

const pm_java_frame *pm_jit_frames(pm_jit *jit, const pm_code *code, uint32_t offset,
                                   size_t *count) {
    (void)offset;
    jit->frame.method = pm_jit_outermost(jit, code);
    *count = 1;
    return &jit->frame;
}

const char *pm_method_name(pm_jit *jit, const pm_method *method, bool signature) {
    (void)jit;
    (void)signature;
    return method->name != NULL ? method->name : "";
}
