// The input is the unwind facts of four codes, then registers and a stack. Each word of those takes
// two bytes: what it points at, and where. The first code's facts choose the processor. The stack's
// second half is also a chunk of frozen frames.
#include "fuzz.h"

#include "base/cursor.h"
#include "tests/unit/unwind/fake_jit.h"
#include "unwind/processor.h"

enum { CODES = 4, MAX_REGISTERS = 33, MAX_WORDS = 512, AREA = 1 << 12, STACK = 1 << 20 };

static uint64_t read_word(pm_cursor *input) {
    uint64_t area = pm_cursor_u8(input) % 8;
    uint64_t offset = pm_cursor_u8(input);
    if (area == 7) {
        return offset;
    }
    return area == 0 ? STACK + offset * sizeof offset : area * AREA + offset;
}

static void read_codes(pm_cursor *input, pm_jit *jit) {
    for (size_t i = 0; i < CODES; i++) {
        pm_cursor facts = pm_cursor_split(input, pm_cursor_u8(input));
        uint32_t length = (uint32_t)pm_cursor_left(&facts);
        // A copy of its own lets the sanitizer see a read past its end.
        jit->codes[i] = (pm_code){.start = (i + 1) * AREA,
                                  .size = AREA,
                                  .kind = i == 0 ? PM_CODE_METHOD : PM_CODE_STUB,
                                  .name = i == CODES - 1 ? "cont_returnBarrier" : "stub",
                                  .facts = g_memdup2(facts.at, length),
                                  .facts_size = length};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pm_cursor input = pm_cursor_of(data, size);
    pm_jit jit = {.methods = {{UINT64_C(5) * AREA, UINT64_C(6) * AREA, 100,
                               "jdk.internal.vm.Continuation.run"}},
                  .compiled = {{.name = "jdk.internal.vm.Continuation.enter"}}};
    read_codes(&input, &jit);
    const pm_processor *processor = pm_facts_at(&jit.codes[0], 0).processor;
    processor = processor != NULL ? processor : &pm_x86_64;
    uint64_t registers[MAX_REGISTERS];
    for (size_t i = 0; i < processor->in_sample.count; i++) {
        registers[i] = processor->in_sample.numbers[i] == PM_SP ? STACK : read_word(&input);
    }
    size_t words = MIN(pm_cursor_left(&input) / 2, MAX_WORDS);
    g_autofree uint64_t *stack = g_new(uint64_t, words + 1);
    for (size_t i = 0; i < words; i++) {
        stack[i + 1] = read_word(&input);
    }

    pm_unwinder *unwinder = pm_unwinder_new();
    pm_unwind_target target = fake_target(&jit);
    uint8_t holes = pm_cursor_u8(&input);
    pm_stack_chunk chunk = {STACK, (const uint8_t *)(stack + 1 + words / 2),
                            (uint32_t)((words - words / 2) * sizeof *stack)};
    pm_stack_copy copy = {.regs_mask = (UINT64_C(1) << processor->in_sample.count) - 1,
                          .regs = (const uint8_t *)registers,
                          .stack = (const uint8_t *)(stack + 1),
                          .stack_size = (uint32_t)(words * sizeof *stack),
                          .holes = &holes,
                          .chunks = &chunk,
                          .chunk_count = 1,
                          .arch = processor->arch};
    pm_walk walk = pm_unwinder_walk(unwinder, &target, &copy);
    // No generated code is a platform thread's root.
    g_assert(walk.depth >= 1 && (walk.truncated || walk.is_virtual));
    for (size_t i = 0; i < CODES; i++) {
        pm_link_of_code(unwinder, &jit, &jit.codes[i], registers[i] % 256, true);
        pm_link_of_code(unwinder, &jit, &jit.codes[i], registers[i] % 256, false);
        g_free((void *)jit.codes[i].facts);
    }
    pm_unwinder_free(unwinder);
    return 0;
}
