#include "buffer.h"
#include "hotspot/phases.h"

#include <string.h>

enum {
    MAX_STUB_SIZE = 1 << 19, // the interpreter takes up to half of it
    INT3 = 0xcc,             // HotSpot fills unused code space with it, or with zeros
};

static void put(pm_hotspot_code *out, uint32_t number) {
    pm_buffer buffer = {
        .bytes = out->facts, .size = out->facts_size, .capacity = sizeof out->facts};
    if (buffer.capacity - buffer.size >= PM_VARINT_MAX) { // so it never grows
        pm_buffer_add_varint(&buffer, number);
        out->facts_size = (uint32_t)buffer.size;
    }
}

void pm_phases_mark(pm_phases *phases, uint32_t offset, pm_phase phase) {
    if (offset >= phases->last_mark) {
        put(phases->out, (offset - phases->last_mark) << PM_PHASE_BITS | phase);
        phases->last_mark = offset;
    }
}

void pm_phases_mark_moved(pm_phases *phases, uint32_t offset, uint32_t distance) {
    if (offset >= phases->last_mark) {
        pm_phases_mark(phases, offset, PM_PHASE_MOVED);
        put(phases->out, distance);
    }
}

bool pm_phases_have_room(const pm_phases *phases) {
    // The prologue and the stubs may still need seven numbers.
    return phases->out->facts_size < PM_HOTSPOT_FACTS_MAX - 10 * PM_VARINT_MAX;
}

static pm_prologue find_prologue(const pm_code_reader *reader, pm_phases *phases) {
    const pm_method_shape *shape = phases->shape;
    pm_prologue prologue = {0};
    for (uint32_t at = shape->entry; at < shape->size && at < shape->entry + PM_MAX_BEFORE_FRAME;
         at++) {
        if (reader->match_prologue(phases, at, &prologue)) {
            return prologue;
        }
    }
    uint32_t complete = shape->frame_complete > shape->entry ? shape->frame_complete : shape->entry;
    pm_prologue_add(&prologue, shape->entry, PM_PHASE_UNKNOWN);
    pm_prologue_add(&prologue, complete, PM_PHASE_BODY);
    return prologue;
}

// C1 begins an on-stack replacement with the prologue of an ordinary entry, which never runs.
// Returns the offset after it, or 0.
static uint32_t skip_unused_prologue(const pm_code_reader *reader, pm_phases phases) {
    pm_prologue unused = {0};
    for (uint32_t at = 0; at < phases.shape->entry && at < PM_MAX_BEFORE_FRAME; at++) {
        if (reader->match_prologue(&phases, at, &unused)) {
            return unused.offsets[unused.count - 1];
        }
    }
    return 0;
}

static void mark_method(const pm_code_reader *reader, pm_phases *phases,
                        const pm_prologue *prologue) {
    const pm_method_shape *shape = phases->shape;
    if (shape->entry != 0) {
        pm_phases_mark(phases, 0, PM_PHASE_BODY);
        reader->mark_body(phases, skip_unused_prologue(reader, *phases), shape->entry);
        pm_phases_mark(phases, shape->entry, PM_PHASE_NO_FRAME);
    }
    for (size_t i = 0; i < prologue->count; i++) {
        pm_phases_mark(phases, prologue->offsets[i], prologue->phases[i]);
    }
    reader->mark_body(phases, phases->last_mark, shape->stubs != 0 ? shape->stubs : shape->size);
    // The stub section starts with the stubs through which this method calls others. Handlers
    // follow; from JDK 26 on, C2 has only the one for deoptimisation.
    uint32_t handlers =
        shape->exception_handler != 0 ? shape->exception_handler : shape->deopt_handlers[0];
    if (shape->stubs != 0 && shape->stubs < handlers) {
        pm_phases_mark(phases, shape->stubs, PM_PHASE_CALLING);
        pm_phases_mark(phases, handlers, PM_PHASE_BODY);
    }
}

void pm_unwind_facts_of_method(const pm_code_reader *reader, const pm_method_shape *shape,
                               pm_hotspot_code *code) {
    if (shape->frame_words < 2) { // a method handle intrinsic
        put(code, PM_FACTS_FRAMELESS + reader->kind_flag);
        return;
    }
    pm_phases phases = {
        .shape = shape, .below_fp = (shape->frame_words - 2) * PM_FRAME_WORD, .out = code};
    pm_prologue prologue = find_prologue(reader, &phases);
    put(code, PM_FACTS_METHOD + reader->kind_flag);
    put(code, shape->frame_words);
    put(code, phases.links);
    put(code, shape->deopt_handlers[0]);
    put(code, shape->deopt_handlers[1]);
    put(code, shape->deopt_handlers[0] != 0 ? shape->original_pc : 0);
    mark_method(reader, &phases, &prologue);
}

// Returns 0 for the compilers' scratch space, which never runs.
static pm_facts_kind kind_of_stub(const char *name) {
    // The frameless ones are filled in or rewritten after their event, so their bytes say nothing.
    static const struct {
        const char *part;
        pm_facts_kind kind;
    } kinds[] = {
        {"Interpreter", PM_FACTS_INTERPRETER},
        {"adapters", PM_FACTS_ADAPTER},
        {"vtable", PM_FACTS_FRAMELESS},
        {"itable", PM_FACTS_FRAMELESS},
        {"InlineCacheBuffer", PM_FACTS_FRAMELESS},
        {"native signature handlers", PM_FACTS_FRAMELESS},
        {"temporary", 0},
        {"scratch", 0},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (strstr(name, kinds[i].part) != NULL) {
            return kinds[i].kind;
        }
    }
    return pm_is_cached_adapter(name) ? PM_FACTS_ADAPTER : PM_FACTS_STUB;
}

void pm_unwind_facts_of_stub(const pm_code_reader *reader, const char *name, const uint8_t *start,
                             uint32_t frame_words, pm_hotspot_code *code) {
    pm_facts_kind kind = kind_of_stub(name);
    if (kind == 0) {
        return;
    }
    put(code, kind + reader->kind_flag);
    if (kind == PM_FACTS_FRAMELESS) {
        return;
    }
    put(code, frame_words);
    uint32_t size = code->size < MAX_STUB_SIZE ? code->size : MAX_STUB_SIZE;
    uint32_t used = size;
    while (used > 0 && (start[used - 1] == 0 || start[used - 1] == INT3)) {
        used--;
    }
    // The last instruction's operand may end in such bytes.
    code->code_size = size - used > PM_FRAME_WORD ? used + PM_FRAME_WORD : size;
}
