// The inlined frames at each offset of a compiled method. A table is decoded when it is first used.
#include "jit/internal.h"

// A frame. The stacks of a table share their outer frames.
typedef struct {
    uint32_t parent; // the outermost frames have none: their depth is 1
    uint32_t depth;
    uint32_t method, line;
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
};

// Deeper stacks are damage: HotSpot inlines at most about a hundred levels.
enum { DEPTH_LIMIT = 1024, FIRST_CAPACITY = 16 };

void pm_inline_table_free(pm_inline_table *table) {
    if (table != NULL) {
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

// A step pops frames, sets the line of the frame that is then innermost, and pushes frames.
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
    frame.line += (uint32_t)pm_cursor_zigzag(steps);
    top = add_node(table, frame);
    for (; pushes > 0 && !steps->failed; pushes--) {
        frame.parent = top;
        frame.depth++;
        frame.method += (uint32_t)pm_cursor_zigzag(steps);
        frame.line = (uint32_t)pm_cursor_varint(steps);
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

static const node *innermost_at(const pm_inline_table *table, uint32_t offset) {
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
    return &table->nodes[low < table->range_count ? table->ranges[low].node : 0];
}

const pm_java_frame *pm_jit_frames(pm_jit *jit, const pm_code *code, uint32_t offset,
                                   size_t *count) {
    pm_section *section = ((const pm_entry *)code)->section;
    const pm_inline_table *table = table_of(jit, code);
    const node *frame = innermost_at(table, offset);
    *count = frame->depth;
    if (jit->frames->len < *count) {
        g_array_set_size(jit->frames, frame->depth);
    }
    pm_java_frame *frames = &g_array_index(jit->frames, pm_java_frame, 0);
    for (size_t i = *count; i-- > 0; frame = &table->nodes[frame->parent]) {
        frames[i] = (pm_java_frame){pm_section_method(jit, section, frame->method), frame->line};
    }
    return frames;
}
