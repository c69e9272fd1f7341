// Records at calls and polls are exact, because deoptimisation relies on them. The others are
// hints, and C2 strews two kinds of false ones over a method:
//
// - From JDK 17 on, every node that is made after a call has been inlined late, such as each copy
//   in an unrolled loop, gets the position of that call (callGenerator.cpp sets the default notes,
//   and nothing resets them).
// - From JDK 11 on, the node for the current thread keeps the position of its first use. It has no
//   bytes and is repeated at every use, so its record lands on whatever instruction comes before.
//
// Both show as one position that turns up again and again among strangers.
#include "jit/witnesses.h"

enum {
    NEIGHBOURS = 2,       // witnesses on each side that are asked about a hint
    LOOK_LIMIT = 16,      // witnesses on each side that are looked at to find them
    NEAR_RANKS = 2,       // positions this close in the bytecode are no strangers
    STRAY_LIMIT = 3,      // a position with this many hints among strangers is strewn
    SUSPECT_LIMIT = 3,    // positions of a method that are examined, the most frequent first
    SIDE_PATH_LIMIT = 48, // instructions from a branch to its trap or slow call
};

typedef struct {
    const pm_flow_graph *graph;
    pm_positions *positions;
    pm_witness *witnesses;
    uint32_t *speakers; // the instructions that have a record, in order
    uint32_t speaker_count;
    uint32_t *ranks;
} hearing;

static void add_witness(hearing *heard, uint32_t instruction, pm_witness witness) {
    pm_witness *known = &heard->witnesses[instruction];
    if (known->kind == PM_WITNESS_NONE) {
        heard->speakers[heard->speaker_count++] = instruction;
    }
    if (witness.kind >= known->kind) {
        *known = witness;
    }
}

static void add_record(hearing *heard, uint32_t index, uint32_t position) {
    const pm_graph_instruction *instruction = &heard->graph->instructions[index];
    bool has_next = index + 1 < heard->graph->instruction_count;
    if (instruction->flow == PM_FLOW_CALL && !instruction->calls_leaf) {
        pm_witness_kind kind = instruction->deoptimises ? PM_WITNESS_CHECK : PM_WITNESS_CALL;
        add_witness(heard, index, (pm_witness){position, kind});
    } else if (has_next && instruction[1].work == PM_WORK_POLL) {
        add_witness(heard, index + 1, (pm_witness){position, PM_WITNESS_CHECK});
    } else {
        // After padding, or for a bytecode without code at the end of a block, the record is of a
        // node without bytes at the start of the next block.
        bool is_move = pm_position_at(heard->positions, position)->kind == PM_BYTECODE_MOVE &&
                       pm_position_at(heard->positions, position)->bci >= 0;
        bool is_of_next = has_next && (instruction->work == PM_WORK_NOP ||
                                       (is_move && instruction->flow == PM_FLOW_NEXT &&
                                        instruction[1].block != instruction->block));
        add_witness(heard, index + is_of_next, (pm_witness){position, PM_WITNESS_HINT});
    }
}

static bool are_near(const hearing *heard, uint32_t a, uint32_t b) {
    const pm_positions *positions = heard->positions;
    if (pm_position_at(positions, a)->scope == pm_position_at(positions, b)->scope) {
        return true;
    }
    if (MAX(heard->ranks[a], heard->ranks[b]) - MIN(heard->ranks[a], heard->ranks[b]) >
        NEAR_RANKS) {
        return false;
    }
    pm_bytecode_loop of_a = pm_position_loop(positions, a);
    pm_bytecode_loop of_b = pm_position_loop(positions, b);
    return of_a.scope == of_b.scope && of_a.start == of_b.start;
}

static pm_witness *speaker_at(const hearing *heard, uint32_t speaker) {
    return &heard->witnesses[heard->speakers[speaker]];
}

// An exact record of the same position is a friend too, as a slow path's call is to its hints.
static bool has_friend(const hearing *heard, uint32_t speaker, int direction) {
    uint32_t position = speaker_at(heard, speaker)->position;
    unsigned asked = 0;
    for (unsigned i = 0; i < LOOK_LIMIT && asked < NEIGHBOURS; i++) {
        speaker += (uint32_t)direction;
        if (speaker >= heard->speaker_count) {
            return false;
        }
        const pm_witness *other = speaker_at(heard, speaker);
        bool is_echo = other->position == position && other->kind == PM_WITNESS_HINT;
        if (other->position != 0 && !is_echo) {
            if (are_near(heard, position, other->position)) {
                return true;
            }
            asked++;
        }
    }
    return false;
}

static bool is_stray(const hearing *heard, uint32_t speaker) {
    return !has_friend(heard, speaker, -1) && !has_friend(heard, speaker, 1);
}

static void refute(pm_witness *witness) {
    *witness = (pm_witness){0, PM_WITNESS_REFUTED};
}

static bool is_in_loop(const hearing *heard, uint32_t speaker) {
    uint32_t block = heard->graph->instructions[heard->speakers[speaker]].block;
    return heard->graph->blocks[block].loop != PM_NO_BLOCK;
}

// Slow paths lie among strangers too, and so do the copies of a loop when its other hints are lost.
// So only the commonest position is condemned on little, and more readily for strays in loops.
static void examine(hearing *heard, uint32_t position, bool is_commonest) {
    g_autoptr(GArray) strays = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t weight = 0;
    for (uint32_t i = 0; i < heard->speaker_count; i++) {
        const pm_witness *witness = speaker_at(heard, i);
        if (witness->position == position && witness->kind == PM_WITNESS_HINT &&
            is_stray(heard, i)) {
            g_array_append_val(strays, i);
            weight += is_in_loop(heard, i) ? 2 : 1;
        }
    }
    if (is_commonest ? weight < STRAY_LIMIT : strays->len < 2 * STRAY_LIMIT) {
        return;
    }
    for (guint i = 0; i < strays->len; i++) {
        refute(speaker_at(heard, g_array_index(strays, uint32_t, i)));
    }
    uint8_t kind = pm_position_at(heard->positions, position)->kind;
    // These have hardly any code of their own, so their other hints are more likely false too.
    bool is_slight = kind == PM_BYTECODE_INVOKE || kind == PM_BYTECODE_GOTO;
    for (uint32_t i = 0; is_slight && i < heard->speaker_count; i++) {
        pm_witness *witness = speaker_at(heard, i);
        if (witness->position == position && witness->kind == PM_WITNESS_HINT) {
            refute(witness);
        }
    }
}

static void refute_strewn_hints(hearing *heard) {
    uint32_t count = heard->positions->positions->len;
    g_autofree uint32_t *hints = g_new0(uint32_t, count);
    for (uint32_t i = 0; i < heard->speaker_count; i++) {
        hints[speaker_at(heard, i)->position] += speaker_at(heard, i)->kind == PM_WITNESS_HINT;
    }
    for (unsigned round = 0; round < SUSPECT_LIMIT; round++) {
        uint32_t suspect = 0;
        for (uint32_t position = 1; position < count; position++) {
            suspect = hints[position] > hints[suspect] ? position : suspect;
        }
        if (hints[suspect] < STRAY_LIMIT) {
            break;
        }
        if (heard->ranks == NULL) {
            heard->ranks = pm_positions_rank(heard->positions);
        }
        examine(heard, suspect, round == 0);
        hints[suspect] = 0;
    }
    g_clear_pointer(&heard->ranks, g_free);
}

// A loop in the code comes from a loop in the bytecode. The loops inside one bytecode's code have
// no hints, but for an allocation's.
static bool is_in_foreign_loop(const hearing *heard, uint32_t speaker) {
    uint32_t position = speaker_at(heard, speaker)->position;
    return is_in_loop(heard, speaker) &&
           pm_position_at(heard->positions, position)->kind != PM_BYTECODE_ALLOCATE &&
           pm_position_loop(heard->positions, position).scope == 0;
}

// The call of a leaf has often no record of its own, and gets that of a node without bytes after
// it.
static bool is_borrowed(const hearing *heard, uint32_t speaker) {
    if (!heard->graph->instructions[heard->speakers[speaker]].calls_leaf) {
        return false;
    }
    uint32_t scope = pm_position_at(heard->positions, speaker_at(heard, speaker)->position)->scope;
    uint32_t before = speaker;
    while (before > 0 && speaker - before < LOOK_LIMIT) {
        uint32_t position = speaker_at(heard, --before)->position;
        if (position != 0) {
            return pm_position_at(heard->positions, position)->scope != scope;
        }
    }
    return true;
}

// Nodes that are made when no bytecode is being parsed get the entry of the outermost method.
static bool is_late_entry(const hearing *heard, uint32_t speaker) {
    const pm_position *position =
        pm_position_at(heard->positions, speaker_at(heard, speaker)->position);
    return speaker > 0 && position->scope == PM_OUTERMOST_SCOPE && position->bci < 0;
}

// Every poll uses the thread, whose node has the position of the method's first poll. Two or three
// loops do not repeat that often enough to look strewn.
static bool is_of_another_poll(const hearing *heard, uint32_t speaker) {
    uint32_t position = speaker_at(heard, speaker)->position;
    if (pm_position_at(heard->positions, position)->kind != PM_BYTECODE_GOTO) {
        return false;
    }
    for (uint32_t i = speaker + 1; i <= speaker + NEIGHBOURS && i < heard->speaker_count; i++) {
        if (heard->graph->instructions[heard->speakers[i]].work == PM_WORK_POLL) {
            const pm_witness *poll = speaker_at(heard, i);
            return poll->kind == PM_WITNESS_CHECK && poll->position != position;
        }
    }
    return false;
}

static void refute_misplaced_hints(hearing *heard) {
    for (uint32_t i = 0; i < heard->speaker_count; i++) {
        if (speaker_at(heard, i)->kind == PM_WITNESS_HINT &&
            (is_in_foreign_loop(heard, i) || is_borrowed(heard, i) || is_late_entry(heard, i) ||
             is_of_another_poll(heard, i))) {
            refute(speaker_at(heard, i));
        }
    }
}

// The position of the trap or slow call to which an instruction leads without a choice, or 0.
static uint32_t side_path_position(const hearing *heard, uint32_t index) {
    const pm_flow_graph *graph = heard->graph;
    for (unsigned steps = 0; steps < SIDE_PATH_LIMIT; steps++) {
        const pm_graph_instruction *instruction = &graph->instructions[index];
        const pm_witness *witness = &heard->witnesses[index];
        if (instruction->flow == PM_FLOW_CALL) {
            uint8_t kind = pm_position_at(heard->positions, witness->position)->kind;
            bool is_slow_path = witness->kind == PM_WITNESS_CALL && kind != PM_BYTECODE_INVOKE &&
                                kind != PM_BYTECODE_THROW;
            return instruction->deoptimises || is_slow_path ? witness->position : 0;
        }
        const pm_graph_block *at = &graph->blocks[instruction->block];
        uint32_t next = instruction->flow == PM_FLOW_JUMP ? at->target : at->next;
        if (instruction->flow == PM_FLOW_BRANCH || (index == at->last && next == PM_NO_BLOCK)) {
            return 0;
        }
        index = index == at->last ? graph->blocks[next].first : index + 1;
    }
    return 0;
}

// Traps lie far from their checks, at the end of the code, and say where those are in the bytecode.
static void add_checks(hearing *heard) {
    for (uint32_t i = 0; i < heard->graph->block_count; i++) {
        const pm_graph_block *block = &heard->graph->blocks[i];
        if (block->next != PM_NO_BLOCK && block->target != PM_NO_BLOCK) {
            uint32_t position =
                side_path_position(heard, heard->graph->blocks[block->target].first);
            if (position != 0) {
                heard->witnesses[block->last] = (pm_witness){position, PM_WITNESS_CHECK};
            }
        }
    }
}

static bool has_hints(const hearing *heard) {
    for (uint32_t i = 0; i < heard->speaker_count; i++) {
        if (speaker_at(heard, i)->kind == PM_WITNESS_HINT) {
            return true;
        }
    }
    return false;
}

// An access that may fault on null has no branch to its trap. Hints, where there are any, say more.
static void add_null_checks(hearing *heard, pm_cursor null_checks) {
    const pm_flow_graph *graph = heard->graph;
    while (pm_cursor_left(&null_checks) >= 2 * sizeof(uint32_t)) {
        uint32_t access = pm_flow_graph_find(graph, pm_cursor_u32(&null_checks));
        uint32_t position =
            side_path_position(heard, pm_flow_graph_find(graph, pm_cursor_u32(&null_checks)));
        if (position != 0 && heard->witnesses[access].position == 0) {
            heard->witnesses[access] = (pm_witness){position, PM_WITNESS_ACCESS};
        }
    }
}

static void mark_calls(hearing *heard) {
    for (uint32_t i = 0; i < heard->speaker_count; i++) {
        const pm_witness *witness = speaker_at(heard, i);
        if (witness->kind == PM_WITNESS_CALL) {
            pm_position_at(heard->positions, witness->position)->is_called = true;
        }
    }
}

pm_witness *pm_witnesses_find(const pm_flow_graph *graph, pm_positions *positions,
                              const pm_inline_record *records, uint32_t count,
                              pm_cursor null_checks) {
    g_autofree uint32_t *speakers = g_new(uint32_t, count);
    hearing heard = {.graph = graph,
                     .positions = positions,
                     .witnesses = g_new0(pm_witness, graph->instruction_count),
                     .speakers = speakers};
    uint32_t index = 0;
    for (uint32_t i = 0; i < count; i++) {
        const pm_inline_record *record = &records[i];
        while (index + 1 < graph->instruction_count &&
               graph->instructions[index].end < record->end) {
            index++;
        }
        add_record(&heard, index, record->position);
    }
    refute_strewn_hints(&heard);
    mark_calls(&heard);
    refute_misplaced_hints(&heard);
    add_checks(&heard);
    if (!has_hints(&heard)) {
        add_null_checks(&heard, null_checks);
    }
    return heard.witnesses;
}
