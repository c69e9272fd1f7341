// A virtual thread that yields has its frames frozen: copied to chunks on the heap. When it runs
// again only a few are thawed, and the outermost of those returns to a stub, the barrier.
//
// Frozen frames keep their shape, but an interpreted one's pointers become numbers of words: the
// saved fp counts from its own slot, and the others from fp (stackChunkFrameStream.inline.hpp).
#include "unwind/walker.h"

// Bytes from a barrier, which may have made room for a whole chunk.
enum { MAX_TO_CARRIER = 1 << 16 };

#define CONTINUATION "jdk.internal.vm.Continuation."

// Of a frame that has been added. Inlining gives a compiled one several methods.
static bool is_in_method(const pm_walker *walker, const pm_walked_frame *frame, bool innermost,
                         const char *name) {
    pm_jit *jit = walker->target->jit;
    const pm_method *method = NULL;
    const pm_code *code = NULL;
    if (frame->method_address != 0) {
        method = pm_sites_find_method(walker->sites, walker->target, frame->method_address)
                     ->match.method;
    } else {
        code = pm_jit_find(jit, frame->address, walker->target->time).code;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = pm_jit_lock(jit);
    if (code != NULL && code->kind == PM_CODE_METHOD) {
        size_t count = 0;
        const pm_java_frame *frames =
            pm_jit_frames(jit, code, (uint32_t)(frame->address - code->start), &count);
        method = frames[innermost ? count - 1 : 0].method;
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

// The place of the innermost frame that a freeze would move: the first of generated code, apart
// from the one that yields. Sets `yields` if that one is there.
static uint32_t find_innermost_movable(const pm_walker *walker, bool *yields) {
    uint32_t i = 0;
    for (; i < walker->at.depth; i++) {
        uint64_t pc = walker->frames[i].address + (i > 0 ? 1 : 0);
        const pm_site *site = pm_sites_find(walker->sites, walker->target, pc, i == 0);
        *yields |= site->yields;
        if (site->kind != PM_SITE_NATIVE && !site->yields) {
            break;
        }
    }
    return i;
}

static bool pass_chunks(pm_walker *walker, const pm_stack_copy *copy) {
    for (uint32_t i = 0; i < copy->chunk_count; i++) {
        if (!pass_chunk(walker, &copy->chunks[i])) {
            return false;
        }
    }
    return copy->chunk_count > 0 &&
           is_in_method(walker, &walker->frames[walker->at.depth - 1], false, CONTINUATION "enter");
}

static bool is_same_frame(const pm_walked_frame *a, const pm_walked_frame *b) {
    return a->address == b->address && a->method_address == b->method_address && a->bci == b->bci;
}

// A chunk takes in new frames only once they are written, and gives them up before they run. So
// during a thaw the chunks hold the frames for which it works, and at the end of a freeze they
// repeat those on the stack.
pm_frozen_cause pm_walker_pass_frozen(pm_walker *walker, const pm_stack_copy *copy) {
    if (copy->chunks == NULL) {
        return PM_FROZEN_NOT_COPIED;
    }
    bool yields = false;
    uint32_t movable = find_innermost_movable(walker, &yields);
    bool thaws = movable == walker->at.depth;
    pm_walker inside = *walker;
    if (inside.at.is_top) {
        pm_walker_add_frame(&inside);
    }
    uint32_t first_frozen = inside.at.depth;
    if (!pass_chunks(&inside, copy)) {
        return thaws || yields ? PM_FROZEN_IN_TRANSIT : PM_FROZEN_UNREADABLE;
    }
    pm_walked_frame *frames = walker->frames;
    uint32_t count = inside.at.depth - first_frozen;
    if (movable > 0 && !thaws && is_same_frame(&frames[movable], &frames[first_frozen])) {
        memmove(&frames[movable], &frames[first_frozen], count * sizeof *frames);
        first_frozen = movable;
    }
    walker->at.depth = first_frozen + count;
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
