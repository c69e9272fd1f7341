// Reads a journal in two pieces, as a live reader does, and asks it everything.
#include "fuzz.h"
#include "jit/internal.h"

#include <sys/mman.h>
#include <unistd.h>

enum { QUERIED_CODES = 64, QUERIED_OFFSETS = 64, SEED_METHOD_ADDRESS = 0x5100, SEED_TID = 4243 };

static void check_holds(uint64_t from, uint64_t until, uint64_t time) {
    g_assert_true(time == PM_TIME_UNKNOWN || (from <= time && time < until));
}

static void name(pm_jit *jit, const pm_method *method) {
    g_assert_true(g_utf8_validate(pm_method_name(jit, method, true), -1, NULL));
    pm_method_file(jit, method);
    pm_method_line(method, 1);
}

static void ask(pm_jit *jit, uint64_t address, uint64_t time) {
    pm_code_match match = pm_jit_find(jit, address, time);
    check_holds(match.from, match.until, time);
    g_assert_true(pm_jit_find(jit, address, time == PM_TIME_UNKNOWN ? time : match.from).code ==
                  match.code);
    if (match.code != NULL && match.code->kind == PM_CODE_METHOD) {
        size_t count = 0;
        const pm_java_frame *frames =
            pm_jit_frames(jit, match.code, (uint32_t)(address - match.code->start), &count);
        name(jit, frames[count - 1].method);
    }
    pm_method_match method = pm_jit_find_method(jit, SEED_METHOD_ADDRESS, time);
    check_holds(method.from, method.until, time);
    if (method.method != NULL) {
        name(jit, method.method);
    }
    pm_jit_thread_name(jit, SEED_TID, time);
}

static void ask_about_instructions(pm_jit *jit, const pm_entry *entry) {
    const pm_code *code = &entry->code;
    for (uint32_t offset = 0; offset < code->size; offset += code->size / QUERIED_OFFSETS + 1) {
        uint32_t worked = pm_jit_offset_before(jit, code, offset);
        pm_inlined_stack stack = pm_jit_inlined_stack(jit, code, worked, true);
        name(jit, stack.frames[stack.count - 1].method);
        pm_jit_find_frame(jit, code->start + offset, 0, offset % 2 == 0);
    }
}

static void ask_about_codes(pm_jit *jit) {
    unsigned left = QUERIED_CODES;
    for (guint i = 0; i < jit->sections->len; i++) {
        const pm_section *section = jit->sections->pdata[i];
        for (guint j = 0; j < section->codes->len && left > 0; j++, left--) {
            const pm_entry *entry = section->codes->pdata[j];
            uint64_t address = entry->code.start + entry->code.size / 4;
            ask(jit, address, entry->loaded);
            ask(jit, address, entry->loaded - 1);
            ask(jit, address, section->stop);
            ask(jit, address, PM_TIME_UNKNOWN);
            if (entry->code.is_checked) {
                ask_about_instructions(jit, entry);
            }
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = memfd_create("journal", 0);
    size_t first = size - size / 4;
    g_assert_true(write(fd, data, first) == (ssize_t)first);
    g_autoptr(pm_jit) jit = pm_jit_open(dup(fd), "journal", NULL);
    g_assert_true(write(fd, data + first, size - first) == (ssize_t)(size - first));
    uint64_t offset = 0;
    g_bytes_unref(pm_journal_find_layout(fd, &offset));
    close(fd);
    if (jit != NULL) {
        ask_about_codes(jit);
        pm_jit_refresh(jit);
        ask_about_codes(jit);
        pm_jit_forget(jit, UINT64_MAX / 2);
        ask_about_codes(jit);
    }
    return 0;
}
