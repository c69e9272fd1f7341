// The inlined frames at each offset of a compiled method. A table is decoded when it is first used.
#include "jit/internal.h"
#include "jit/verdict.h"

// A frame. The stacks of a table share their outer frames.
typedef struct {
    uint32_t parent; // the outermost frames have none: their depth is 1
    uint32_t depth;
    uint32_t method;
    uint32_t place; // its line, or with `has_bcis` its bytecode index less PM_BCI_UNKNOWN
} node;

typedef struct {
    uint32_t end;
    uint32_t node; // the innermost
} range;

struct pm_inline_table {
    node *nodes; // the first is the outermost method, with no line
    range *ranges;
    uint32_t node_count, range_count;
    bool has_inlined;
    pm_evidence *evidence; // made at first use, in place of the nodes and ranges
};

// Deeper stacks are damage: HotSpot inlines at most about a hundred levels.
enum { DEPTH_LIMIT = 1024, FIRST_CAPACITY = 16 };

void pm_inline_table_free(pm_inline_table *table) {
    if (table != NULL) {
        pm_evidence_free(table->evidence);
        g_free(table->nodes);
        g_free(table->ranges);
        g_free(table);
    }
}

// Makes room for item `count`. GArray's calls would be most of the cost of decoding.
static inline void *make_room(void *items, uint32_t count, size_t size) {
    bool full = count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);
    return full ? g_realloc_n(items, MAX((size_t)count * 2, FIRST_CAPACITY), size) : items;
}

static uint32_t add_node(pm_inline_table *table, node frame) {
    table->nodes = make_room(table->nodes, table->node_count, sizeof frame);
    table->nodes[table->node_count] = frame;
    table->has_inlined |= frame.depth > 1;
    return table->node_count++;
}

static void add_range(pm_inline_table *table, uint32_t end, uint32_t innermost) {
    table->ranges = make_room(table->ranges, table->range_count, sizeof(range));
    table->ranges[table->range_count++] = (range){end, innermost};
}

static uint64_t read_count(pm_cursor *steps, uint64_t count, uint64_t maximum) {
    return count == maximum ? count + pm_cursor_varint(steps) : count;
}

// A step pops frames, sets the place of the frame that is then innermost, and pushes frames.
static uint32_t read_step(pm_inline_table *table, pm_cursor *steps, uint32_t top) {
    uint64_t counts = pm_cursor_varint(steps);
    uint64_t pops = read_count(steps, counts & PM_STEP_POP_MAX, PM_STEP_POP_MAX);
    uint64_t pushes = read_count(steps, counts >> PM_STEP_PUSH_SHIFT, PM_STEP_PUSH_MAX);
    if (pops >= table->nodes[top].depth ||
        pushes > DEPTH_LIMIT - (table->nodes[top].depth - pops)) {
        pm_cursor_fail(steps);
        return top;
    }
    for (; pops > 0; pops--) {
        top = table->nodes[top].parent;
    }
    node frame = table->nodes[top];
    frame.place += (uint32_t)pm_cursor_zigzag(steps);
    top = add_node(table, frame);
    for (; pushes > 0 && !steps->failed; pushes--) {
        frame.parent = top;
        frame.depth++;
        frame.method += (uint32_t)pm_cursor_zigzag(steps);
        frame.place = (uint32_t)pm_cursor_varint(steps);
        top = add_node(table, frame);
    }
    return top;
}

static pm_inline_table *decode(pm_jit *jit, const pm_entry *entry) {
    pm_inline_table *table = g_new0(pm_inline_table, 1);
    uint32_t top = add_node(table, (node){.depth = 1, .method = entry->method});
    uint32_t offset = 0;
    for (pm_cursor steps = entry->steps; pm_cursor_left(&steps) > 0;) {
        uint64_t distance = pm_cursor_varint(&steps);
        uint32_t next = read_step(table, &steps, top);
        if (steps.failed || distance > entry->code.size - offset) {
            pm_jit_warn(jit, "%s: an inline table is damaged", jit->name);
            return table;
        }
        offset += (uint32_t)distance;
        add_range(table, offset, top);
        top = next;
    }
    if (top != 0) {
        add_range(table, entry->code.size, top);
    }
    return table;
}

static pm_inline_table *table_of(pm_jit *jit, const pm_code *code) {
    pm_entry *entry = (pm_entry *)code;
    if (entry->table == NULL) {
        entry->table = decode(jit, entry);
    }
    return entry->table;
}

void pm_jit_add_range(pm_jit *jit, pm_code *code, uint32_t end, const pm_java_frame *frames,
                      size_t count) {
    pm_inline_table *table = table_of(jit, code);
    uint32_t top = 0;
    for (uint32_t i = 0; i < count; i++) {
        top =
            add_node(table, (node){top, i + 1, pm_method_number(frames[i].method), frames[i].line});
    }
    add_range(table, end, top);
}

bool pm_jit_has_inlined(pm_jit *jit, const pm_code *code) {
    return table_of(jit, code)->has_inlined;
}

// Null past the last range.
static const range *range_at(const pm_inline_table *table, uint32_t offset) {
    uint32_t low = 0;
    uint32_t high = table->range_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (table->ranges[middle].end <= offset) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < table->range_count ? &table->ranges[low] : NULL;
}

typedef struct {
    pm_cursor record;
    pm_outline *outline; // null until decoded, and when damaged
} kept_outline;

static void free_outline(void *data) {
    kept_outline *kept = data;
    pm_outline_free(kept->outline);
    g_free(kept);
}

GHashTable *pm_outlines_new(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, free_outline);
}

// Evidence borrows outlines, so the first of a method stays.
void pm_section_add_outline(pm_section *section, uint32_t method, pm_cursor record) {
    if (!g_hash_table_contains(section->outlines, GUINT_TO_POINTER(method))) {
        kept_outline kept = {record, NULL};
        g_hash_table_insert(section->outlines, GUINT_TO_POINTER(method),
                            g_memdup2(&kept, sizeof kept));
    }
}

static const pm_outline *outline_of(const pm_section *section, uint32_t method) {
    kept_outline *kept = g_hash_table_lookup(section->outlines, GUINT_TO_POINTER(method));
    if (kept != NULL && pm_cursor_left(&kept->record) > 0) {
        kept->outline = pm_outline_new(kept->record);
        pm_cursor_take(&kept->record, pm_cursor_left(&kept->record));
    }
    return kept != NULL ? kept->outline : NULL;
}

static int32_t bci_of(const node *frame) {
    return (int32_t)MIN(frame->place, INT32_MAX) + PM_BCI_UNKNOWN;
}

// A node comes after its parent.
static void add_positions(pm_positions *positions, const pm_entry *entry, uint32_t *of_node) {
    const pm_inline_table *table = entry->table;
    for (uint32_t i = 0; i < table->node_count; i++) {
        const node *frame = &table->nodes[i];
        uint32_t call = frame->depth > 1 ? of_node[frame->parent] : 0;
        uint32_t known = positions->scopes->len;
        uint32_t scope = pm_positions_add_scope(positions, call, frame->method);
        if (scope == known) {
            pm_positions_scope(positions, scope)->outline =
                outline_of(entry->section, frame->method);
        }
        of_node[i] = pm_positions_add(positions, scope, bci_of(frame));
    }
}

static pm_call_targets call_targets_of(const pm_entry *entry) {
    const pm_section *section = entry->section;
    uint64_t trap = section->trap != NULL ? section->trap->start : 0;
    pm_call_targets targets = {.trap = (int64_t)(trap - entry->code.start),
                               .leaf_count = MIN(section->leaves->len, PM_LEAF_AREA_LIMIT)};
    for (uint32_t i = 0; i < targets.leaf_count; i++) {
        const pm_code *blob = section->leaves->pdata[i];
        targets.leaves[i].start = (int64_t)(blob->start - entry->code.start);
        targets.leaves[i].end = (int64_t)(blob->start + blob->size - entry->code.start);
    }
    return targets;
}

static pm_machine_code instructions_of(const pm_jit *jit, const pm_entry *entry) {
    return (pm_machine_code){pm_arch_of_machine(jit->identity.machine), entry->instructions,
                             entry->code.size};
}

static const pm_evidence *evidence_of(pm_jit *jit, const pm_code *code) {
    const pm_entry *entry = (const pm_entry *)code;
    pm_inline_table *table = table_of(jit, code);
    if (table->evidence != NULL) {
        return table->evidence;
    }
    pm_machine_code instructions = instructions_of(jit, entry);
    pm_call_targets targets = call_targets_of(entry);
    table->evidence = pm_evidence_new(&instructions, &targets);
    g_autofree uint32_t *of_node = g_new(uint32_t, table->node_count);
    add_positions(&table->evidence->positions, entry, of_node);
    g_autofree pm_inline_record *records = g_new(pm_inline_record, table->range_count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < table->range_count; i++) {
        const range *at = &table->ranges[i];
        if (table->nodes[at->node].place != 0 || table->nodes[at->node].depth > 1) {
            records[count++] = (pm_inline_record){at->end, of_node[at->node]};
        }
    }
    pm_evidence_hear(table->evidence, records, count, entry->null_checks);
    // The agent keeps C1's instructions only when its table may lack hints.
    table->evidence->has_hints &= code->tier == PM_TIER_C2;
    g_clear_pointer(&table->nodes, g_free);
    g_clear_pointer(&table->ranges, g_free);
    return table->evidence;
}

static pm_java_frame *make_frames(pm_jit *jit, uint32_t count) {
    if (jit->frames->len < count) {
        g_array_set_size(jit->frames, count);
    }
    return &g_array_index(jit->frames, pm_java_frame, 0);
}

static pm_inlined_stack stack_of_node(pm_jit *jit, const pm_entry *entry, const node *frame,
                                      bool with_lines) {
    size_t count = frame->depth;
    pm_java_frame *frames = make_frames(jit, frame->depth);
    for (size_t i = count; i-- > 0; frame = &entry->table->nodes[frame->parent]) {
        const pm_method *method = pm_section_method(jit, entry->section, frame->method);
        frames[i] = (pm_java_frame){.method = method};
        if (with_lines) {
            frames[i].line = entry->has_bcis ? pm_method_line(method, bci_of(frame)) : frame->place;
        }
    }
    return (pm_inlined_stack){frames, count, false};
}

static pm_inlined_stack stack_of_verdict(pm_jit *jit, const pm_entry *entry,
                                         const pm_positions *positions, pm_verdict verdict,
                                         bool with_lines) {
    const pm_inline_scope *scope = pm_positions_scope(positions, verdict.scope);
    size_t count = scope->depth;
    pm_java_frame *frames = make_frames(jit, scope->depth);
    int32_t bci = verdict.bci;
    for (size_t i = count; i-- > 0;) {
        const pm_method *method = pm_section_method(jit, entry->section, scope->method);
        frames[i] =
            (pm_java_frame){.method = method, .line = with_lines ? pm_method_line(method, bci) : 0};
        const pm_position *call = pm_position_at(positions, scope->call);
        bci = call->bci;
        scope = pm_positions_scope(positions, call->scope);
    }
    return (pm_inlined_stack){frames, count, verdict.is_undecided};
}

// Most code is met only at such calls, and then needs no analysis.
static bool is_safepoint_call(const pm_jit *jit, const pm_entry *entry, const range *holder,
                              uint32_t offset) {
    pm_machine_code instructions = instructions_of(jit, entry);
    pm_instruction call;
    if (holder == NULL || holder->end != offset + 1 ||
        !pm_disasm_call_before(&instructions, holder->end, &call)) {
        return false;
    }
    pm_call_targets targets = call_targets_of(entry);
    return !pm_call_is_leaf(&call, &targets);
}

const pm_method *pm_jit_outermost(pm_jit *jit, const pm_code *code) {
    const pm_entry *entry = (const pm_entry *)code;
    return pm_section_method(jit, entry->section, entry->method);
}

pm_inlined_stack pm_jit_inlined_stack(pm_jit *jit, const pm_code *code, uint32_t offset,
                                      bool with_lines) {
    const pm_entry *entry = (const pm_entry *)code;
    const pm_inline_table *table = table_of(jit, code);
    if (table->evidence == NULL) {
        const range *holder = range_at(table, offset);
        if (!code->is_checked || is_safepoint_call(jit, entry, holder, offset)) {
            return stack_of_node(jit, entry, &table->nodes[holder != NULL ? holder->node : 0],
                                 with_lines);
        }
    }
    const pm_evidence *evidence = evidence_of(jit, code);
    pm_verdict verdict = pm_verdict_at(evidence, pm_flow_graph_find(&evidence->graph, offset));
    return stack_of_verdict(jit, entry, &evidence->positions, verdict, with_lines);
}

const pm_java_frame *pm_jit_frames(pm_jit *jit, const pm_code *code, uint32_t offset,
                                   size_t *count) {
    pm_inlined_stack stack = pm_jit_inlined_stack(jit, code, offset, true);
    *count = stack.count;
    return stack.frames;
}

uint32_t pm_jit_offset_before(pm_jit *jit, const pm_code *code, uint32_t offset) {
    if (offset == 0 || !code->is_checked) {
        return offset - (offset > 0);
    }
    const pm_flow_graph *graph = &evidence_of(jit, code)->graph;
    uint32_t index = pm_flow_graph_find(graph, offset);
    uint32_t number = graph->instructions[index].block;
    const pm_graph_block *block = &graph->blocks[number];
    bool is_join = block[1].first_source - block->first_source != 1;
    bool came_by_jump = is_join || graph->sources[block->first_source] + 1 != number;
    return index == block->first && came_by_jump ? offset : offset - 1;
}

bool pm_code_fits(pm_jit *jit, const pm_code *code, uint32_t offset, bool is_call) {
    if (!code->is_checked || (offset == 0 && !is_call)) {
        return true;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = pm_jit_lock(jit);
    const pm_flow_graph *graph = &evidence_of(jit, code)->graph;
    uint32_t end = offset + is_call;
    const pm_graph_instruction *before = &graph->instructions[pm_flow_graph_find(graph, end - 1)];
    return before->end == end && (!is_call || before->flow == PM_FLOW_CALL);
}
