#include "jit/outline.h"

// A method has at most 65,535 bytes of code (JVMS 4.7.3).
enum { SIZE_LIMIT = 65535 };
// Marking loops takes time for each bytecode of each loop, and real methods have far fewer.
enum { LOOP_LIMIT = 256 };

void pm_outline_free(pm_outline *outline) {
    if (outline != NULL) {
        g_free(outline->bytecodes);
        g_free(outline->targets);
        g_free(outline->places);
        g_free(outline);
    }
}

uint32_t pm_outline_find(const pm_outline *outline, int64_t bci) {
    return outline->places[CLAMP(bci, 0, outline->bytecodes[outline->count - 1].bci)];
}

static uint64_t read_target_count(pm_cursor *record, uint8_t kind) {
    if (kind == PM_BYTECODE_SWITCH) {
        return pm_cursor_varint(record);
    }
    return kind == PM_BYTECODE_BRANCH || kind == PM_BYTECODE_GOTO;
}

// Leaves the targets as bytecode indexes. No bytecode and no target is shorter than a byte.
static bool read_bytecodes(pm_outline *outline, pm_cursor record) {
    outline->bytecodes = g_new(pm_bytecode, MIN(pm_cursor_left(&record), SIZE_LIMIT) + 1);
    outline->targets = g_new(uint32_t, pm_cursor_left(&record));
    uint32_t targets = 0;
    uint32_t bci = 0;
    while (pm_cursor_left(&record) > 0) {
        uint8_t head = pm_cursor_u8(&record);
        uint8_t kind = head & ((1U << PM_OUTLINE_KIND_BITS) - 1);
        uint64_t size = head >> PM_OUTLINE_KIND_BITS;
        size = size > 0 ? size : pm_cursor_varint(&record);
        uint64_t count = read_target_count(&record, kind);
        if (kind >= PM_BYTECODE_KINDS || size == 0 || size > SIZE_LIMIT - bci ||
            count > pm_cursor_left(&record)) {
            return false;
        }
        outline->bytecodes[outline->count++] =
            (pm_bytecode){.bci = bci, .first_target = targets, .kind = kind};
        for (; count > 0 && !record.failed; count--) {
            outline->targets[targets++] = bci + (uint32_t)pm_cursor_zigzag(&record);
        }
        outline->has_calls |= kind == PM_BYTECODE_INVOKE;
        bci += (uint32_t)size;
    }
    outline->bytecodes[outline->count] = (pm_bytecode){.bci = bci, .first_target = targets};
    return !record.failed && outline->count > 0;
}

// Loops are met in the order of their ends, so an inner one comes first, and a `continue` before
// the end of its own loop.
static void mark_loop(pm_outline *outline, uint32_t start, uint32_t end) {
    for (pm_bytecode *at = outline->bytecodes + start; at < outline->bytecodes + end; at++) {
        if (at->loop_end == 0 || at->loop_start == start) {
            at->loop_start = start;
            at->loop_end = end;
        }
    }
}

static void index_places(pm_outline *outline) {
    outline->places = g_new(uint16_t, outline->bytecodes[outline->count].bci);
    for (uint32_t i = 0; i < outline->count; i++) {
        for (uint32_t bci = outline->bytecodes[i].bci; bci < outline->bytecodes[i + 1].bci; bci++) {
            outline->places[bci] = (uint16_t)i;
        }
    }
}

static void link_targets(pm_outline *outline) {
    uint32_t loops = 0;
    for (uint32_t i = 0; i < outline->count; i++) {
        const pm_bytecode *bytecode = &outline->bytecodes[i];
        for (uint32_t j = bytecode->first_target; j < bytecode[1].first_target; j++) {
            outline->targets[j] = pm_outline_find(outline, outline->targets[j]);
            if (outline->targets[j] <= i && loops++ < LOOP_LIMIT) {
                mark_loop(outline, outline->targets[j], i + 1);
            }
        }
    }
}

pm_outline *pm_outline_new(pm_cursor record) {
    pm_outline *outline = g_new0(pm_outline, 1);
    if (!read_bytecodes(outline, record)) {
        pm_outline_free(outline);
        return NULL;
    }
    index_places(outline);
    link_targets(outline);
    return outline;
}
