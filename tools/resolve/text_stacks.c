#include "resolve/text_stacks.h"

// A distinct frame line.
typedef struct {
    uint64_t address;
    uint32_t symbol, inlined_symbol;
    uint32_t map_pid;
    bool inlined, kernel;
    bool by_address; // it has no name, but a map or journal may have one
} frame_line;

static uint32_t add_symbol(pm_text_stacks *stacks, pm_text_symbol symbol) {
    // A function is one symbol at any address.
    uint64_t key[] = {(uintptr_t)symbol.name, (uintptr_t)symbol.module,
                      *symbol.name == '\0' && symbol.pid != 0 ? symbol.address : 0,
                      pm_table_pair(symbol.pid, (uint32_t)symbol.place << 1 | symbol.inlined)};
    uint32_t index = pm_pool_add(&stacks->symbol_keys, (const char *)key, sizeof key);
    if (index == stacks->symbols->len) {
        g_array_append_val(stacks->symbols, symbol);
    }
    return index;
}

static const char *keep(pm_text_stacks *stacks, pm_slice text) {
    return pm_pool_text(&stacks->strings, pm_pool_add(&stacks->strings, text.at, text.size));
}

void pm_text_stacks_init(pm_text_stacks *stacks, const GArray *frames, unsigned detail) {
    *stacks = (pm_text_stacks){
        .threads = g_array_new(FALSE, FALSE, sizeof(pm_text_thread)),
        .symbols = g_array_new(FALSE, FALSE, sizeof(pm_text_symbol)),
        .frames = frames,
        .detail = detail,
        .roots = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .lines = g_array_new(FALSE, FALSE, sizeof(frame_line)),
        .labels = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    pm_tree_init(&stacks->tree);
    pm_counts_init(&stacks->counts, (detail & PM_DETAIL_TIME) != 0);
    pm_pool_init(&stacks->thread_keys);
    pm_pool_init(&stacks->root_keys);
    pm_pool_init(&stacks->symbol_keys);
    pm_pool_init(&stacks->strings);
    add_symbol(stacks, (pm_text_symbol){.name = "", .module = "", .place = PM_TEXT_ANYWHERE});
    add_symbol(stacks, (pm_text_symbol){.name = PM_NAME_TRUNCATED, .module = ""});
}

void pm_text_stacks_clear(pm_text_stacks *stacks) {
    pm_tree_clear(&stacks->tree);
    pm_counts_clear(&stacks->counts);
    pm_pool_clear(&stacks->thread_keys);
    pm_pool_clear(&stacks->root_keys);
    pm_pool_clear(&stacks->symbol_keys);
    pm_pool_clear(&stacks->strings);
    GArray *arrays[] = {stacks->threads, stacks->symbols, stacks->roots,
                        stacks->lines,   stacks->labels,  stacks->path};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) {
        g_array_unref(arrays[i]);
    }
}

uint32_t pm_text_stacks_add_thread(pm_text_stacks *stacks, const pm_script_sample *sample) {
    bool pid_known = sample->fields & PM_FIELD_PID;
    uint64_t key[] = {(uintptr_t)sample->comm, pm_table_pair(sample->pid, sample->tid)};
    uint32_t index = pm_pool_add(&stacks->thread_keys, (const char *)key, sizeof key);
    if (index == stacks->threads->len) {
        key[1] = pid_known || (stacks->detail & PM_DETAIL_PIDS) ? sample->pid : 0;
        key[1] |= (uint64_t)(pid_known && sample->pid == sample->tid) << 32;
        uint32_t root = pm_pool_add(&stacks->root_keys, (const char *)key, sizeof key);
        if (root == stacks->roots->len) {
            g_array_append_val(stacks->roots, index);
        }
        pm_text_thread thread = {.comm = sample->comm,
                                 .pid = sample->pid,
                                 .tid = sample->tid,
                                 .pid_known = pid_known,
                                 .root = g_array_index(stacks->roots, uint32_t, root)};
        g_array_append_val(stacks->threads, thread);
    }
    return index;
}

static void learn_lines(pm_text_stacks *stacks) {
    while (stacks->lines->len < stacks->frames->len) {
        pm_script_frame frame = g_array_index(stacks->frames, pm_script_frame, stacks->lines->len);
        pm_text_symbol symbol = {.name = keep(stacks, frame.symbol),
                                 .module = keep(stacks, frame.module),
                                 .address = frame.address};
        symbol.place = pm_text_place_of(symbol.module, frame.address, &symbol.pid);
        frame_line line = {
            .address = frame.address,
            .map_pid = symbol.pid,
            .inlined = frame.inlined,
            .kernel = symbol.place == PM_TEXT_KERNEL,
            .by_address =
                frame.symbol.size == 0 && (symbol.pid != 0 || symbol.place == PM_TEXT_ANYWHERE),
        };
        line.symbol = line.by_address ? PM_SYMBOL_UNKNOWN : add_symbol(stacks, symbol);
        symbol.inlined = true;
        line.inlined_symbol = line.inlined ? add_symbol(stacks, symbol) : PM_SYMBOL_UNKNOWN;
        g_array_append_val(stacks->lines, line);
    }
}

// `exact` is false for a return address, which is just past the call that it stands for.
static uint32_t symbol_by_address(pm_text_stacks *stacks, const frame_line *line,
                                  const pm_text_thread *thread, bool exact) {
    uint32_t pid = thread->pid_known || thread->map_pid == 0 ? thread->pid : thread->map_pid;
    pm_text_symbol symbol = {
        .name = "",
        .module = "",
        .place = line->map_pid != 0 ? PM_TEXT_GENERATED : PM_TEXT_ANYWHERE,
        .pid = line->map_pid != 0 ? line->map_pid : pid,
        .address = line->address - !exact,
    };
    return symbol.pid != UINT32_MAX ? add_symbol(stacks, symbol) : PM_SYMBOL_UNKNOWN;
}

// Fills `labels`, innermost first, and returns their number.
static size_t label_frames(pm_text_stacks *stacks, const pm_script_sample *sample,
                           pm_text_thread *thread, uint32_t *labels) {
    const frame_line *lines = (const frame_line *)stacks->lines->data;
    size_t count = 0;
    size_t physical = 0;
    bool exact = true;
    for (size_t i = 0; i < sample->depth; i++) {
        const frame_line *line = &lines[sample->frames[i]];
        // perf also calls a whole function inlined when its debug name is not its symbol's.
        if (G_UNLIKELY(line->inlined) && i + 1 < sample->depth &&
            lines[sample->frames[i + 1]].address == line->address) {
            labels[count] = line->inlined_symbol;
            count += !(stacks->detail & PM_DETAIL_NO_INLINE);
            continue;
        }
        thread->map_pid = line->map_pid != 0 ? line->map_pid : thread->map_pid;
        labels[count++] =
            line->by_address ? symbol_by_address(stacks, line, thread, exact) : line->symbol;
        exact = line->kernel; // the first user address is where the thread entered the kernel
        physical++;
    }
    stacks->deepest = MAX(stacks->deepest, physical);
    if (physical == 0 || physical == PM_TEXT_DEPTH_LIMIT) {
        labels[count++] = physical == 0 ? PM_SYMBOL_UNKNOWN : PM_SYMBOL_AT_DEPTH_LIMIT;
    }
    return count;
}

// Successive stacks often share their outer frames, and `path` spares those the look-up.
static uint32_t add_path(pm_text_stacks *stacks, const uint32_t *labels, size_t count) {
    size_t known = MIN(stacks->path->len, count);
    g_array_set_size(stacks->path, (guint)count);
    uint32_t *path = (uint32_t *)stacks->path->data;
    size_t depth = 0;
    while (depth < known &&
           pm_tree_node(&stacks->tree, path[depth]).frame == labels[count - 1 - depth]) {
        depth++;
    }
    uint32_t node = depth > 0 ? path[depth - 1] : PM_ROOT;
    for (; depth < count; depth++) {
        node = path[depth] = pm_tree_child(&stacks->tree, node, labels[count - 1 - depth]);
    }
    return node;
}

void pm_text_stacks_add(pm_text_stacks *stacks, const pm_script_sample *sample, uint64_t time) {
    learn_lines(stacks);
    uint32_t index = pm_text_stacks_add_thread(stacks, sample);
    pm_text_thread *thread = &g_array_index(stacks->threads, pm_text_thread, index);
    g_array_set_size(stacks->labels, (guint)sample->depth + 2);
    uint32_t *labels = (uint32_t *)stacks->labels->data;
    size_t count = label_frames(stacks, sample, thread, labels);
    labels[count++] = thread->root;
    thread->counted = true;
    g_array_index(stacks->threads, pm_text_thread, thread->root).counted = true;
    pm_counts_add(&stacks->counts, add_path(stacks, labels, count),
                  stacks->detail & PM_DETAIL_OWNERS ? index : 0, time, 1, sample->period);
}
