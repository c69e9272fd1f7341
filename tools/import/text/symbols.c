#include "import/text/symbols.h"

// A distinct frame line.
typedef struct {
    uint64_t address;
    uint32_t symbol, inlined_symbol;
    uint32_t map_pid;
    bool inlined, kernel;
    bool by_address; // it has no name, but a map or journal may have one
} frame_line;

static uint32_t add_symbol(pm_text_symbols *symbols, pm_text_symbol symbol) {
    // A function is one symbol at any address.
    uint64_t key[] = {(uintptr_t)symbol.name, (uintptr_t)symbol.module,
                      *symbol.name == '\0' && symbol.pid != 0 ? symbol.address : 0,
                      pm_table_pair(symbol.pid, (uint32_t)symbol.place << 1 | symbol.inlined)};
    uint32_t index = pm_interner_add(&symbols->keys, (const char *)key, sizeof key);
    if (index == symbols->all->len) {
        g_array_append_val(symbols->all, symbol);
    }
    return index;
}

static const char *keep(pm_text_symbols *symbols, pm_slice text) {
    return pm_interner_text(&symbols->strings,
                            pm_interner_add(&symbols->strings, text.at, text.size));
}

void pm_text_symbols_init(pm_text_symbols *symbols, const GArray *frames) {
    *symbols = (pm_text_symbols){
        .all = g_array_new(FALSE, FALSE, sizeof(pm_text_symbol)),
        .frames = frames,
        .lines = g_array_new(FALSE, FALSE, sizeof(frame_line)),
        .stack = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    pm_interner_init(&symbols->keys);
    pm_interner_init(&symbols->strings);
    add_symbol(symbols, (pm_text_symbol){.name = "", .module = "", .place = PM_TEXT_ANYWHERE});
    add_symbol(symbols, (pm_text_symbol){.name = PM_NAME_TRUNCATED, .module = ""});
}

void pm_text_symbols_clear(pm_text_symbols *symbols) {
    pm_interner_clear(&symbols->keys);
    pm_interner_clear(&symbols->strings);
    g_array_unref(symbols->all);
    g_array_unref(symbols->lines);
    g_array_unref(symbols->stack);
}

static void learn_lines(pm_text_symbols *symbols) {
    while (symbols->lines->len < symbols->frames->len) {
        pm_script_frame frame =
            g_array_index(symbols->frames, pm_script_frame, symbols->lines->len);
        pm_text_symbol symbol = {.name = keep(symbols, frame.symbol),
                                 .module = keep(symbols, frame.module),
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
        line.symbol = line.by_address ? PM_SYMBOL_UNKNOWN : add_symbol(symbols, symbol);
        symbol.inlined = true;
        line.inlined_symbol = line.inlined ? add_symbol(symbols, symbol) : PM_SYMBOL_UNKNOWN;
        g_array_append_val(symbols->lines, line);
    }
}

// `exact` is false for a return address, which is just past the call that it stands for.
static uint32_t symbol_by_address(pm_text_symbols *symbols, const frame_line *line, uint32_t pid,
                                  bool exact) {
    pm_text_symbol symbol = {
        .name = "",
        .module = "",
        .place = line->map_pid != 0 ? PM_TEXT_GENERATED : PM_TEXT_ANYWHERE,
        .pid = line->map_pid != 0 ? line->map_pid : pid,
        .address = line->address - !exact,
    };
    return symbol.pid != UINT32_MAX ? add_symbol(symbols, symbol) : PM_SYMBOL_UNKNOWN;
}

const uint32_t *pm_text_symbols_of(pm_text_symbols *symbols, const pm_script_sample *sample,
                                   uint32_t *map_pid, uint32_t *depth) {
    learn_lines(symbols);
    if (symbols->stack->len <= sample->depth) {
        g_array_set_size(symbols->stack, (guint)sample->depth + 1);
    }
    uint32_t *end = &g_array_index(symbols->stack, uint32_t, symbols->stack->len);
    uint32_t *outermost = end;
    const frame_line *lines = (const frame_line *)symbols->lines->data;
    size_t physical = 0;
    bool exact = true;
    for (size_t i = 0; i < sample->depth; i++) {
        const frame_line *line = &lines[sample->frames[i]];
        // perf also calls a whole function inlined when its debug name is not its symbol's.
        if (G_UNLIKELY(line->inlined) && i + 1 < sample->depth &&
            lines[sample->frames[i + 1]].address == line->address) {
            *--outermost = line->inlined_symbol;
            continue;
        }
        *map_pid = line->map_pid != 0 ? line->map_pid : *map_pid;
        if (G_UNLIKELY(line->by_address)) {
            bool pid_is_better = (sample->fields & PM_FIELD_PID) || *map_pid == 0;
            *--outermost =
                symbol_by_address(symbols, line, pid_is_better ? sample->pid : *map_pid, exact);
        } else {
            *--outermost = line->symbol;
        }
        exact = line->kernel; // the first user address is where the thread entered the kernel
        physical++;
    }
    symbols->deepest = MAX(symbols->deepest, physical);
    if (physical == 0 || physical == PM_TEXT_DEPTH_LIMIT) {
        *--outermost = physical == 0 ? PM_SYMBOL_UNKNOWN : PM_SYMBOL_AT_DEPTH_LIMIT;
    }
    *depth = (uint32_t)(end - outermost);
    return outermost;
}
