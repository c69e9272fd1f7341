// Each step applies the rule for the frame's address, and is taken only if it ends at a place to
// which a call can return.
//
// One rule is not certain. Compiled code pushes a register or two for a moment in a few intrinsics,
// and neither HotSpot nor the agent keeps a record of where. Without a frame pointer, such a frame
// is passed as if rsp had not moved; if the walk then fails, it is tried again with each distance,
// and a distance counts only if the rest of the stack unwinds from it.
#include "unwind/stack.h"
#include "unwind/unwinder.h"

// An interpreted frame, in bytes from its rbp (frame_x86.hpp). JDK 9 put the class between the
// Method and the bytecode pointer; the slot that is not the latter holds an address on the stack.
enum {
    SENDER_SP = -1 * PM_WORD,
    METHOD = -3 * PM_WORD,
    BYTECODE_JDK8 = -7 * PM_WORD,
    BYTECODE = -8 * PM_WORD,
};

enum {
    MAX_SHIFT = 2560,        // a barrier may save every vector register
    SMALLEST_FRAME = 32,     // of a compiled method
    MAX_LOCALS = 1 << 19,    // bytes between an interpreted frame and its caller's
    FRAMES_THAT_CONFIRM = 4, // a stale return address does not lead this far
    MAX_RETRIES = 4,
};

typedef enum {
    GOES_ON,
    AT_ROOT,
    AT_BARRIER,
    OUT_OF_STACK,
    LOST,
} outcome;

typedef struct {
    pm_registers registers; // when rsp is not known, its value is still a lower bound
    pm_site site;
    bool is_top;      // interrupted, and not in a call
    bool called_java; // so rsp is where the compiler says
    uint32_t depth;   // the frames below this one
} position;

typedef struct {
    pm_sites *sites;
    const pm_unwind_target *target;
    pm_walked_frame *frames;
    pm_stack stack;
    position at;
    position unsure; // the last compiled frame whose rsp was taken on trust
    bool has_unsure;
    bool skip_lines;
} walker;

static outcome failure(const walker *w) {
    return w->stack.overrun ? OUT_OF_STACK : LOST;
}

static pm_walked_frame *add_frame(walker *w) {
    pm_walked_frame *frame = &w->frames[w->at.depth++];
    *frame = (pm_walked_frame){.address = w->at.registers.pc - (w->at.is_top ? 0 : 1)};
    return frame;
}

// Moves to the frame that `pc` returns to, whose other registers are set.
static outcome arrive(walker *w, uint64_t pc) {
    position *at = &w->at;
    const pm_site *site = pm_sites_find_caller(w->sites, w->target, &at->site, pc);
    if (G_UNLIKELY(site->kind == PM_SITE_DEOPTIMISED)) {
        if (!pm_stack_read(&w->stack, at->registers.values[PM_RSP] + site->offset, &pc)) {
            return failure(w);
        }
        site = pm_sites_find(w->sites, w->target, pc, false);
        if (site->kind != PM_SITE_BODY) {
            return LOST;
        }
    }
    at->called_java = at->site.kind == PM_SITE_BODY || at->site.kind == PM_SITE_INTERPRETER;
    at->registers.pc = pc;
    at->site = *site;
    at->is_top = false;
    return site->kind == PM_SITE_INVALID ? LOST : GOES_ON;
}

// Passes a frame whose last two words, below `end`, are the caller's rbp and the return address.
static outcome pass_frame(walker *w, uint64_t end, uint64_t caller_sp) {
    pm_registers *registers = &w->at.registers;
    uint64_t pc = 0;
    if (!pm_stack_read(&w->stack, end - PM_WORD, &pc) ||
        !pm_stack_read(&w->stack, end - PM_WORD - PM_WORD, &registers->values[PM_RBP])) {
        return failure(w);
    }
    registers->values[PM_RSP] = caller_sp;
    registers->known = 1U << PM_RSP | 1U << PM_RBP;
    return arrive(w, pc);
}

static uint32_t restore_preserved(walker *w, const pm_rule *rule, uint64_t caller_sp) {
    pm_registers *registers = &w->at.registers;
    uint32_t known = 0;
    for (size_t i = 0; i < PM_PRESERVED; i++) {
        uint64_t slot = caller_sp - (uint64_t)rule->saved[i] * PM_WORD;
        bool is_saved = rule->saved[i] != 0 &&
                        pm_stack_read(&w->stack, slot, &registers->values[pm_preserved[i]]);
        known |= (is_saved ? UINT32_MAX : registers->known) & 1U << pm_preserved[i];
    }
    return known;
}

static outcome apply(walker *w, const pm_rule *rule) {
    pm_registers *registers = &w->at.registers;
    uint64_t pc = 0;
    uint64_t sp = 0;
    uint64_t fp = 0;
    if (!pm_stack_evaluate(&w->stack, registers, &rule->pc, &pc)) {
        return failure(w);
    }
    // An interpreted caller needs only rbp, and a compiled one only rsp. Only an interrupted frame
    // can be empty, which keeps the walk from going in circles.
    uint64_t lowest = registers->values[PM_RSP] + (w->at.is_top ? 0 : PM_WORD);
    bool has_sp = pm_stack_evaluate(&w->stack, registers, &rule->sp, &sp) && sp >= lowest &&
                  sp - w->stack.start <= w->stack.size;
    bool has_fp = pm_stack_evaluate(&w->stack, registers, &rule->fp, &fp);
    uint32_t known =
        has_sp && w->at.site.kind == PM_SITE_NATIVE ? restore_preserved(w, rule, sp) : 0;
    registers->known = known | (uint32_t)has_sp << PM_RSP | (uint32_t)has_fp << PM_RBP;
    registers->values[PM_RSP] = has_sp ? sp : lowest;
    registers->values[PM_RBP] = fp;
    return arrive(w, pc);
}

static outcome pass_compiled(walker *w, uint32_t shift) {
    uint64_t end = w->at.registers.values[PM_RSP] + w->at.site.frame_size + shift;
    add_frame(w);
    return pm_registers_have(&w->at.registers, PM_RSP) ? pass_frame(w, end, end) : LOST;
}

// For the ways out of a method that the agent does not know. A whole frame is aligned to two words,
// so a return address at an odd rsp is not one that the method has left there or pushed.
static bool has_left_its_frame(walker *w) {
    uint64_t sp = w->at.registers.values[PM_RSP];
    uint64_t pc = 0;
    if (!w->at.is_top || (sp & PM_WORD) == 0 || !pm_stack_read(&w->stack, sp, &pc)) {
        return false;
    }
    const pm_site *site = pm_sites_find(w->sites, w->target, pc, false);
    return site->kind == PM_SITE_BODY || site->kind == PM_SITE_INTERPRETER;
}

static outcome step_compiled(walker *w) {
    const position *at = &w->at;
    if (G_LIKELY(at->called_java)) {
        return pass_compiled(w, 0);
    }
    if (has_left_its_frame(w)) {
        pm_rule rule = pm_rule_of_frame(PM_RSP, PM_WORD, false);
        add_frame(w);
        return apply(w, &rule);
    }
    const uint64_t *values = at->registers.values;
    uint64_t shift = values[PM_RBP] + PM_WORD + PM_WORD - values[PM_RSP] - at->site.frame_size;
    if (at->site.links && pm_registers_have(&at->registers, PM_RBP) && shift <= MAX_SHIFT) {
        return pass_compiled(w, (uint32_t)shift);
    }
    w->unsure = *at;
    w->has_unsure = true;
    return pass_compiled(w, 0);
}

static outcome pass_signal(walker *w) {
    position *at = &w->at;
    uint64_t sp = at->registers.values[PM_RSP];
    if (!pm_registers_of_signal(&w->stack, sp, &at->registers)) {
        return failure(w);
    }
    at->site = *pm_sites_find(w->sites, w->target, at->registers.pc, true);
    at->is_top = true;
    at->called_java = false;
    return at->site.kind != PM_SITE_INVALID && at->registers.values[PM_RSP] > sp ? GOES_ON : LOST;
}

static outcome step_by_rule(walker *w) {
    const pm_rule *rule = pm_sites_rule(w->sites, w->at.site.rule);
    add_frame(w);
    switch (rule->kind) {
    case PM_RULE_NONE:
        return LOST;
    case PM_RULE_ROOT:
        return AT_ROOT;
    case PM_RULE_SIGNAL:
        return pass_signal(w);
    default:
        return apply(w, rule);
    }
}

// Names the frame if `bytecode` points into the method. That also guards against a Method whose
// memory has been reused by one that the journal does not have yet.
static bool name_frame(const walker *w, pm_walked_frame *frame, const pm_method_match *match,
                       uint64_t bytecode) {
    uint64_t index = match->bytecodes_size != 0 ? bytecode - match->bytecodes : 0;
    if (match->method == NULL || index > match->bytecodes_size) {
        return false;
    }
    frame->method = match->method;
    frame->bytecode = match->bytecodes + index;
    frame->line = w->skip_lines ? 0 : pm_method_line(match->method, (int64_t)index);
    return true;
}

static void add_entered_frame(walker *w, uint64_t method) {
    const pm_method_match *match = pm_sites_find_method(w->sites, w->target, method);
    name_frame(w, add_frame(w), match, match->bytecodes);
}

// While a method runs, r13 is its bytecode pointer; the frame has the one from its last call.
static void add_interpreted_frame(walker *w, uint64_t fp, uint64_t method) {
    const pm_method_match *match = pm_sites_find_method(w->sites, w->target, method);
    const pm_registers *registers = &w->at.registers;
    pm_walked_frame *frame = add_frame(w);
    uint64_t saved = 0;
    if (pm_registers_have(registers, PM_R13) &&
        name_frame(w, frame, match, registers->values[PM_R13])) {
        return;
    }
    if (pm_stack_read(&w->stack, fp + BYTECODE, &saved) && name_frame(w, frame, match, saved)) {
        return;
    }
    if (pm_stack_read(&w->stack, fp + BYTECODE_JDK8, &saved)) {
        name_frame(w, frame, match, saved);
    }
}

// A slot of an interpreted frame, or the register from which it is about to be pushed.
static bool read_slot(walker *w, uint64_t address, uint8_t source, uint64_t *value) {
    if (w->at.is_top && address < w->at.registers.values[PM_RSP]) {
        *value = w->at.registers.values[source];
        return true;
    }
    return pm_stack_read(&w->stack, address, value);
}

static outcome pass_interpreted(walker *w, const pm_value *base) {
    uint64_t sp = w->at.registers.values[PM_RSP];
    uint64_t fp = 0;
    uint64_t method = 0;
    uint64_t sender_sp = 0;
    if (!pm_stack_evaluate(&w->stack, &w->at.registers, base, &fp) || fp < sp ||
        !read_slot(w, fp + SENDER_SP, PM_R13, &sender_sp) ||
        !read_slot(w, fp + METHOD, PM_RBX, &method) || sender_sp <= fp ||
        sender_sp - fp > MAX_LOCALS) {
        return failure(w);
    }
    if (w->at.is_top && fp + BYTECODE < sp) {
        add_entered_frame(w, method);
    } else {
        add_interpreted_frame(w, fp, method);
    }
    return pass_frame(w, fp + PM_WORD + PM_WORD, sender_sp);
}

static outcome step_interpreter(walker *w) {
    pm_rule rule = *pm_sites_rule(w->sites, w->at.site.rule);
    if (rule.kind == PM_RULE_INTERPRETED) {
        return pass_interpreted(w, &rule.fp);
    }
    uint64_t method = 0;
    if (rule.kind == PM_RULE_ENTERING) {
        pm_stack_evaluate(&w->stack, &w->at.registers, &rule.method, &method);
        add_entered_frame(w, method);
        return apply(w, &rule);
    }
    // The method's frame is gone, and with it its name, so the sample is its caller's. If there is
    // no return address, this was a jump to an exception handler.
    position start = w->at;
    if (apply(w, &rule) == GOES_ON) {
        return GOES_ON;
    }
    w->at = start;
    pm_value base = pm_value_of(PM_RBP, 0);
    return pass_interpreted(w, &base);
}

static outcome step(walker *w) {
    w->stack.overrun = false;
    pm_stack_fetch_ahead(&w->stack, w->at.registers.values[PM_RSP]);
    if (w->at.depth == PM_MAX_WALK) {
        return LOST;
    }
    switch (w->at.site.kind) {
    case PM_SITE_BODY:
        return step_compiled(w);
    case PM_SITE_INTERPRETER:
        return step_interpreter(w);
    case PM_SITE_CALLING:
        return apply(w, pm_sites_rule(w->sites, w->at.site.rule));
    case PM_SITE_BARRIER:
        return AT_BARRIER;
    default:
        return step_by_rule(w);
    }
}

static outcome walk_on(walker *w, outcome last) {
    while (last == GOES_ON) {
        last = step(w);
    }
    return last;
}

static bool is_confirmed(const walker *w, const position *unsure, outcome end) {
    return end == AT_ROOT || end == AT_BARRIER || w->at.depth > unsure->depth + FRAMES_THAT_CONFIRM;
}

// A return address left by an earlier call of the real caller can lie in an unused slot of this
// frame, and the rest of the stack unwinds from it as well. Its frame is then smaller than this
// one.
static bool may_be_stale(const walker *w, const position *unsure, uint32_t shift) {
    return shift >= SMALLEST_FRAME && w->at.site.kind == PM_SITE_BODY &&
           w->at.site.frame_size < unsure->site.frame_size;
}

// Looks for the distance by which the unsure frame had moved rsp, and walks on from there.
static outcome retry(walker *w, outcome first_end) {
    position unsure = w->unsure;
    for (uint32_t shift = PM_WORD; shift <= MAX_SHIFT; shift += PM_WORD) {
        w->at = unsure;
        w->has_unsure = false;
        outcome end = pass_compiled(w, shift);
        bool is_doubtful = end == GOES_ON && may_be_stale(w, &unsure, shift);
        end = walk_on(w, end);
        if (is_confirmed(w, &unsure, end)) {
            if (is_doubtful) {
                break;
            }
            return end;
        }
    }
    w->at = unsure;
    w->has_unsure = false;
    add_frame(w);
    return first_end;
}

pm_walk pm_unwinder_walk(pm_unwinder *unwinder, const pm_unwind_target *target,
                         const pm_stack_copy *copy) {
    pm_sites_trim(&unwinder->sites);
    walker w = {.sites = &unwinder->sites,
                .target = target,
                .frames = unwinder->frames,
                .skip_lines = unwinder->skip_lines};
    w.at.registers = pm_registers_of_sample(copy);
    w.stack = (pm_stack){
        .start = w.at.registers.values[PM_RSP], .bytes = copy->stack, .size = copy->stack_size};
    pm_stack_fetch_ahead(&w.stack, w.stack.start);
    w.at.site = *pm_sites_find(w.sites, target, w.at.registers.pc, true);
    w.at.is_top = true;
    w.frames[0] = (pm_walked_frame){.address = w.at.registers.pc};

    outcome end = walk_on(&w, GOES_ON);
    for (int i = 0;
         i < MAX_RETRIES && end == LOST && w.has_unsure && !is_confirmed(&w, &w.unsure, end); i++) {
        end = retry(&w, end);
    }
    return (pm_walk){.frames = w.frames,
                     .depth = MAX(w.at.depth, 1),
                     .truncated = end != AT_ROOT,
                     .out_of_stack = end == OUT_OF_STACK};
}
