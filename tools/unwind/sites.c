#include "unwind/sites.h"

#include <string.h>

enum { MAX_ENTRIES = 1 << 19 };

static void free_cfi(void *cfi) {
    pm_cfi_free(cfi);
}

void pm_sites_init(pm_sites *sites) {
    *sites = (pm_sites){
        .sites = g_array_new(FALSE, TRUE, sizeof(pm_site)),
        .rules = g_array_new(FALSE, TRUE, sizeof(pm_rule)),
        .methods = g_array_new(FALSE, TRUE, sizeof(pm_method_site)),
        .tables = g_hash_table_new_full(NULL, NULL, NULL, free_cfi),
        .follower = pm_follower_new(),
    };
    pm_sites_forget(sites);
}

void pm_sites_forget(pm_sites *sites) {
    pm_table_clear(&sites->by_address[0]);
    pm_table_clear(&sites->by_address[1]);
    pm_table_clear(&sites->methods_by_address);
    pm_table_clear(&sites->rules_by_hash);
    g_array_set_size(sites->sites, 1); // site 0 is nobody's caller
    g_array_set_size(sites->methods, 0);
    g_array_set_size(sites->rules, 1); // rule 0 is PM_RULE_NONE
    pm_follower_clear(sites->follower);
}

void pm_sites_clear(pm_sites *sites) {
    pm_sites_forget(sites);
    g_array_unref(sites->sites);
    g_array_unref(sites->rules);
    g_array_unref(sites->methods);
    g_hash_table_unref(sites->tables);
    pm_follower_free(sites->follower);
}

void pm_sites_trim(pm_sites *sites) {
    if (sites->sites->len + sites->rules->len + sites->methods->len > MAX_ENTRIES) {
        pm_sites_forget(sites);
    }
}

pm_cfi *pm_sites_cfi(pm_sites *sites, pm_module *module) {
    pm_cfi *cfi = g_hash_table_lookup(sites->tables, module);
    if (cfi == NULL) {
        cfi = pm_cfi_new(module);
        g_hash_table_insert(sites->tables, module, cfi);
    }
    return cfi;
}

static uint64_t hash_of(const pm_rule *rule) {
    uint64_t saved = 0;
    memcpy(&saved, rule->saved, sizeof rule->saved);
    return saved << 40 ^ (uint64_t)rule->kind << 36 ^ (uint64_t)rule->pc.base << 32 ^
           (uint64_t)rule->fp.offsets[0] << 16 ^ (uint64_t)rule->pc.offsets[0];
}

static bool is_same_rule(const pm_rule *a, const pm_rule *b) {
    return a->kind == b->kind && pm_value_same(a->pc, b->pc) && pm_value_same(a->sp, b->sp) &&
           pm_value_same(a->fp, b->fp) && pm_value_same(a->method, b->method) &&
           memcmp(a->saved, b->saved, sizeof a->saved) == 0;
}

static uint32_t add_rule(pm_sites *sites, pm_rule rule) {
    if (rule.kind == PM_RULE_NONE) {
        return 0;
    }
    uint32_t *place = pm_table_at(&sites->rules_by_hash, hash_of(&rule));
    if (*place == 0 || !is_same_rule(&rule, pm_sites_rule(sites, *place))) {
        *place = g_array_append_val(sites->rules, rule)->len - 1;
    }
    return *place;
}

pm_rule pm_sites_stub_rule(pm_sites *sites, const pm_facts *facts, uint32_t offset, bool is_top) {
    if (facts->kind == PM_FACTS_FRAMELESS) {
        return pm_rule_of_frame(PM_RSP, PM_WORD, false);
    }
    pm_rule rule = pm_follower_rule(sites->follower, facts, offset);
    if (facts->kind == PM_FACTS_INTERPRETER) {
        bool is_usual = rule.kind == PM_RULE_NONE || (rule.kind == PM_RULE_JUMP && !is_top);
        return is_usual ? (pm_rule){.kind = PM_RULE_INTERPRETED, .fp = pm_value_of(PM_RBP, 0)}
                        : rule;
    }
    // A stub that deoptimises its caller never returns, but HotSpot knows its size at its calls.
    if (rule.kind != PM_RULE_RETURN && !is_top && facts->frame_size >= 2 * PM_WORD) {
        return pm_rule_of_frame(PM_RSP, (int32_t)facts->frame_size, true);
    }
    return rule;
}

static void describe_method(pm_sites *sites, pm_site *site, const pm_facts *facts, bool is_top) {
    site->links = facts->links;
    if (facts->is_deopt_handler && !is_top) {
        site->kind = PM_SITE_DEOPTIMISED;
        site->offset = facts->original_pc;
    } else if (facts->phase == PM_PHASE_BODY) {
        site->kind = PM_SITE_BODY;
    } else if (is_top) {
        site->kind = facts->phase == PM_PHASE_CALLING ? PM_SITE_CALLING : PM_SITE_STUB;
        site->rule = add_rule(sites, pm_facts_rule(facts));
    }
}

// A stub's name has a prefix or suffix that changes between JDKs.
static bool is_named(const pm_code *code, const char *part) {
    return code->name != NULL && strstr(code->name, part) != NULL;
}

static void describe_generated(pm_sites *sites, pm_site *site, const pm_code *code, bool is_top) {
    uint32_t offset = (uint32_t)(site->address - code->start);
    pm_facts facts = pm_facts_at(code, offset);
    site->frame_size = facts.frame_size;
    if (facts.kind == PM_FACTS_METHOD) {
        describe_method(sites, site, &facts, is_top);
    } else if (is_named(code, "return barrier") || is_named(code, "returnBarrier")) {
        site->kind = PM_SITE_BARRIER;
    } else if (facts.kind == 0) {
        site->kind = PM_SITE_STUB; // it can be named, but not passed
    } else if (is_top || facts.kind == PM_FACTS_INTERPRETER ||
               pm_call_before(&facts, offset) != PM_CALL_NONE) {
        // The interpreter pushes its return addresses itself, so they follow no call.
        site->kind = facts.kind == PM_FACTS_INTERPRETER ? PM_SITE_INTERPRETER : PM_SITE_STUB;
        pm_rule rule = pm_sites_stub_rule(sites, &facts, offset, is_top);
        if (is_named(code, "slow_subtype_check")) { // C1 pushes its two arguments
            rule.sp = pm_value_plus(rule.sp, PM_WORD + PM_WORD);
        }
        site->rule = add_rule(sites, rule);
    }
}

static void describe_native(pm_sites *sites, pm_site *site, bool is_top) {
    pm_cfi *cfi = pm_sites_cfi(sites, site->module);
    pm_rule rule = pm_cfi_rule(cfi, is_top ? site->offset : site->offset - 1, NULL);
    if (rule.kind == PM_RULE_NONE &&
        pm_cfi_rule(cfi, site->offset - 1, NULL).kind == PM_RULE_SIGNAL) {
        rule.kind = PM_RULE_SIGNAL; // in the system call with which the trampoline ends
    }
    if (!is_top || rule.kind == PM_RULE_NONE) {
        uint32_t at = 0;
        pm_facts code = pm_cfi_code(cfi, site->offset, &at);
        if (!is_top && code.size != 0 && rule.kind != PM_RULE_SIGNAL &&
            pm_call_before(&code, at) == PM_CALL_NONE) {
            return;
        }
        if (rule.kind == PM_RULE_NONE) {
            rule = pm_follower_rule(sites->follower, &code, at);
        }
    }
    site->kind = PM_SITE_NATIVE;
    site->rule = add_rule(sites, rule);
}

static void describe(pm_sites *sites, pm_site *site, const pm_unwind_target *target,
                     uint64_t address, bool is_top) {
    *site = (pm_site){.jit = target->jit, .address = address, .until = UINT64_MAX};
    if (target->jit != NULL) {
        pm_code_match match = pm_jit_find(target->jit, address, target->time);
        if (match.code != NULL) {
            site->from = match.from;
            site->until = match.until;
            describe_generated(sites, site, match.code, is_top);
            return;
        }
    }
    uint64_t offset = 0;
    site->module = target->find_module(target, address, &offset);
    site->offset = (uint32_t)offset;
    if (site->module != NULL && offset <= UINT32_MAX) {
        describe_native(sites, site, is_top);
    } else {
        site->until = 0; // anything may be mapped there by the next sample
    }
}

static bool is_within(uint64_t time, uint64_t from, uint64_t until) {
    return time >= from && (time < until || until == UINT64_MAX);
}

static bool is_current(const pm_site *site, const pm_unwind_target *target, uint64_t address) {
    uint64_t offset = 0;
    return site->address == address && site->jit == target->jit &&
           is_within(target->time, site->from, site->until) &&
           (site->module == NULL ||
            (target->find_module(target, address, &offset) == site->module &&
             offset == site->offset));
}

// The place of an address's entry, which is all zero when new. Processes seldom share a key, and
// each entry says whose it is.
static uint32_t place_of(pm_table *table, GArray *entries, const pm_jit *jit, uint64_t address) {
    uint32_t *place = pm_table_at(table, address ^ (uintptr_t)jit << 20);
    if (G_UNLIKELY(*place == 0)) {
        *place = g_array_set_size(entries, entries->len + 1)->len;
    }
    return *place - 1;
}

const pm_site *pm_sites_find(pm_sites *sites, const pm_unwind_target *target, uint64_t address,
                             bool is_top) {
    uint32_t place = place_of(&sites->by_address[is_top], sites->sites, target->jit, address);
    pm_site *site = &g_array_index(sites->sites, pm_site, place);
    if (G_UNLIKELY(!is_current(site, target, address))) {
        describe(sites, site, target, address, is_top);
        site->place = place;
    }
    return site;
}

// Most calls have one caller, and remembering it saves a wait for the hash table's memory.
const pm_site *pm_sites_find_caller(pm_sites *sites, const pm_unwind_target *target,
                                    const pm_site *callee, uint64_t address) {
    const pm_site *site = &g_array_index(sites->sites, pm_site, callee->last_caller);
    if (callee->last_caller == 0 || !is_current(site, target, address)) {
        site = pm_sites_find(sites, target, address, false);
        g_array_index(sites->sites, pm_site, callee->place).last_caller = site->place;
    }
    __builtin_prefetch(&g_array_index(sites->sites, pm_site, site->last_caller));
    return site;
}

const pm_method_match *pm_sites_find_method(pm_sites *sites, const pm_unwind_target *target,
                                            uint64_t address) {
    uint32_t place = place_of(&sites->methods_by_address, sites->methods, target->jit, address);
    pm_method_site *site = &g_array_index(sites->methods, pm_method_site, place);
    if (site->address != address || site->jit != target->jit ||
        !is_within(target->time, site->match.from, site->match.until)) {
        *site = (pm_method_site){target->jit, address,
                                 pm_jit_find_method(target->jit, address, target->time)};
    }
    return &site->match;
}
