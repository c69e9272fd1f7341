// The input is the unwind facts of four codes, then registers and a stack. Each word of those takes
// two bytes: what it points at, and where.
#include "fuzz.h"

#include "base/cursor.h"
#include "tests/unit/unwind/fake_jit.h"
#include "unwind/unwind.h"

enum { CODES = 4, REGISTERS = 24, RSP = 7, MAX_WORDS = 512, AREA = 1 << 12, STACK = 1 << 20 };

static uint64_t read_word(pm_cursor *input) {
    uint64_t area = pm_cursor_u8(input) % 8;
    uint64_t offset = pm_cursor_u8(input);
    return area == 0 ? STACK + offset * sizeof offset : area * AREA + offset;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pm_cursor input = pm_cursor_of(data, size);
    pm_jit jit = {.methods = {{UINT64_C(5) * AREA, UINT64_C(6) * AREA, 100}}};
    for (size_t i = 0; i < CODES; i++) {
        pm_cursor facts = pm_cursor_split(&input, pm_cursor_u8(&input));
        uint32_t length = (uint32_t)pm_cursor_left(&facts);
        // A copy of its own lets the sanitizer see a read past its end.
        jit.codes[i] = (pm_code){.start = (i + 1) * AREA,
                                 .size = AREA,
                                 .kind = PM_CODE_STUB,
                                 .name = "stub",
                                 .facts = g_memdup2(facts.at, length),
                                 .facts_size = length};
    }
    uint64_t registers[REGISTERS];
    for (size_t i = 0; i < REGISTERS; i++) {
        registers[i] = i == RSP ? STACK : read_word(&input);
    }
    size_t words = MIN(pm_cursor_left(&input) / 2, MAX_WORDS);
    g_autofree uint64_t *stack = g_new(uint64_t, words);
    for (size_t i = 0; i < words; i++) {
        stack[i] = read_word(&input);
    }

    pm_unwinder *unwinder = pm_unwinder_new();
    pm_unwind_target target = fake_target(&jit);
    pm_stack_copy copy = {(1U << REGISTERS) - 1, (const uint8_t *)registers, (const uint8_t *)stack,
                          (uint32_t)(words * sizeof *stack)};
    pm_walk walk = pm_unwinder_walk(unwinder, &target, &copy);
    g_assert(walk.depth >= 1 && walk.truncated); // no generated code is a thread's root
    for (size_t i = 0; i < CODES; i++) {
        pm_link_of_code(unwinder, &jit, &jit.codes[i], registers[i] % 256, true);
        pm_link_of_code(unwinder, &jit, &jit.codes[i], registers[i] % 256, false);
        g_free((void *)jit.codes[i].facts);
    }
    pm_unwinder_free(unwinder);
    return 0;
}
