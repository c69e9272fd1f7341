#include "native/symbols.h"

#include "native/demangle.h"

#include <string.h>

#define NO_SYMBOL UINT32_MAX

enum {
    RADIX_BITS = 12,
    // No real function has more aliases or enclosing symbols. A crafted table could.
    MAX_CANDIDATES = 1024,
};

struct pm_symbols {
    pm_symbol *all;
    size_t count, capacity;
    uint64_t lowest, highest;
    uint32_t *enclosing; // for each symbol, the nearest earlier sized one that holds its start
    // By equal parts of the addresses from `lowest` to `highest`, and one more: how many symbols
    // start before that part. A search of them all would wait for memory at each step.
    uint32_t *before;
    unsigned part_bits;
    GHashTable *names; // pm_symbol * to its spelling
};

pm_symbols *pm_symbols_new(void) {
    pm_symbols *symbols = g_new0(pm_symbols, 1);
    symbols->lowest = UINT64_MAX;
    symbols->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return symbols;
}

void pm_symbols_free(pm_symbols *symbols) {
    if (symbols == NULL) {
        return;
    }
    g_free(symbols->all);
    g_free(symbols->enclosing);
    g_free(symbols->before);
    g_hash_table_unref(symbols->names);
    g_free(symbols);
}

void pm_symbols_reserve(pm_symbols *symbols, size_t count) {
    if (symbols->count + count > symbols->capacity) {
        symbols->capacity = symbols->count + count;
        symbols->all = g_renew(pm_symbol, symbols->all, symbols->capacity);
    }
}

void pm_symbols_add(pm_symbols *symbols, pm_symbol symbol) {
    if (symbols->count == symbols->capacity) {
        pm_symbols_reserve(symbols, symbols->count + 64);
    }
    symbols->all[symbols->count++] = symbol;
    symbols->lowest = MIN(symbols->lowest, symbol.start);
    symbols->highest = MAX(symbols->highest, symbol.start);
}

static void sort_by_digit(const pm_symbol *from, pm_symbol *to, size_t count, unsigned shift) {
    enum { MASK = (1 << RADIX_BITS) - 1 };
    uint32_t places[MASK + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        places[from[i].start >> shift & MASK]++;
    }
    uint32_t place = 0;
    for (size_t digit = 0; digit <= MASK; digit++) {
        uint32_t size = places[digit];
        places[digit] = place;
        place += size;
    }
    for (size_t i = 0; i < count; i++) {
        to[places[from[i].start >> shift & MASK]++] = from[i];
    }
}

// A radix sort over the bits that differ: two or three passes for libjvm, and none for kallsyms.
static void sort_by_start(pm_symbols *symbols) {
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < symbols->count; i++) {
        differing |= symbols->all[i].start ^ symbols->all[0].start;
        sorted &= symbols->all[i - 1].start <= symbols->all[i].start;
    }
    if (sorted) {
        return;
    }
    pm_symbol *spare = g_new(pm_symbol, symbols->count);
    for (unsigned shift = 0; shift < 64 && differing >> shift != 0; shift += RADIX_BITS) {
        pm_symbol *from = symbols->all;
        sort_by_digit(from, spare, symbols->count, shift);
        symbols->all = spare;
        spare = from;
    }
    symbols->capacity = symbols->count;
    g_free(spare);
}

static bool holds(const pm_symbol *symbol, uint64_t address) {
    return address - symbol->start < symbol->size;
}

static size_t part_of(const pm_symbols *symbols, uint64_t address) {
    return (MIN(address, symbols->highest) - symbols->lowest) >> symbols->part_bits;
}

static void index_parts(pm_symbols *symbols) {
    while (part_of(symbols, UINT64_MAX) > symbols->count) {
        symbols->part_bits++;
    }
    size_t parts = part_of(symbols, UINT64_MAX) + 1;
    symbols->before = g_new0(uint32_t, parts + 1);
    for (size_t i = 0; i < symbols->count; i++) {
        symbols->before[part_of(symbols, symbols->all[i].start) + 1]++;
    }
    for (size_t part = 0; part < parts; part++) {
        symbols->before[part + 1] += symbols->before[part];
    }
}

void pm_symbols_sort(pm_symbols *symbols) {
    if (symbols->count == 0) {
        return;
    }
    sort_by_start(symbols);
    index_parts(symbols);
    symbols->enclosing = g_new(uint32_t, symbols->count);
    uint32_t open = NO_SYMBOL;
    for (uint32_t i = 0; i < symbols->count; i++) {
        while (open != NO_SYMBOL && !holds(&symbols->all[open], symbols->all[i].start)) {
            open = symbols->enclosing[open];
        }
        symbols->enclosing[i] = open;
        open = symbols->all[i].sized ? i : open;
    }
}

uint64_t pm_symbols_lowest(const pm_symbols *symbols) {
    return symbols->lowest;
}

uint64_t pm_symbols_highest(const pm_symbols *symbols) {
    return symbols->highest;
}

// The vDSO's `clock_gettime` would look like libc's, so there the prefixed name is the better one.
static size_t count_underscores(const char *name) {
    bool in_vdso = g_str_has_prefix(name, "__vdso_") || g_str_has_prefix(name, "__kernel_");
    return in_vdso ? 0 : 1 + strspn(name, "_");
}

// The name that a programmer would have written: `write`, not `__GI___libc_write` or `__write`.
static const pm_symbol *better_alias(const pm_symbol *a, const pm_symbol *b) {
    if (a == NULL || a->name == NULL || b->name == NULL) {
        return a != NULL && a->name != NULL ? a : b;
    }
    if (a->rank != b->rank) {
        return a->rank > b->rank ? a : b;
    }
    if (count_underscores(a->name) != count_underscores(b->name)) {
        return count_underscores(a->name) < count_underscores(b->name) ? a : b;
    }
    size_t a_size = strcspn(a->name, "@");
    size_t b_size = strcspn(b->name, "@");
    if (a_size != b_size) {
        return a_size < b_size ? a : b;
    }
    return strcmp(a->name, b->name) <= 0 ? a : b;
}

static const pm_symbol *find_sized(const pm_symbols *symbols, uint32_t last, uint64_t address) {
    const pm_symbol *best = NULL;
    uint32_t i = last;
    for (size_t tried = 0; i != NO_SYMBOL && tried < MAX_CANDIDATES; tried++) {
        const pm_symbol *symbol = &symbols->all[i];
        if (best != NULL && symbol->start != best->start) {
            break;
        }
        if (symbol->sized && holds(symbol, address)) {
            best = better_alias(best, symbol);
        }
        i = symbols->enclosing[i];
    }
    return best;
}

static const pm_symbol *find_unsized(const pm_symbols *symbols, uint32_t last, uint64_t address) {
    const pm_symbol *best = NULL;
    for (uint32_t back = 0; back <= last && back < MAX_CANDIDATES; back++) {
        const pm_symbol *symbol = &symbols->all[last - back];
        if (symbol->start != symbols->all[last].start) {
            break;
        }
        if (holds(symbol, address)) {
            best = better_alias(best, symbol);
        }
    }
    return best != NULL && best->name != NULL ? best : NULL;
}

const pm_symbol *pm_symbols_find(const pm_symbols *symbols, uint64_t address) {
    if (symbols->count == 0 || address < symbols->lowest) {
        return NULL;
    }
    const uint32_t *before = &symbols->before[part_of(symbols, address)];
    size_t low = before[0];
    for (size_t high = before[1]; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols->all[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    // A label inside a function is part of it, and says nothing of what follows the function.
    uint32_t last = (uint32_t)low - 1;
    return symbols->all[last].sized || symbols->enclosing[last] != NO_SYMBOL
               ? find_sized(symbols, last, address)
               : find_unsized(symbols, last, address);
}

const char *pm_symbols_name(pm_symbols *symbols, const pm_symbol *symbol) {
    char *name = g_hash_table_lookup(symbols->names, symbol);
    if (name == NULL) {
        name = pm_native_name(symbol->name);
        g_hash_table_insert(symbols->names, (gpointer)symbol, name);
    }
    return name;
}
