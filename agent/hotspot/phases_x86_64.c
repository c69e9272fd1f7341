// A compiled method's prologue and epilogues have a few fixed forms
// (MacroAssembler::verified_entry, MachEpilogNode::emit, C1_MacroAssembler::build_frame), and all
// of them hold the frame's size. So they are found by searching for bytes, which is many times
// quicker than decoding instructions.
#include "hotspot/phases.h"

#include <string.h>

enum {
    MAX_MOVE_LENGTH = 2048, // bytes of code that save and restore every register
    ADD_RSP_THIRD_BYTE = 0xc4,
    LEAVE = 0xc9,
    PUSH_RBP = 0x55,
    REX_W = 0x48,
};

// An instruction that ends with a number, in its form for one byte and its form for four.
typedef struct {
    const char *narrow, *wide;
} sized_instruction;

static const sized_instruction sub_rsp = {"\x48\x83\xec", "\x48\x81\xec"};
static const sized_instruction add_rsp = {"\x48\x83\xc4", "\x48\x81\xc4"};
static const sized_instruction add_rbp = {"\x48\x83\xc5", "\x48\x81\xc5"};
static const sized_instruction store_rbp = {"\x48\x89\x6c\x24", "\x48\x89\xac\x24"};

// What stands between the removal of a frame and the return.
static const struct {
    char opcode[4];
    uint8_t length;
} after_frame[] = {
    {"\x49\x3b\x67", 4},  // cmp rsp, [r15 + poll]
    {"\x49\x3b\xa7", 7},  // the same, with a long offset
    {"\x0f\x87", 6},      // ja
    {"\x4d\x8b\x57", 4},  // mov r10, [r15 + poll]
    {"\x4d\x8b\x97", 7},  // the same, with a long offset
    {"\x49\xba", 10},     // mov r10, address
    {"\x41\x85\x02", 3},  // test eax, [r10]
    {"\x85\x05", 6},      // test eax, [polling page]
    {"\x41\xf6\x47", 5},  // test [r15 + poll], 1
    {"\x74", 2},          // je
    {"\x4c\x8d\x15", 7},  // lea r10, address
    {"\x4d\x89\x97", 12}, // mov [r15 + saved pc], r10; jmp
    {"\x49\x83\x7f", 5},  // cmp [r15 + pending exception], 0
    {"\x49\x81\x7f", 8},  // the same, with a long zero
    {"\x0f\x85", 6},      // jne
};

// The length of `bytes` if the code has them at `at`, else 0.
static uint32_t match(const pm_phases *phases, uint32_t at, const char *bytes) {
    uint32_t length = 0;
    for (; bytes[length] != '\0'; length++) {
        if (at + length >= phases->shape->size ||
            phases->shape->code[at + length] != (uint8_t)bytes[length]) {
            return 0;
        }
    }
    return length;
}

static uint32_t match_operand(const pm_phases *phases, uint32_t at, const char *opcode,
                              uint32_t width, uint32_t *operand) {
    uint32_t length = match(phases, at, opcode);
    if (length == 0 || at + length + width > phases->shape->size) {
        return 0;
    }
    *operand = 0;
    memcpy(operand, phases->shape->code + at + length, width);
    return length + width;
}

static uint32_t match_any(const pm_phases *phases, uint32_t at,
                          const sized_instruction *instruction, uint32_t *operand) {
    uint32_t length = match_operand(phases, at, instruction->narrow, 1, operand);
    return length != 0 ? length : match_operand(phases, at, instruction->wide, 4, operand);
}

// The instruction with the distance from rsp to the saved rbp as its operand.
static uint32_t match_sized(const pm_phases *phases, uint32_t at,
                            const sized_instruction *instruction) {
    uint32_t operand = 0;
    uint32_t length = match_any(phases, at, instruction, &operand);
    return operand == phases->below_fp ? length : 0;
}

// push rbp; [mov rbp, rsp;] sub rsp, N
static bool match_pushing_prologue(pm_phases *phases, uint32_t at, pm_prologue *prologue) {
    at += strlen(PM_PUSH_RBP);
    uint32_t link = match(phases, at, PM_MOV_RBP_RSP);
    uint32_t allocate = match_sized(phases, at + link, &sub_rsp);
    if (allocate == 0 && (phases->below_fp != 0 || link == 0)) {
        return false;
    }
    phases->links = link != 0;
    pm_prologue_add(prologue, at, PM_PHASE_PUSHED);
    if (phases->links) {
        pm_prologue_add(prologue, at + link, PM_PHASE_LINKED);
    }
    pm_prologue_add(prologue, at + link + allocate, PM_PHASE_BODY);
    return true;
}

// sub rsp, N + 8; mov [rsp + N], rbp; [mov rbp, rsp; add rbp, N]. The match starts at the second
// instruction, because HotSpot overwrites the first when it retires the method.
static bool match_storing_prologue(pm_phases *phases, uint32_t at, pm_prologue *prologue) {
    uint32_t store = match_sized(phases, at, &store_rbp);
    if (store == 0) {
        return false;
    }
    pm_prologue_add(prologue, at, PM_PHASE_ALLOCATED);
    at += store;
    uint32_t link = match(phases, at, PM_MOV_RBP_RSP);
    uint32_t adjust = link != 0 ? match_sized(phases, at + link, &add_rbp) : 0;
    phases->links = adjust != 0;
    if (phases->links) {
        pm_prologue_add(prologue, at + link, PM_PHASE_LINKING);
        at += link + adjust;
    }
    pm_prologue_add(prologue, at, PM_PHASE_BODY);
    return true;
}

// This is asked of every byte before the frame, and the first byte nearly always decides.
static bool match_prologue(pm_phases *phases, uint32_t at, pm_prologue *prologue) {
    switch (at < phases->shape->size ? phases->shape->code[at] : 0) {
    case PUSH_RBP:
        return match_pushing_prologue(phases, at, prologue);
    case REX_W:
        return match_storing_prologue(phases, at, prologue);
    default:
        return false;
    }
}

// The length of the code at `at` if it is one of the checks before a return, else 0.
static uint32_t match_return_check(const pm_phases *phases, uint32_t at) {
    // A method that may use the stack's reserved pages has a `jb` over the code that reports it.
    enum { JB_LENGTH = 6 };
    if (match(phases, at, "\x0f\x82") != 0 && at + JB_LENGTH <= phases->shape->size) {
        return JB_LENGTH + phases->shape->code[at + 2];
    }
    uint8_t first = at < phases->shape->size ? phases->shape->code[at] : 0;
    for (size_t i = 0; i < sizeof after_frame / sizeof *after_frame; i++) {
        const char *opcode = after_frame[i].opcode;
        if ((uint8_t)opcode[0] == first && match(phases, at, opcode) != 0) {
            return after_frame[i].length;
        }
    }
    return 0;
}

// The offset of the return or jump that ends an epilogue whose frame is gone at `at`.
static uint32_t find_exit(const pm_phases *phases, uint32_t at) {
    for (uint32_t length = match_return_check(phases, at); length != 0;
         length = match_return_check(phases, at)) {
        at += length;
    }
    return at;
}

// A wrapper ends with `leave`.
static void mark_leave(pm_phases *phases, uint32_t at) {
    uint32_t exit = find_exit(phases, at + 1);
    if (match(phases, exit, "\xc3") != 0) {
        pm_phases_mark(phases, at + 1, PM_PHASE_NO_FRAME);
        pm_phases_mark(phases, exit + 1, PM_PHASE_BODY);
    }
}

// A collector's barrier saves registers below the frame, between `sub rsp, N` and the `add rsp, N`
// from `at` to `end`.
static void mark_move(pm_phases *phases, uint32_t at, uint32_t end, uint32_t distance) {
    for (uint32_t start = at; start > phases->last_mark && at - start < MAX_MOVE_LENGTH; start--) {
        uint32_t operand = 0;
        uint32_t length = match_any(phases, start - 1, &sub_rsp, &operand);
        if (length != 0 && operand == distance) {
            pm_phases_mark_moved(phases, start - 1 + length, distance);
            pm_phases_mark(phases, end, PM_PHASE_BODY);
            return;
        }
    }
}

// Any other method ends with `add rsp, N; pop rbp`.
static void mark_add_rsp(pm_phases *phases, uint32_t at) {
    uint32_t distance = 0;
    uint32_t end = at + match_any(phases, at, &add_rsp, &distance);
    if (end == at) {
        return;
    }
    if (distance == phases->below_fp && match(phases, end, "\x5d") != 0) {
        pm_phases_mark(phases, end, PM_PHASE_LINKED);
        pm_phases_mark(phases, end + 1, PM_PHASE_NO_FRAME);
        pm_phases_mark(phases, find_exit(phases, end + 1) + 1, PM_PHASE_BODY);
    } else if (!phases->links) { // else rbp shows where the frame is
        mark_move(phases, at, end, distance);
    }
}

static void mark_body(pm_phases *phases, uint32_t from, uint32_t until) {
    const uint8_t *code = phases->shape->code;
    while (from < until && pm_phases_have_room(phases)) {
        const uint8_t *found = memchr(
            code + from, phases->shape->is_wrapper ? LEAVE : ADD_RSP_THIRD_BYTE, until - from);
        if (found == NULL) {
            break;
        }
        uint32_t at = (uint32_t)(found - code);
        if (phases->shape->is_wrapper) {
            mark_leave(phases, at);
        } else if (at >= phases->last_mark + 2) {
            mark_add_rsp(phases, at - 2);
        }
        from = at + 1;
    }
}

const pm_code_reader pm_x86_64_reader = {0, match_prologue, mark_body};
