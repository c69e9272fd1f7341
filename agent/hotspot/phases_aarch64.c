// A compiled method's frame is made by MacroAssembler::build_frame and removed by remove_frame. A
// native method's wrapper has `enter` and `leave` instead. Instructions are all one word, so the
// body is read through, which also finds where a barrier saves registers below the frame.
#include "hotspot/phases.h"

#include <string.h>

enum { LENGTH = 4, RECORD = 2 * PM_FRAME_WORD }; // a frame's record holds fp and lr

static const uint32_t push_record = 0xa9bf7bfd; // stp fp, lr, [sp, #-16]!
static const uint32_t pop_record = 0xa8c17bfd;  // ldp fp, lr, [sp], #16
static const uint32_t link_frame = 0x910003fd;  // mov fp, sp
static const uint32_t drop_frame = 0x910003bf;  // mov sp, fp
static const uint32_t grow_by_x8 = 0xcb2863ff;  // sub sp, sp, x8
static const uint32_t shrink_by_x8 = 0x8b2863ff;
static const uint32_t push_vectors = 0x0c882fe0; // st1 {v0.1d-v3.1d}, [sp], x8; x8 is -32

static uint32_t word_at(const pm_phases *phases, uint32_t at) {
    uint32_t word = 0;
    if (at + LENGTH <= phases->shape->size) {
        memcpy(&word, phases->shape->code + at, LENGTH);
    }
    return word;
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned bits) {
    return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

// `stp` or `ldp` of fp and lr at their place in the whole frame.
static bool is_record_transfer(const pm_phases *phases, uint32_t word, bool loads) {
    return (word & 0xffc07fff) == (loads ? 0xa9407bfd : 0xa9007bfd) &&
           signed_field(word, 15, 7) * PM_FRAME_WORD == (int32_t)phases->below_fp;
}

// By how many bytes an instruction lowers sp.
static int32_t growth_of(uint32_t word) {
    if ((word & 0xbf8003ff) == 0x910003ff) { // add or sub sp, sp, #N
        int32_t size = (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
        return (word >> 30 & 1) != 0 ? size : -size;
    }
    if ((word & 0x3a8003e0) == 0x288003e0) { // a pair of registers, with write-back
        bool is_vector = (word >> 26 & 1) != 0;
        return -signed_field(word, 15, 7) * (4 << (is_vector ? word >> 30 : word >> 31));
    }
    if ((word & 0x3b2007e0) == 0x380007e0) { // one register, with write-back
        return -signed_field(word, 12, 9);
    }
    if ((word & 0xbfbf73e0) == 0x0c9f23e0) { // ld1 of two or four vectors, with write-back
        return -((word >> 15 & 1) != 0 ? 2 : 4) * (8 << (word >> 30 & 1));
    }
    return (word & ~31U) == push_vectors ? 4 * PM_FRAME_WORD : 0;
}

// sub sp, sp, #size; stp fp, lr, [sp, #size - 16]; [add fp, sp, #size - 16]
static bool match_small_prologue(pm_phases *phases, uint32_t at, pm_prologue *prologue) {
    if (growth_of(word_at(phases, at)) != (int32_t)phases->below_fp + RECORD ||
        !is_record_transfer(phases, word_at(phases, at + LENGTH), false)) {
        return false;
    }
    phases->links = word_at(phases, at + 2 * LENGTH) == (link_frame | phases->below_fp << 10);
    pm_prologue_add(prologue, at + LENGTH, PM_PHASE_ALLOCATED);
    pm_prologue_add(prologue, at + (phases->links ? 3 : 2) * LENGTH, PM_PHASE_BODY);
    return true;
}

// stp fp, lr, [sp, #-16]!; [mov fp, sp;] sub sp, sp, #size - 16, perhaps through x8
static bool match_large_prologue(pm_phases *phases, uint32_t at, pm_prologue *prologue) {
    enum { MAX_INSTRUCTIONS = 4 };
    if (word_at(phases, at) != push_record) {
        return false;
    }
    at += LENGTH;
    pm_prologue_add(prologue, at, PM_PHASE_PUSHED);
    phases->links = word_at(phases, at) == link_frame;
    if (phases->links) {
        at += LENGTH;
        pm_prologue_add(prologue, at, PM_PHASE_LINKED);
    }
    int32_t left = (int32_t)phases->below_fp;
    for (int i = 0; left > 0 && i < MAX_INSTRUCTIONS; i++, at += LENGTH) {
        uint32_t word = word_at(phases, at);
        left -= word == grow_by_x8 ? left : growth_of(word);
    }
    pm_prologue_add(prologue, at, PM_PHASE_BODY);
    return true;
}

static bool match_prologue(pm_phases *phases, uint32_t at, pm_prologue *prologue) {
    return at % LENGTH == 0 && (match_small_prologue(phases, at, prologue) ||
                                match_large_prologue(phases, at, prologue));
}

// Marks code without a frame, up to the return or jump that ends it. Returns the offset after that.
static uint32_t mark_exit(pm_phases *phases, uint32_t at, uint32_t until) {
    pm_phases_mark(phases, at, PM_PHASE_NO_FRAME);
    bool leaves = false;
    while (!leaves && at < until) {
        uint32_t word = word_at(phases, at);
        leaves = (word & 0xfc000000) == 0x14000000 || (word & 0xffbffc1f) == 0xd61f0000;
        // A method that may use the stack's reserved pages has a `b.lo` over the code that says so.
        bool skips = (word & 0xff00001f) == 0x54000003 && signed_field(word, 5, 19) > 0;
        at += LENGTH * (skips ? (uint32_t)signed_field(word, 5, 19) : 1);
    }
    at = at < until ? at : until;
    pm_phases_mark(phases, at, PM_PHASE_BODY);
    return at;
}

// Returns the offset after the code that starts at `at` if that leaves the method, else 0.
static uint32_t mark_epilogue(pm_phases *phases, uint32_t at, uint32_t until) {
    uint32_t word = word_at(phases, at);
    uint32_t next = word_at(phases, at + LENGTH);
    if (is_record_transfer(phases, word, true) &&
        growth_of(next) == -(int32_t)phases->below_fp - RECORD) {
        pm_phases_mark(phases, at + LENGTH, PM_PHASE_ALLOCATED);
        return mark_exit(phases, at + 2 * LENGTH, until);
    }
    if (next == pop_record && (word == drop_frame || word == shrink_by_x8 ||
                               growth_of(word) == -(int32_t)phases->below_fp)) {
        pm_phases_mark(phases, at + LENGTH, PM_PHASE_LINKED);
        return mark_exit(phases, at + 2 * LENGTH, until);
    }
    // The slow path of the poll before a return: adr x8, poll; str x8, [thread, #saved_pc]
    bool is_poll_stub = (word & 0x9f00001f) == 0x10000008 && (next & 0xffc003ff) == 0xf9000388;
    return is_poll_stub && !phases->shape->is_wrapper ? mark_exit(phases, at, until) : 0;
}

// Nearly every instruction fails this test, which keeps the reading quick.
static bool may_matter(uint32_t word) {
    return (word & 0x3e0) == 0x3e0 || word == drop_frame || (word & 0x9f00001f) == 0x10000008;
}

static void mark_body(pm_phases *phases, uint32_t from, uint32_t until) {
    int32_t moved = 0;
    int32_t inner_frame = 0; // where a barrier has pointed fp
    for (uint32_t at = from; at < until;) {
        uint32_t word = word_at(phases, at);
        if (!may_matter(word)) {
            at += LENGTH;
            continue;
        }
        if (!pm_phases_have_room(phases)) {
            break;
        }
        uint32_t end = moved == 0 ? mark_epilogue(phases, at, until) : 0;
        if (end != 0) {
            at = end;
            continue;
        }
        at += LENGTH;
        inner_frame = word == link_frame ? moved : inner_frame;
        int32_t now = word == drop_frame ? inner_frame : moved + growth_of(word);
        // A wrapper may have a second prologue. Its fp shows where its frame is.
        if (now != moved && now >= 0 && !phases->shape->is_wrapper) {
            moved = now;
            pm_phases_mark_moved(phases, at, (uint32_t)moved);
        }
    }
}

const pm_code_reader pm_aarch64_reader = {PM_FACTS_AARCH64, match_prologue, mark_body};
