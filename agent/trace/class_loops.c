#include "class_loops.h"

#include "class_instruction.h"

// Each `continue` is one more jump to the same head.
static void add_jump_back(pm_loops *found, uint32_t from, uint32_t head) {
    unsigned index = 0;
    while (index < found->count && found->loops[index].first != head) {
        index++;
    }
    if (index == PM_MAX_LOOPS) {
        found->has_more = true;
        return;
    }
    found->loops[index].first = head;
    found->loops[index].last = from;
    found->count += index == found->count;
}

void pm_loops_find(pm_loops *found, const uint8_t *code, size_t size) {
    *found = (pm_loops){.code = {code, size, false}};
    for (pm_class_instruction at = {0}; pm_class_instruction_next(&at, found->code);) {
        found->returns |= pm_class_instruction_is_return(&at);
        for (uint32_t jump = 0; jump < at.jump_count; jump++) {
            int64_t target = pm_class_instruction_jump_target(&at, jump);
            if (target >= 0 && target <= at.offset) {
                add_jump_back(found, at.offset, (uint32_t)target);
            }
        }
    }
}

uint64_t pm_loops_around(const pm_loops *found, uint32_t offset) {
    uint64_t set = 0;
    for (unsigned i = 0; i < found->count; i++) {
        if (found->loops[i].first <= offset && offset <= found->loops[i].last) {
            set |= UINT64_C(1) << i;
        }
    }
    return set;
}

uint64_t pm_loops_repeating(const pm_loops *found, uint32_t offset) {
    pm_class_instruction model = {0};
    while (model.end <= offset && pm_class_instruction_next(&model, found->code)) {
    }
    uint64_t set = 0;
    for (pm_class_instruction at = {0};
         model.end > offset && pm_class_instruction_next(&at, found->code);) {
        if (at.opcode == model.opcode && at.operands.left == model.operands.left &&
            memcmp(at.operands.at, model.operands.at, at.operands.left) == 0) {
            set |= pm_loops_around(found, at.offset);
        }
    }
    return set;
}

// Loops are in the order of their first jump back, so a way back may take several rounds to show.
static uint32_t earliest_reachable(const pm_loops *found, uint32_t offset) {
    for (uint32_t before = UINT32_MAX; offset < before;) {
        before = offset;
        for (unsigned i = 0; i < found->count; i++) {
            if (found->loops[i].last >= offset && found->loops[i].first < offset) {
                offset = found->loops[i].first;
            }
        }
    }
    return offset;
}

uint64_t pm_loops_ahead(const pm_loops *found, uint32_t offset) {
    uint32_t earliest = earliest_reachable(found, offset);
    uint64_t set = (uint64_t)found->has_more << PM_MAX_LOOPS;
    for (unsigned i = 0; i < found->count; i++) {
        if (found->loops[i].last >= earliest) {
            set |= UINT64_C(1) << i;
        }
    }
    return set;
}
