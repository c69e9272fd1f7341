#include "unwind/unwinder.h"

static void free_sites(void *sites) {
    pm_sites_free(sites);
}

static void free_cfi(void *cfi) {
    pm_cfi_free(cfi);
}

pm_unwinder *pm_unwinder_new(void) {
    pm_unwinder *unwinder = g_new0(pm_unwinder, 1);
    unwinder->sites = g_hash_table_new_full(NULL, NULL, NULL, free_sites);
    unwinder->tables = g_hash_table_new_full(NULL, NULL, NULL, free_cfi);
    unwinder->frames = g_new(pm_walked_frame, PM_MAX_WALK);
    return unwinder;
}

void pm_unwinder_free(pm_unwinder *unwinder) {
    if (unwinder != NULL) {
        g_hash_table_unref(unwinder->sites);
        g_hash_table_unref(unwinder->tables);
        g_free(unwinder->frames);
        g_free(unwinder);
    }
}

void pm_unwinder_forget(pm_unwinder *unwinder) {
    g_hash_table_remove_all(unwinder->sites);
    g_hash_table_remove_all(unwinder->tables);
}

void pm_unwinder_forget_code(pm_unwinder *unwinder, const pm_jit *jit) {
    g_hash_table_remove(unwinder->sites, jit);
}

pm_sites *pm_unwinder_sites(pm_unwinder *unwinder, const pm_jit *jit) {
    pm_sites *sites = g_hash_table_lookup(unwinder->sites, jit);
    if (sites == NULL || pm_sites_are_full(sites)) {
        sites = pm_sites_new(unwinder->tables);
        g_hash_table_insert(unwinder->sites, (void *)jit, sites);
    }
    return sites;
}

pm_cfi *pm_unwinder_cfi(pm_unwinder *unwinder, pm_module *module) {
    return pm_sites_cfi(pm_unwinder_sites(unwinder, NULL), module);
}

// A signature takes the bits that addresses do not need, whose number depends on the kernel. Stacks
// and generated code lie near the top of the address space, so they show it.
static uint64_t mask_of(const pm_processor *processor, uint64_t high_address) {
    const uint64_t narrowest = (UINT64_C(1) << 36) - 1;
    if (!processor->has_link_register) {
        return UINT64_MAX;
    }
    return UINT64_MAX >> __builtin_clzll(high_address | narrowest);
}

uint64_t pm_skipped_return_address(const pm_stack_copy *copy, uint64_t leaf) {
    const pm_processor *processor = pm_processor_of(copy->arch);
    if (processor == NULL || !processor->has_link_register) {
        return 0;
    }
    pm_registers registers = {0};
    pm_registers_of_sample(processor, copy, &registers);
    return registers.values[PM_LR] & mask_of(processor, leaf);
}

static pm_walk_state pass_barrier(pm_walker *walker, const pm_stack_copy *copy, pm_walk *walk) {
    walk->frozen = pm_walker_pass_frozen(walker, copy);
    if (walk->frozen == PM_FROZEN_WHOLE) {
        return PM_WALK_AT_ROOT;
    }
    // A return address is the barrier's first instruction, so nothing is taken off it.
    pm_walker_add_frame(walker)->address = walker->at.registers.pc;
    pm_walk_state state = pm_walker_find_carrier(walker);
    return state == PM_WALK_GOES_ON ? pm_walker_run(walker) : state;
}

// A C library without unwind tables does not say where a thread begins.
static bool has_reached_root(pm_unwinder *unwinder, const pm_walker *walker) {
    uint32_t depth = walker->at.depth;
    uint64_t offset = 0;
    pm_module *module = depth > 1 ? walker->target->find_module(
                                        walker->target, walker->frames[depth - 1].address, &offset)
                                  : NULL;
    return module != NULL && pm_is_thread_root(unwinder, module, offset);
}

pm_walk pm_unwinder_walk(pm_unwinder *unwinder, const pm_unwind_target *target,
                         const pm_stack_copy *copy) {
    pm_walker walker = {.processor = pm_processor_of(copy->arch),
                        .sites = pm_unwinder_sites(unwinder, target->jit),
                        .target = target,
                        .frames = unwinder->frames,
                        .at.is_top = true};
    pm_registers *registers = &walker.at.registers;
    pm_registers_of_sample(walker.processor, copy, registers);
    uint64_t sp = registers->values[PM_SP];
    walker.stack = (pm_stack_view){
        .start = sp, .bytes = copy->stack, .holes = copy->holes, .size = copy->stack_size};
    pm_stack_view_fetch_ahead(&walker.stack, sp);
    walker.address_mask = mask_of(walker.processor, sp | registers->pc);
    walker.at.site = *pm_sites_find(walker.sites, target, registers->pc, true);
    walker.frames[0] = (pm_walked_frame){.address = registers->pc, .bci = -1};

    pm_walk_state end = pm_walker_run(&walker);
    pm_walk walk = {.frames = walker.frames,
                    .is_virtual = end == PM_WALK_AT_CARRIER || end == PM_WALK_AT_BARRIER};
    if (end == PM_WALK_AT_BARRIER) {
        end = pass_barrier(&walker, copy, &walk);
    }
    if (end != PM_WALK_AT_ROOT && end != PM_WALK_AT_CARRIER &&
        has_reached_root(unwinder, &walker)) {
        end = PM_WALK_AT_ROOT;
    }
    walk.depth = MAX(walker.at.depth, 1);
    walk.truncated = end != PM_WALK_AT_ROOT && end != PM_WALK_AT_CARRIER;
    walk.out_of_stack = end == PM_WALK_OUT_OF_STACK;
    return walk;
}
