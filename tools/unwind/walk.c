// Each step applies the rule for the frame's address, and is taken only if it ends at a place to
// which a call can return.
//
// One rule is not certain. A few x86-64 intrinsics push a register or two for a moment,
// and neither HotSpot nor the agent keeps a record of where. Without a frame pointer, such a frame
// is passed as if sp had not moved; if the walk then fails, it is tried again with each distance,
// and a distance counts only if the rest of the stack unwinds from it.
#include "unwind/walker.h"

// JDK 8 has fewer slots, and its bytecode pointer is here on both processors. On later JDKs this
// slot holds no address of a bytecode.
enum { BYTECODE_SLOT_JDK8 = -7 * PM_WORD };

enum {
    MAX_SHIFT = 2560,        // a barrier may save every vector register
    SMALLEST_FRAME = 32,     // of a compiled method
    MAX_LOCALS = 1 << 19,    // bytes between an interpreted frame and its caller's
    FRAMES_THAT_CONFIRM = 4, // a stale return address does not lead this far
    MAX_RETRIES = 4,
};

// The last compiled frame whose sp was taken on trust.
typedef struct {
    pm_walk_position at;
    bool exists;
} doubt;

static const pm_site *find_caller(pm_walker *w, uint64_t *pc) {
    uint64_t signed_pc = *pc;
    *pc &= w->address_mask;
    const pm_site *site = pm_sites_find_caller(w->sites, w->target, &w->at.site, *pc);
    // Without a limit on the stack's size, code may lie far above the stacks.
    if (G_UNLIKELY(site->kind == PM_SITE_INVALID) && w->address_mask < PM_USER_ADDRESS_MASK) {
        *pc = signed_pc & PM_USER_ADDRESS_MASK;
        site = pm_sites_find(w->sites, w->target, *pc, false);
    }
    return site;
}

pm_walk_state pm_walker_arrive(pm_walker *w, uint64_t pc) {
    pm_walk_position *at = &w->at;
    const pm_site *site = find_caller(w, &pc);
    if (G_UNLIKELY(site->kind == PM_SITE_DEOPTIMISED)) {
        if (!pm_stack_view_read(&w->stack, at->registers.values[PM_SP] + site->offset, &pc)) {
            return pm_walker_failure(w);
        }
        site = pm_sites_find(w->sites, w->target, pc, false);
        if (site->kind != PM_SITE_BODY) {
            return PM_WALK_LOST;
        }
    }
    at->called_java = at->site.kind == PM_SITE_BODY || at->site.kind == PM_SITE_INTERPRETER;
    at->registers.pc = pc;
    at->site = *site;
    at->is_top = false;
    return site->kind == PM_SITE_INVALID ? PM_WALK_LOST : PM_WALK_GOES_ON;
}

pm_walk_state pm_walker_pass_frame(pm_walker *w, uint64_t end, uint64_t caller_sp) {
    pm_registers *registers = &w->at.registers;
    uint64_t pc = 0;
    if (!pm_stack_view_read(&w->stack, end - PM_WORD, &pc) ||
        !pm_stack_view_read(&w->stack, end - PM_FRAME_RECORD, &registers->values[PM_FP])) {
        return pm_walker_failure(w);
    }
    registers->values[PM_SP] = caller_sp;
    registers->known = 1U << PM_SP | 1U << PM_FP;
    return pm_walker_arrive(w, pc);
}

static uint32_t restore_preserved(pm_walker *w, const pm_rule *rule, uint64_t caller_sp) {
    pm_registers *registers = &w->at.registers;
    uint32_t known = 0;
    for (size_t i = 0; i < PM_PRESERVED; i++) {
        uint8_t number = w->processor->preserved[i];
        uint64_t slot = caller_sp - (uint64_t)rule->saved[i] * PM_WORD;
        bool is_saved =
            rule->saved[i] != 0 && pm_stack_view_read(&w->stack, slot, &registers->values[number]);
        known |= (is_saved ? UINT32_MAX : registers->known) & 1U << number;
    }
    return known;
}

static pm_walk_state apply(pm_walker *w, const pm_rule *rule) {
    pm_registers *registers = &w->at.registers;
    uint64_t pc = 0;
    uint64_t sp = 0;
    uint64_t fp = 0;
    if (!pm_stack_view_evaluate(&w->stack, registers, &rule->pc, &pc)) {
        return pm_walker_failure(w);
    }
    // An interpreted caller needs only fp, and a compiled one only sp. A frame can be empty only if
    // it was interrupted or has its return address in a register, which keeps the walk from going
    // in circles.
    bool may_be_empty = w->at.is_top || (rule->pc.loads == 0 && w->at.site.kind == PM_SITE_STUB);
    uint64_t lowest = registers->values[PM_SP] + (may_be_empty ? 0 : PM_WORD);
    bool has_sp = pm_stack_view_evaluate(&w->stack, registers, &rule->sp, &sp) && sp >= lowest &&
                  sp - w->stack.start <= w->stack.size;
    bool has_fp = pm_stack_view_evaluate(&w->stack, registers, &rule->fp, &fp);
    if (rule->pc.base == PM_FP && registers->values[PM_FP] < registers->values[PM_SP]) {
        return PM_WALK_LOST; // a chain of frame pointers that does not lead upwards
    }
    uint32_t known =
        has_sp && w->at.site.kind == PM_SITE_NATIVE ? restore_preserved(w, rule, sp) : 0;
    registers->known = known | (uint32_t)has_sp << PM_SP | (uint32_t)has_fp << PM_FP;
    registers->values[PM_SP] = has_sp ? sp : lowest;
    registers->values[PM_FP] = fp;
    return pm_walker_arrive(w, pc);
}

static pm_walk_state pass_compiled(pm_walker *w, uint32_t shift) {
    uint64_t end = w->at.registers.values[PM_SP] + w->at.site.frame_size + shift;
    pm_walker_add_frame(w);
    return pm_registers_have(&w->at.registers, PM_SP) ? pm_walker_pass_frame(w, end, end)
                                                      : PM_WALK_LOST;
}

// For the ways out of a method that the agent does not know. A whole frame is aligned to two words,
// so a return address at an odd sp is not one that the method has left there or pushed.
static bool has_left_its_frame(pm_walker *w) {
    uint64_t sp = w->at.registers.values[PM_SP];
    uint64_t pc = 0;
    if (!w->at.is_top || (sp & PM_WORD) == 0 || !pm_stack_view_read(&w->stack, sp, &pc)) {
        return false;
    }
    const pm_site *site = pm_sites_find(w->sites, w->target, pc, false);
    return site->kind == PM_SITE_BODY || site->kind == PM_SITE_INTERPRETER;
}

static pm_walk_state step_compiled(pm_walker *w, doubt *unsure) {
    const pm_walk_position *at = &w->at;
    if (G_LIKELY(at->called_java)) {
        return G_UNLIKELY(at->site.enters) ? PM_WALK_AT_CARRIER : pass_compiled(w, 0);
    }
    if (has_left_its_frame(w)) {
        pm_walker_add_frame(w);
        return apply(w, &w->processor->at_entry);
    }
    const uint64_t *values = at->registers.values;
    uint64_t shift = values[PM_FP] + PM_FRAME_RECORD - values[PM_SP] - at->site.frame_size;
    if (at->site.links && pm_registers_have(&at->registers, PM_FP) && shift <= MAX_SHIFT) {
        return pass_compiled(w, (uint32_t)shift);
    }
    unsure->at = *at;
    unsure->exists = true;
    return pass_compiled(w, 0);
}

static pm_walk_state pass_signal(pm_walker *w) {
    pm_walk_position *at = &w->at;
    uint64_t sp = at->registers.values[PM_SP];
    if (!pm_registers_of_signal(w->processor, &w->stack, &at->registers)) {
        return pm_walker_failure(w);
    }
    at->site = *pm_sites_find(w->sites, w->target, at->registers.pc, true);
    at->is_top = true;
    at->called_java = false;
    return at->site.kind != PM_SITE_INVALID && at->registers.values[PM_SP] > sp ? PM_WALK_GOES_ON
                                                                                : PM_WALK_LOST;
}

// Tries harder in native code, whose frames come first and are few.
static pm_walk_state step_natively(pm_walker *w, const pm_rule *rule) {
    const pm_registers *registers = &w->at.registers;
    if (pm_registers_have(registers, rule->pc.base) && rule->kind != PM_RULE_NONE) {
        return apply(w, rule);
    }
    if (rule->kind != PM_RULE_NONE && pm_walker_recover_registers(w, rule)) {
        return apply(w, rule);
    }
    return w->at.is_top && w->processor->has_link_register ? pm_walker_skip_leaf(w) : PM_WALK_LOST;
}

static pm_walk_state step_by_rule(pm_walker *w) {
    pm_rule rule = *pm_sites_rule(w->sites, w->at.site.rule);
    pm_walker_add_frame(w);
    if (rule.kind == PM_RULE_ROOT) {
        return PM_WALK_AT_ROOT;
    }
    if (rule.kind == PM_RULE_SIGNAL) {
        return pass_signal(w);
    }
    if (w->at.site.kind == PM_SITE_NATIVE) {
        return step_natively(w, &rule);
    }
    return rule.kind != PM_RULE_NONE ? apply(w, &rule) : PM_WALK_LOST;
}

// Names the frame if `bytecode` points into the method. That also guards against a Method whose
// memory has been reused by one that the journal does not have yet.
static bool name_frame(pm_walked_frame *frame, const pm_method_site *method, uint64_t bytecode) {
    const pm_method_match *match = &method->match;
    uint64_t index = match->bytecodes_size != 0 ? bytecode - match->bytecodes : 0;
    if (match->method == NULL || index > match->bytecodes_size) {
        return false;
    }
    frame->method_address = method->address;
    frame->bci = (int32_t)index;
    return true;
}

static void add_entered_frame(pm_walker *w, uint64_t method) {
    const pm_method_site *match = pm_sites_find_method(w->sites, w->target, method);
    name_frame(pm_walker_add_frame(w), match, match->match.bytecodes);
}

// While a method runs, a register is its bytecode pointer; the frame has the one from its last
// call.
void pm_walker_add_interpreted(pm_walker *w, uint64_t fp, uint64_t method) {
    const pm_method_site *match = pm_sites_find_method(w->sites, w->target, method);
    const pm_registers *registers = &w->at.registers;
    pm_walked_frame *frame = pm_walker_add_frame(w);
    uint8_t running = w->processor->interpreter.bytecode;
    int32_t slot = w->processor->interpreter.bytecode_slot;
    uint64_t saved = 0;
    if (pm_registers_have(registers, running) &&
        name_frame(frame, match, registers->values[running])) {
        return;
    }
    if (pm_stack_view_read(&w->stack, fp + slot, &saved) && name_frame(frame, match, saved)) {
        return;
    }
    if (pm_stack_view_read(&w->stack, fp + BYTECODE_SLOT_JDK8, &saved)) {
        name_frame(frame, match, saved);
    }
}

// A slot of an interpreted frame, or the register from which it is about to be pushed.
static bool read_slot(pm_walker *w, uint64_t address, uint8_t source, uint64_t *value) {
    if (w->at.is_top && source != PM_NO_REGISTER && address < w->at.registers.values[PM_SP]) {
        *value = w->at.registers.values[source];
        return true;
    }
    return pm_stack_view_read(&w->stack, address, value);
}

static bool is_near(const pm_walker *w, uint64_t sender_sp, uint64_t fp) {
    uint64_t lowest = w->processor->interpreter.overlaps_caller ? fp - MAX_LOCALS : fp;
    return sender_sp > lowest && sender_sp <= fp + MAX_LOCALS;
}

static pm_walk_state pass_interpreted(pm_walker *w, const pm_value *base) {
    uint64_t sp = w->at.registers.values[PM_SP];
    uint64_t fp = 0;
    uint64_t method = 0;
    uint64_t sender_sp = 0;
    if (!pm_stack_view_evaluate(&w->stack, &w->at.registers, base, &fp) || fp < sp ||
        !read_slot(w, fp + PM_SENDER_SP_SLOT, w->processor->interpreter.sender_sp, &sender_sp) ||
        !read_slot(w, fp + PM_METHOD_SLOT, w->processor->interpreter.method, &method) ||
        !is_near(w, sender_sp, fp)) {
        return pm_walker_failure(w);
    }
    if (w->at.is_top && fp + w->processor->interpreter.bytecode_slot < sp) {
        add_entered_frame(w, method);
    } else {
        pm_walker_add_interpreted(w, fp, method);
    }
    uint64_t end = fp + PM_FRAME_RECORD;
    return pm_walker_pass_frame(w, end, MAX(sender_sp, end));
}

static pm_walk_state step_interpreter(pm_walker *w) {
    pm_rule rule = *pm_sites_rule(w->sites, w->at.site.rule);
    if (rule.kind == PM_RULE_INTERPRETED) {
        return pass_interpreted(w, &rule.fp);
    }
    uint64_t method = 0;
    if (rule.kind == PM_RULE_ENTERING) {
        pm_stack_view_evaluate(&w->stack, &w->at.registers, &rule.method, &method);
        add_entered_frame(w, method);
        return apply(w, &rule);
    }
    // The method's frame is gone, and with it its name, so the sample is its caller's. If there is
    // no return address, this was a jump to an exception handler.
    pm_walk_position start = w->at;
    if (apply(w, &rule) == PM_WALK_GOES_ON) {
        return PM_WALK_GOES_ON;
    }
    w->at = start;
    pm_value base = pm_value_of(PM_FP, 0);
    return pass_interpreted(w, &base);
}

static pm_walk_state step(pm_walker *w, doubt *unsure) {
    w->stack.overrun = false;
    pm_stack_view_fetch_ahead(&w->stack, w->at.registers.values[PM_SP]);
    if (w->at.depth == PM_MAX_WALK) {
        return PM_WALK_LOST;
    }
    switch (w->at.site.kind) {
    case PM_SITE_BODY:
        return step_compiled(w, unsure);
    case PM_SITE_INTERPRETER:
        return step_interpreter(w);
    case PM_SITE_CALLING:
        return apply(w, pm_sites_rule(w->sites, w->at.site.rule));
    case PM_SITE_BARRIER:
        return PM_WALK_AT_BARRIER;
    default:
        return step_by_rule(w);
    }
}

static pm_walk_state walk_on(pm_walker *w, doubt *unsure, pm_walk_state last) {
    while (last == PM_WALK_GOES_ON) {
        last = step(w, unsure);
    }
    return last;
}

static bool is_confirmed(const pm_walker *w, const pm_walk_position *unsure, pm_walk_state end) {
    return end == PM_WALK_AT_ROOT || end == PM_WALK_AT_CARRIER || end == PM_WALK_AT_BARRIER ||
           w->at.depth > unsure->depth + FRAMES_THAT_CONFIRM;
}

// A return address left by an earlier call of the real caller can lie in an unused slot of this
// frame, and the rest of the stack unwinds from it as well. Its frame is then smaller than this
// one.
static bool may_be_stale(const pm_walker *w, const pm_walk_position *unsure, uint32_t shift) {
    return shift >= SMALLEST_FRAME && w->at.site.kind == PM_SITE_BODY &&
           w->at.site.frame_size < unsure->site.frame_size;
}

// Looks for the distance by which the unsure frame had moved sp, and walks on from there.
static pm_walk_state retry(pm_walker *w, doubt *unsure, pm_walk_state first_end) {
    pm_walk_position start = unsure->at;
    for (uint32_t shift = PM_WORD; shift <= MAX_SHIFT; shift += PM_WORD) {
        w->at = start;
        unsure->exists = false;
        pm_walk_state end = pass_compiled(w, shift);
        bool is_doubtful = end == PM_WALK_GOES_ON && may_be_stale(w, &start, shift);
        end = walk_on(w, unsure, end);
        if (is_confirmed(w, &start, end)) {
            if (is_doubtful) {
                break;
            }
            return end;
        }
    }
    w->at = start;
    unsure->exists = false;
    pm_walker_add_frame(w);
    return first_end;
}

pm_walk_state pm_walker_run(pm_walker *w) {
    doubt unsure;
    unsure.exists = false;
    pm_walk_state end = walk_on(w, &unsure, PM_WALK_GOES_ON);
    for (int i = 0; i < MAX_RETRIES && end == PM_WALK_LOST && unsure.exists &&
                    !is_confirmed(w, &unsure.at, end);
         i++) {
        end = retry(w, &unsure, end);
    }
    return end;
}
