#include "unwind/facts.h"

#include "base/cursor.h"
#include "unwind/processor.h"

enum { MAX_FRAME_WORDS = 1 << 20, PHASE_MASK = (1 << PM_PHASE_BITS) - 1 };

static void read_phase(pm_cursor *marks, uint32_t offset, pm_facts *facts) {
    uint64_t left = offset;
    uint64_t phase = PM_PHASE_NO_FRAME;
    uint64_t moved = 0;
    while (pm_cursor_left(marks) > 0) {
        uint64_t mark = pm_cursor_varint(marks);
        if (mark >> PM_PHASE_BITS > left) {
            facts->next_offset = (uint32_t)(offset - left + (mark >> PM_PHASE_BITS));
            facts->next_phase = (pm_phase)(mark & PHASE_MASK);
            break;
        }
        left -= mark >> PM_PHASE_BITS;
        phase = mark & PHASE_MASK;
        moved = phase == PM_PHASE_MOVED ? pm_cursor_varint(marks) : 0;
    }
    if (phase > PM_PHASE_MOVED || moved > MAX_FRAME_WORDS) {
        pm_cursor_fail(marks);
    }
    facts->phase = phase == PM_PHASE_MOVED ? PM_PHASE_BODY : (pm_phase)phase;
    facts->frame_size += (uint32_t)moved;
}

static void read_method(pm_cursor *cursor, uint32_t offset, pm_facts *facts) {
    facts->links = pm_cursor_varint(cursor) != 0;
    for (int i = 0; i < 2; i++) {
        facts->is_deopt_handler |= pm_cursor_varint(cursor) == offset && offset != 0;
    }
    facts->original_pc = (uint32_t)pm_cursor_varint(cursor);
    read_phase(cursor, offset, facts);
    if (facts->frame_size < PM_FRAME_RECORD) {
        pm_cursor_fail(cursor);
    }
}

pm_facts pm_facts_at(const pm_code *code, uint32_t offset) {
    pm_cursor cursor = pm_cursor_of(code->facts, code->facts != NULL ? code->facts_size : 0);
    uint64_t first = pm_cursor_varint(&cursor);
    uint64_t kind = first & ~(uint64_t)PM_FACTS_AARCH64;
    const pm_processor *processor = kind == first ? &pm_x86_64 : &pm_aarch64;
    uint64_t words = kind != PM_FACTS_FRAMELESS ? pm_cursor_varint(&cursor) : 0;
    if (kind < PM_FACTS_METHOD || kind > PM_FACTS_FRAMELESS || words > MAX_FRAME_WORDS) {
        return (pm_facts){0};
    }
    pm_facts facts = {.processor = processor,
                      .kind = (pm_facts_kind)kind,
                      .frame_size = (uint32_t)words * PM_WORD};
    if (kind == PM_FACTS_METHOD) {
        read_method(&cursor, offset, &facts);
    } else {
        uint32_t size = (uint32_t)pm_cursor_left(&cursor);
        facts.code = (pm_machine_code){processor->arch, pm_cursor_take(&cursor, size), size};
    }
    return cursor.failed ? (pm_facts){0} : facts;
}

static pm_rule rule_of_allocated(const pm_facts *facts) {
    pm_rule rule = pm_rule_of_frame(PM_SP, (int32_t)facts->frame_size, false);
    if (facts->processor->has_link_register) {
        rule.pc = pm_value_of(PM_LR, 0);
    }
    return rule;
}

pm_rule pm_facts_rule(const pm_facts *facts) {
    switch (facts->phase) {
    case PM_PHASE_NO_FRAME:
    case PM_PHASE_CALLING:
        return facts->processor->at_entry;
    case PM_PHASE_PUSHED:
    case PM_PHASE_LINKED:
        return pm_rule_of_frame(PM_SP, PM_FRAME_RECORD, true);
    case PM_PHASE_ALLOCATED:
        return rule_of_allocated(facts);
    case PM_PHASE_LINKING:
    case PM_PHASE_BODY:
        return pm_rule_of_frame(PM_SP, (int32_t)facts->frame_size, true);
    default:
        return (pm_rule){0};
    }
}
