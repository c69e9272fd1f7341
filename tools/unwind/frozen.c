// A virtual thread that yields has its frames frozen: copied to chunks on the heap. When it runs
// again only a few are thawed, and the outermost of those returns to a stub, the barrier.
//
// Frozen frames keep their shape, but an interpreted one's pointers become numbers of words: the
// saved fp counts from its own slot, and the others from fp (stackChunkFrameStream.inline.hpp).
#include "unwind/walker.h"

enum {
    MAX_TO_CARRIER = 1 << 16,   // bytes from a barrier, which may have made room for a whole chunk
    MAX_FRAMES_IN_TRANSIT = 32, // of HotSpot's own, inside the Java frame that yields
};

#define CONTINUATION "jdk.internal.vm.Continuation."

// Of a frame that has been added. Inlining gives a compiled one several methods.
static bool is_in_method(const pm_walker *walker, const pm_walked_frame *frame, bool innermost,
                         const char *name) {
    pm_jit *jit = walker->target->jit;
    const pm_method *method = NULL;
    if (frame->method_address != 0) {
        method = pm_sites_find_method(walker->sites, walker->target, frame->method_address)
                     ->match.method;
    } else {
        const pm_code *code = pm_jit_find(jit, frame->address, walker->target->time).code;
        if (code != NULL && code->kind == PM_CODE_METHOD) {
            size_t count = 0;
            const pm_java_frame *frames =
                pm_jit_frames(jit, code, (uint32_t)(frame->address - code->start), &count);
            method = frames[innermost ? count - 1 : 0].method;
        }
    }
    return method != NULL && strcmp(pm_method_name(jit, method, false), name) == 0;
}

// Each of these two adds its frame, and returns PM_WALK_AT_ROOT if that was the chunk's last.
static pm_walk_state pass_compiled(pm_walker *walker, uint64_t chunk_end) {
    uint64_t end = walker->at.registers.values[PM_SP] + walker->at.site.frame_size;
    pm_walker_add_frame(walker);
    return end >= chunk_end ? PM_WALK_AT_ROOT : pm_walker_pass_frame(walker, end, end);
}

static pm_walk_state pass_interpreted(pm_walker *walker, uint64_t chunk_end, uint64_t record) {
    uint64_t fp = record + walker->at.registers.values[PM_FP] * PM_WORD;
    int32_t locals_slot = walker->processor->interpreter.bytecode_slot + PM_WORD;
    uint64_t method = 0;
    uint64_t sender_sp = 0;
    uint64_t locals = 0;
    if (fp <= record || !pm_stack_view_read(&walker->stack, fp + PM_METHOD_SLOT, &method) ||
        !pm_stack_view_read(&walker->stack, fp + PM_SENDER_SP_SLOT, &sender_sp) ||
        !pm_stack_view_read(&walker->stack, fp + locals_slot, &locals)) {
        return PM_WALK_LOST;
    }
    pm_walker_add_interpreted(walker, fp, method);
    if (fp + (locals + 1) * PM_WORD >= chunk_end) {
        return PM_WALK_AT_ROOT;
    }
    pm_walk_state state =
        pm_walker_pass_frame(walker, fp + PM_FRAME_RECORD, fp + sender_sp * PM_WORD);
    // An interpreted caller's fp counts from this frame's record, wherever its sp is.
    if (walker->at.site.kind == PM_SITE_INTERPRETER) {
        walker->at.registers.values[PM_SP] = fp + PM_FRAME_RECORD;
    }
    return walker->at.registers.values[PM_SP] > fp ? state : PM_WALK_LOST;
}

static pm_walk_state enter_chunk(pm_walker *walker, const pm_stack_chunk *chunk) {
    walker->stack =
        (pm_stack_view){.start = chunk->address, .bytes = chunk->bytes, .size = chunk->size};
    return pm_walker_pass_frame(walker, chunk->address + PM_FRAME_RECORD,
                                chunk->address + PM_FRAME_RECORD);
}

static bool pass_chunk(pm_walker *walker, const pm_stack_chunk *chunk) {
    const pm_walk_position *at = &walker->at;
    uint64_t end = chunk->address + chunk->size;
    pm_walk_state state = enter_chunk(walker, chunk);
    while (state == PM_WALK_GOES_ON && at->depth < PM_MAX_WALK) {
        if (at->site.kind == PM_SITE_BODY) {
            state = pass_compiled(walker, end);
        } else if (at->site.kind == PM_SITE_INTERPRETER) {
            state = pass_interpreted(walker, end, at->registers.values[PM_SP] - PM_FRAME_RECORD);
        } else {
            state = PM_WALK_LOST;
        }
    }
    return state == PM_WALK_AT_ROOT;
}

// While frames are frozen or thawed they may be in both places, or half written.
static bool is_in_transit(const pm_walker *walker, const pm_stack_copy *copy) {
    const pm_walk_position *at = &walker->at;
    if (!at->called_java) {
        return true;
    }
    // A thread that is taken off its carrier inside the JVM has no frame that says so. But then the
    // innermost Java frame, whose callee is native, heads a chunk too.
    const pm_stack_chunk *chunk = copy->chunk_count > 0 ? copy->chunks : NULL;
    uint64_t frozen_pc =
        chunk != NULL && chunk->size >= PM_FRAME_RECORD ? pm_word_at(chunk->bytes, 1) : 0;
    for (uint32_t i = 0; i < MIN(at->depth, MAX_FRAMES_IN_TRANSIT); i++) {
        const pm_walked_frame *frame = &walker->frames[i];
        uint64_t pc = frame->address + (i > 0 ? 1 : 0);
        const pm_site *site = pm_sites_find(walker->sites, walker->target, pc, i == 0);
        if (site->kind != PM_SITE_NATIVE) {
            bool is_frozen_too = i > 0 && pc == (frozen_pc & walker->address_mask);
            return is_frozen_too || site->yields;
        }
    }
    return false;
}

pm_frozen_cause pm_walker_pass_frozen(pm_walker *walker, const pm_stack_copy *copy) {
    if (copy->chunks == NULL) {
        return PM_FROZEN_NOT_COPIED;
    }
    if (is_in_transit(walker, copy)) {
        return PM_FROZEN_IN_TRANSIT;
    }
    pm_walker inside = *walker;
    for (uint32_t i = 0; i < copy->chunk_count; i++) {
        if (!pass_chunk(&inside, &copy->chunks[i])) {
            return PM_FROZEN_UNREADABLE;
        }
    }
    const pm_walked_frame *last = &inside.frames[inside.at.depth - 1];
    if (copy->chunk_count == 0 || !is_in_method(&inside, last, false, CONTINUATION "enter")) {
        return PM_FROZEN_UNREADABLE;
    }
    walker->at.depth = inside.at.depth;
    return PM_FROZEN_WHOLE;
}

static bool is_at_carrier(pm_walker *walker) {
    pm_walker probe = *walker;
    uint64_t fp = probe.at.registers.values[PM_FP];
    uint64_t method = 0;
    if (probe.at.site.kind == PM_SITE_BODY) {
        pm_walker_add_frame(&probe);
    } else if (probe.at.site.kind == PM_SITE_INTERPRETER &&
               pm_stack_view_read(&probe.stack, fp + PM_METHOD_SLOT, &method)) {
        pm_walker_add_interpreted(&probe, fp, method);
    } else {
        return false;
    }
    return is_in_method(&probe, &probe.frames[walker->at.depth], true, CONTINUATION "run");
}

// Between the barrier and the carrier lie the arguments of the outermost thawed frame and the
// record of the entry, whose sizes only the JVM knows. The entry returns to Continuation.run, whose
// earlier calls have left their return addresses in the same slot, if anywhere.
pm_walk_state pm_walker_find_carrier(pm_walker *walker) {
    const pm_walk_position barrier = walker->at;
    uint64_t sp = barrier.registers.values[PM_SP];
    uint64_t pc = 0;
    for (uint64_t end = sp + PM_FRAME_RECORD;
         end - sp < MAX_TO_CARRIER && barrier.depth < PM_MAX_WALK &&
         pm_stack_view_read(&walker->stack, end - PM_WORD, &pc);
         end += PM_WORD) {
        pc &= walker->address_mask;
        if (pm_jit_find(walker->target->jit, pc, walker->target->time).code == NULL) {
            continue;
        }
        if (pm_walker_pass_frame(walker, end, end) == PM_WALK_GOES_ON && is_at_carrier(walker)) {
            walker->at.called_java = true;
            return PM_WALK_GOES_ON;
        }
        walker->at = barrier;
    }
    return pm_walker_failure(walker);
}
