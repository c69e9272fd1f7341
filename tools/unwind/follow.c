#include "unwind/follow.h"

#include "unwind/processor.h"

enum { MAX_INSTRUCTIONS = 20000, MAX_BRANCHES = 64 };

typedef struct {
    uint32_t offset;
    pm_machine machine;
} path;

// One depth-first search. No branch is passed twice, which ends loops.
typedef struct {
    const pm_follower *follower;
    const pm_facts *code;
    pm_table passed;
    GArray *branches; // the paths that are still to be followed
    size_t instructions;
    pm_exit best;
} search;

void pm_follower_clear(pm_follower *follower) {
    pm_table_clear(&follower->known);
    g_clear_pointer(&follower->rules, g_array_unref);
}

static const pm_rule *known_rule(const pm_follower *follower, const pm_facts *code,
                                 uint32_t offset) {
    uint32_t place = pm_table_get(&follower->known, (uintptr_t)code->code.bytes + offset);
    return place != 0 ? &g_array_index(follower->rules, pm_rule, place - 1) : NULL;
}

static void consider(search *s, pm_exit exit) {
    pm_value lead = exit.rule.kind == PM_RULE_INTERPRETED ? exit.rule.fp : exit.rule.pc;
    if (exit.rank > s->best.rank && pm_is_at_hand(s->code->processor, lead)) {
        s->best = exit;
    }
}

// `rule` is certain at the end of the path.
static void conclude(search *s, const path *p, pm_rule rule) {
    consider(s, (pm_exit){pm_machine_restate(&p->machine, rule), PM_RANK_CERTAIN});
}

static void leave(search *s, const path *p, const pm_followed *exit) {
    const pm_processor *processor = s->code->processor;
    consider(s, s->code->kind == PM_FACTS_INTERPRETER
                    ? processor->leave_interpreter(&p->machine, exit)
                    : processor->leave_stub(s->code, &p->machine, exit));
}

static bool enters_interpreted_frame(search *s, const path *p) {
    if (s->code->kind != PM_FACTS_INTERPRETER) {
        return false;
    }
    pm_rule rule = s->code->processor->enter_interpreted(&s->code->code, p->offset);
    if (rule.kind != PM_RULE_NONE) {
        conclude(s, p, rule);
    }
    return rule.kind != PM_RULE_NONE;
}

// Long unrolled stubs would otherwise be followed to their end from each of their instructions.
static bool joins_known_path(search *s, const path *p) {
    const pm_rule *rule = known_rule(s->follower, s->code, p->offset);
    if (rule != NULL && rule->kind == PM_RULE_RETURN) {
        conclude(s, p, *rule);
    }
    return s->best.rank == PM_RANK_CERTAIN;
}

// `p` is just past the branch. Returns whether the path goes on.
static bool take_branch(search *s, path *p, const pm_followed *branch) {
    uint32_t *passed = pm_table_at(&s->passed, p->offset);
    if (*passed != 0) {
        return false;
    }
    *passed = 1;
    uint32_t target = (uint32_t)branch->is.target;
    bool is_inside = branch->is.is_direct && (uint64_t)branch->is.target < s->code->code.size;
    if (branch->is.flow == PM_FLOW_BRANCH) {
        if (is_inside && s->branches->len < MAX_BRANCHES) {
            g_array_append_val(s->branches, *p);
            g_array_index(s->branches, path, s->branches->len - 1).offset = target;
        }
        return true;
    }
    if (is_inside) {
        p->offset = target;
    } else {
        leave(s, p, branch);
    }
    return is_inside;
}

static bool advance(search *s, path *p) {
    pm_followed next;
    if (s->instructions++ >= MAX_INSTRUCTIONS || joins_known_path(s, p) ||
        enters_interpreted_frame(s, p) ||
        !pm_disasm_decode_effects(&s->code->code, p->offset, &next.is, &next.effects)) {
        return false;
    }
    p->offset += next.is.length;
    switch (next.is.flow) {
    case PM_FLOW_TRAP:
        return false;
    case PM_FLOW_RETURN:
        leave(s, p, &next);
        return false;
    case PM_FLOW_BRANCH:
    case PM_FLOW_JUMP:
        return take_branch(s, p, &next);
    case PM_FLOW_CALL:
        pm_machine_run(&p->machine, &(pm_effects){.clobbered = s->code->processor->lost_in_calls});
        return true;
    default:
        pm_machine_run(&p->machine, &next.effects);
        return true;
    }
}

static pm_rule search_from(const pm_follower *follower, const pm_facts *code, uint32_t offset) {
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(path));
    search s = {.follower = follower, .code = code, .branches = branches};
    path p = {.offset = offset};
    pm_machine_init(&p.machine);
    g_array_append_val(branches, p);
    while (branches->len > 0 && s.best.rank < PM_RANK_CERTAIN) {
        p = g_array_index(branches, path, branches->len - 1);
        g_array_set_size(branches, branches->len - 1);
        while (advance(&s, &p)) {
        }
    }
    pm_table_clear(&s.passed);
    return s.best.rule;
}

pm_rule pm_follower_rule(pm_follower *follower, const pm_facts *code, uint32_t offset) {
    if (offset >= code->code.size) {
        return (pm_rule){0};
    }
    const pm_rule *known = known_rule(follower, code, offset);
    if (known != NULL) {
        return *known;
    }
    pm_rule rule = search_from(follower, code, offset);
    if (follower->rules == NULL) {
        follower->rules = g_array_new(FALSE, FALSE, sizeof rule);
    }
    g_array_append_val(follower->rules, rule);
    *pm_table_at(&follower->known, (uintptr_t)code->code.bytes + offset) = follower->rules->len;
    return rule;
}
