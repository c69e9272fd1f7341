// A compiled method's prologue and epilogues have a few fixed forms
// (MacroAssembler::verified_entry, MachEpilogNode::emit, C1_MacroAssembler::build_frame), and all
// of them hold the frame's size. So they are found by searching for bytes, which is many times
// quicker than decoding instructions.
#include "hotspot/unwind_facts.h"

#include "buffer.h"
#include "perfmap/unwind.h"

#include <string.h>

enum {
    WORD = 8,
    MAX_BEFORE_FRAME = 256,  // receiver check, class initialisation barrier and stack bangs
    MAX_MOVE_LENGTH = 2048,  // bytes of code that save and restore every register
    MAX_STUB_SIZE = 1 << 19, // the interpreter takes up to half of it
    ADD_RSP_THIRD_BYTE = 0xc4,
    LEAVE = 0xc9,
    INT3 = 0xcc, // HotSpot fills unused code space with it, or with zeros
};

#ifdef __x86_64__
static const bool is_x86_64 = true;
#else
static const bool is_x86_64 = false;
#endif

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
    const char *opcode;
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

typedef struct {
    uint32_t offsets[4]; // where each phase begins
    pm_phase phases[4];
    size_t count;
} prologue;

typedef struct {
    const pm_method_shape *shape;
    uint32_t below_rbp; // bytes of the frame below the saved rbp
    bool links;         // rbp points at the frame
    pm_hotspot_code *out;
    uint32_t last_mark;
} writer;

static void put(pm_hotspot_code *out, uint32_t number) {
    pm_buffer buffer = {
        .bytes = out->facts, .size = out->facts_size, .capacity = sizeof out->facts};
    if (buffer.capacity - buffer.size >= PM_VARINT_MAX) { // so it never grows
        pm_buffer_add_varint(&buffer, number);
        out->facts_size = (uint32_t)buffer.size;
    }
}

static void mark(writer *w, uint32_t offset, pm_phase phase) {
    if (offset >= w->last_mark) {
        put(w->out, (offset - w->last_mark) << PM_PHASE_BITS | phase);
        w->last_mark = offset;
    }
}

// The length of `bytes` if the code has them at `at`, else 0.
static uint32_t match(const writer *w, uint32_t at, const char *bytes) {
    uint32_t length = 0;
    for (; bytes[length] != '\0'; length++) {
        if (at + length >= w->shape->size ||
            w->shape->code[at + length] != (uint8_t)bytes[length]) {
            return 0;
        }
    }
    return length;
}

static uint32_t match_operand(const writer *w, uint32_t at, const char *opcode, uint32_t width,
                              uint32_t *operand) {
    uint32_t length = match(w, at, opcode);
    if (length == 0 || at + length + width > w->shape->size) {
        return 0;
    }
    *operand = 0;
    memcpy(operand, w->shape->code + at + length, width);
    return length + width;
}

static uint32_t match_any(const writer *w, uint32_t at, const sized_instruction *instruction,
                          uint32_t *operand) {
    uint32_t length = match_operand(w, at, instruction->narrow, 1, operand);
    return length != 0 ? length : match_operand(w, at, instruction->wide, 4, operand);
}

// The instruction with the distance from rsp to the saved rbp as its operand.
static uint32_t match_sized(const writer *w, uint32_t at, const sized_instruction *instruction) {
    uint32_t operand = 0;
    uint32_t length = match_any(w, at, instruction, &operand);
    return operand == w->below_rbp ? length : 0;
}

static void add_phase(prologue *p, uint32_t offset, pm_phase phase) {
    p->offsets[p->count] = offset;
    p->phases[p->count++] = phase;
}

// push rbp; [mov rbp, rsp;] sub rsp, N
static bool match_pushing_prologue(writer *w, uint32_t at, prologue *p) {
    if (match(w, at++, PM_PUSH_RBP) == 0) {
        return false;
    }
    uint32_t link = match(w, at, PM_MOV_RBP_RSP);
    uint32_t allocate = match_sized(w, at + link, &sub_rsp);
    if (allocate == 0 && (w->below_rbp != 0 || link == 0)) {
        return false;
    }
    w->links = link != 0;
    add_phase(p, at, PM_PHASE_PUSHED);
    if (w->links) {
        add_phase(p, at + link, PM_PHASE_LINKED);
    }
    add_phase(p, at + link + allocate, PM_PHASE_BODY);
    return true;
}

// sub rsp, N + 8; mov [rsp + N], rbp; [mov rbp, rsp; add rbp, N]. The match starts at the second
// instruction, because HotSpot overwrites the first when it retires the method.
static bool match_storing_prologue(writer *w, uint32_t at, prologue *p) {
    uint32_t store = match_sized(w, at, &store_rbp);
    if (store == 0) {
        return false;
    }
    add_phase(p, at, PM_PHASE_ALLOCATED);
    at += store;
    uint32_t link = match(w, at, PM_MOV_RBP_RSP);
    uint32_t adjust = link != 0 ? match_sized(w, at + link, &add_rbp) : 0;
    w->links = adjust != 0;
    if (w->links) {
        add_phase(p, at + link, PM_PHASE_LINKING);
        at += link + adjust;
    }
    add_phase(p, at, PM_PHASE_BODY);
    return true;
}

static prologue find_prologue(writer *w) {
    const pm_method_shape *shape = w->shape;
    prologue p = {0};
    for (uint32_t at = shape->entry; at < shape->size && at < shape->entry + MAX_BEFORE_FRAME;
         at++) {
        if (match_pushing_prologue(w, at, &p) || match_storing_prologue(w, at, &p)) {
            return p;
        }
    }
    add_phase(&p, shape->entry, PM_PHASE_UNKNOWN);
    add_phase(&p, shape->frame_complete > shape->entry ? shape->frame_complete : shape->entry,
              PM_PHASE_BODY);
    return p;
}

// The length of the code at `at` if it is one of the checks before a return, else 0.
static uint32_t match_return_check(const writer *w, uint32_t at) {
    // A method that may use the stack's reserved pages has a `jb` over the code that reports it.
    enum { JB_LENGTH = 6 };
    if (match(w, at, "\x0f\x82") != 0 && at + JB_LENGTH <= w->shape->size) {
        return JB_LENGTH + w->shape->code[at + 2];
    }
    for (size_t i = 0; i < sizeof after_frame / sizeof *after_frame; i++) {
        if (match(w, at, after_frame[i].opcode) != 0) {
            return after_frame[i].length;
        }
    }
    return 0;
}

// The offset of the return or jump that ends an epilogue whose frame is gone at `at`.
static uint32_t find_exit(const writer *w, uint32_t at) {
    for (uint32_t length = match_return_check(w, at); length != 0;
         length = match_return_check(w, at)) {
        at += length;
    }
    return at;
}

// A wrapper ends with `leave`.
static void mark_leave(writer *w, uint32_t at) {
    uint32_t exit = find_exit(w, at + 1);
    if (match(w, exit, "\xc3") != 0) {
        mark(w, at + 1, PM_PHASE_NO_FRAME);
        mark(w, exit + 1, PM_PHASE_BODY);
    }
}

// A collector's barrier saves registers below the frame, between `sub rsp, N` and the `add rsp, N`
// from `at` to `end`.
static void mark_move(writer *w, uint32_t at, uint32_t end, uint32_t distance) {
    for (uint32_t start = at; start > w->last_mark && at - start < MAX_MOVE_LENGTH; start--) {
        uint32_t operand = 0;
        uint32_t length = match_any(w, start - 1, &sub_rsp, &operand);
        if (length != 0 && operand == distance) {
            mark(w, start - 1 + length, PM_PHASE_MOVED);
            put(w->out, distance);
            mark(w, end, PM_PHASE_BODY);
            return;
        }
    }
}

// Any other method ends with `add rsp, N; pop rbp`.
static void mark_add_rsp(writer *w, uint32_t at) {
    uint32_t distance = 0;
    uint32_t end = at + match_any(w, at, &add_rsp, &distance);
    if (end == at) {
        return;
    }
    if (distance == w->below_rbp && match(w, end, "\x5d") != 0) {
        mark(w, end, PM_PHASE_LINKED);
        mark(w, end + 1, PM_PHASE_NO_FRAME);
        mark(w, find_exit(w, end + 1) + 1, PM_PHASE_BODY);
    } else if (!w->links) { // else rbp shows where the frame is
        mark_move(w, at, end, distance);
    }
}

static void mark_body(writer *w, uint32_t from, uint32_t until) {
    // One turn takes three numbers, and the prologue and stubs may still need seven.
    const uint32_t full = PM_HOTSPOT_FACTS_MAX - 10 * PM_VARINT_MAX;
    const uint8_t *code = w->shape->code;
    while (from < until && w->out->facts_size < full) {
        const uint8_t *found =
            memchr(code + from, w->shape->is_wrapper ? LEAVE : ADD_RSP_THIRD_BYTE, until - from);
        if (found == NULL) {
            break;
        }
        uint32_t at = (uint32_t)(found - code);
        if (w->shape->is_wrapper) {
            mark_leave(w, at);
        } else if (at >= w->last_mark + 2) {
            mark_add_rsp(w, at - 2);
        }
        from = at + 1;
    }
}

static void mark_phases(writer *w, const prologue *p) {
    const pm_method_shape *shape = w->shape;
    if (shape->entry != 0) {
        mark(w, 0, PM_PHASE_BODY);
        mark_body(w, 0, shape->entry);
        mark(w, shape->entry, PM_PHASE_NO_FRAME);
    }
    for (size_t i = 0; i < p->count; i++) {
        mark(w, p->offsets[i], p->phases[i]);
    }
    mark_body(w, w->last_mark, shape->stubs != 0 ? shape->stubs : shape->size);
    // The stub section starts with the stubs through which this method calls interpreted ones.
    if (shape->stubs != 0 && shape->stubs < shape->exception_handler) {
        mark(w, shape->stubs, PM_PHASE_CALLING);
        mark(w, shape->exception_handler, PM_PHASE_BODY);
    }
}

void pm_unwind_facts_of_method(const pm_method_shape *shape, pm_hotspot_code *code) {
    if (!is_x86_64) {
        return;
    }
    if (shape->frame_words < 2) { // a method handle intrinsic
        put(code, PM_FACTS_FRAMELESS);
        return;
    }
    writer w = {.shape = shape, .below_rbp = (shape->frame_words - 2) * WORD, .out = code};
    prologue p = find_prologue(&w);
    put(code, PM_FACTS_METHOD);
    put(code, shape->frame_words);
    put(code, w.links);
    put(code, shape->deopt_handlers[0]);
    put(code, shape->deopt_handlers[1]);
    put(code, shape->deopt_handlers[0] != 0 ? shape->original_pc : 0);
    mark_phases(&w, &p);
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
    return PM_FACTS_STUB;
}

void pm_unwind_facts_of_stub(const char *name, const uint8_t *start, uint32_t frame_words,
                             pm_hotspot_code *code) {
    pm_facts_kind kind = kind_of_stub(name);
    if (!is_x86_64 || kind == 0) {
        return;
    }
    put(code, kind);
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
    code->code_size = size - used > WORD ? used + WORD : size;
}
