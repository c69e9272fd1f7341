#include "unwind/sites.h"

#include "unwind/processor.h"

enum { MAX_ENTRIES = 1 << 19 };

pm_sites *pm_sites_new(GHashTable *tables) {
    pm_sites *sites = g_new0(pm_sites, 1);
    sites->sites = g_array_new(FALSE, TRUE, sizeof(pm_site));
    sites->rules = g_array_new(FALSE, TRUE, sizeof(pm_rule));
    sites->methods = g_array_new(FALSE, TRUE, sizeof(pm_method_site));
    sites->tables = tables;
    g_array_set_size(sites->sites, 1); // site 0 is nobody's caller
    g_array_set_size(sites->rules, 1); // rule 0 is PM_RULE_NONE
    return sites;
}

void pm_sites_free(pm_sites *sites) {
    if (sites == NULL) {
        return;
    }
    pm_table_clear(&sites->by_address[0]);
    pm_table_clear(&sites->by_address[1]);
    pm_table_clear(&sites->methods_by_address);
    pm_table_clear(&sites->rules_by_hash);
    g_array_unref(sites->sites);
    g_array_unref(sites->rules);
    g_array_unref(sites->methods);
    pm_follower_clear(&sites->follower);
    g_free(sites);
}

bool pm_sites_are_full(const pm_sites *sites) {
    return sites->sites->len + sites->rules->len + sites->methods->len > MAX_ENTRIES;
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
        return facts->processor->at_entry;
    }
    pm_rule rule = pm_follower_rule(&sites->follower, facts, offset);
    if (facts->kind == PM_FACTS_INTERPRETER) {
        bool is_usual = rule.kind == PM_RULE_NONE || (rule.kind == PM_RULE_JUMP && !is_top);
        return is_usual ? pm_rule_of_interpreted() : rule;
    }
    // A stub that deoptimises its caller never returns, and one that finds a handler returns to the
    // result of its call. But HotSpot knows a stub's size at its calls.
    bool is_result = rule.pc.loads == 0 && rule.pc.base < PM_REGISTERS &&
                     (facts->processor->lost_in_calls >> rule.pc.base & 1) != 0;
    if ((rule.kind != PM_RULE_RETURN || is_result) && !is_top &&
        facts->frame_size >= PM_FRAME_RECORD) {
        return pm_rule_of_frame(PM_SP, (int32_t)facts->frame_size, true);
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

bool pm_is_virtual_gap(const pm_code *code) {
    return code->kind == PM_CODE_STUB &&
           (is_named(code, "return barrier") || is_named(code, "returnBarrier") ||
            is_named(code, "Cont thaw") || is_named(code, "cont_thaw"));
}

// The methods that are asked about are native ones, whose wrappers have no tier.
static bool wraps_native_method(pm_jit *jit, const pm_code *code, const char *name) {
    if (code->kind != PM_CODE_METHOD || code->tier != 0) {
        return false;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = pm_jit_lock(jit);
    return strcmp(pm_method_name(jit, pm_jit_outermost(jit, code), false), name) == 0;
}

bool pm_is_virtual_entry(pm_jit *jit, const pm_code *code) {
    return wraps_native_method(jit, code, PM_VIRTUAL_ENTRY);
}

// Code that is known only from a map can be passed as the kernel would, where it keeps the frame
// pointer: another runtime's is taken to, and a JVM's map says whether it does.
static void describe_without_facts(pm_sites *sites, pm_site *site, const pm_jit *jit,
                                   const pm_code *code) {
    const pm_jit_identity *identity = pm_jit_get_identity(jit);
    site->kind = PM_SITE_STUB;
    if (code->kind == PM_CODE_OTHER ||
        (identity->source != PM_JIT_JOURNAL && identity->frame_pointers)) {
        site->rule = add_rule(sites, pm_rule_of_frame(PM_FP, PM_FRAME_RECORD, true));
    }
}

static void describe_generated(pm_sites *sites, pm_site *site, pm_jit *jit, const pm_code *code,
                               bool is_top) {
    uint32_t offset = (uint32_t)(site->address - code->start);
    pm_facts facts = pm_facts_at(code, offset);
    pm_instruction call;
    site->frame_size = facts.frame_size;
    if (facts.kind == PM_FACTS_METHOD) {
        describe_method(sites, site, &facts, is_top);
        site->enters = pm_is_virtual_entry(jit, code);
        site->yields = wraps_native_method(jit, code, "jdk.internal.vm.Continuation.doYield");
    } else if (pm_is_virtual_gap(code)) {
        site->kind = PM_SITE_BARRIER;
    } else if (facts.kind == 0) {
        describe_without_facts(sites, site, jit, code);
    } else if (is_top || facts.kind == PM_FACTS_INTERPRETER ||
               pm_disasm_call_before(&facts.code, offset, &call)) {
        // The interpreter makes up its return addresses itself, so they follow no call.
        site->kind = facts.kind == PM_FACTS_INTERPRETER ? PM_SITE_INTERPRETER : PM_SITE_STUB;
        pm_rule rule = pm_sites_stub_rule(sites, &facts, offset, is_top);
        // C1 pushes this stub's two arguments, which the x86-64 facts of a method do not show.
        if (facts.processor == &pm_x86_64 && is_named(code, "slow_subtype_check")) {
            rule.sp = pm_value_plus(rule.sp, PM_WORD + PM_WORD);
        }
        site->rule = add_rule(sites, rule);
    }
}

static bool is_signal_return(pm_cfi *cfi, const pm_site *site, bool is_top) {
    if (pm_cfi_rule(cfi, site->offset - 1, NULL).kind == PM_RULE_SIGNAL) {
        return true; // also in the system call with which the trampoline ends
    }
    uint32_t at = 0;
    pm_facts code = pm_cfi_code(cfi, site->offset, &at);
    if (code.code.size != 0) {
        return code.processor->is_signal_return(&code.code, at);
    }
    // Another AArch64 machine's vDSO, which seldom calls anything, and holds the trampoline.
    return !is_top && strcmp(pm_module_path(site->module), "[vdso]") == 0;
}

static void describe_native(pm_sites *sites, pm_site *site, bool is_top) {
    pm_cfi *cfi = pm_sites_cfi(sites, site->module);
    pm_rule rule = pm_cfi_rule(cfi, is_top ? site->offset : site->offset - 1, NULL);
    uint32_t at = 0;
    pm_facts code = is_top ? (pm_facts){0} : pm_cfi_code(cfi, site->offset, &at);
    pm_instruction call;
    bool follows_no_call = code.code.size != 0 && !pm_disasm_call_before(&code.code, at, &call);
    if ((rule.kind == PM_RULE_NONE || follows_no_call) && is_signal_return(cfi, site, is_top)) {
        rule.kind = PM_RULE_SIGNAL;
    } else if (follows_no_call) {
        return;
    } else if (rule.kind == PM_RULE_NONE) {
        rule = pm_cfi_follow(cfi, site->offset);
    }
    site->kind = PM_SITE_NATIVE;
    site->rule = add_rule(sites, rule);
}

static void describe(pm_sites *sites, pm_site *site, const pm_unwind_target *target,
                     uint64_t address, bool is_top) {
    *site = (pm_site){.address = address, .until = UINT64_MAX};
    if (target->jit != NULL) {
        pm_code_match match = pm_jit_find(target->jit, address, target->time);
        if (match.code != NULL) {
            site->from = match.from;
            site->until = match.until;
            describe_generated(sites, site, target->jit, match.code, is_top);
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
    return site->address == address && is_within(target->time, site->from, site->until) &&
           (site->module == NULL ||
            (target->find_module(target, address, &offset) == site->module &&
             offset == site->offset));
}

// The place of an address's entry, which is all zero when new.
static uint32_t place_of(pm_table *table, GArray *entries, uint64_t address) {
    uint32_t *place = pm_table_at(table, address);
    if (G_UNLIKELY(*place == 0)) {
        *place = g_array_set_size(entries, entries->len + 1)->len;
    }
    return *place - 1;
}

const pm_site *pm_sites_find(pm_sites *sites, const pm_unwind_target *target, uint64_t address,
                             bool is_top) {
    uint32_t place = place_of(&sites->by_address[is_top], sites->sites, address);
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

const pm_method_site *pm_sites_find_method(pm_sites *sites, const pm_unwind_target *target,
                                           uint64_t address) {
    uint32_t place = place_of(&sites->methods_by_address, sites->methods, address);
    pm_method_site *site = &g_array_index(sites->methods, pm_method_site, place);
    if (site->address != address || !is_within(target->time, site->match.from, site->match.until)) {
        *site = (pm_method_site){address, pm_jit_find_method(target->jit, address, target->time)};
    }
    return site;
}
