// A table from addresses to function names. Add all symbols, sort once, then look up.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

// Among the symbols at one address, the highest rank gives the name.
typedef enum { PM_RANK_LABEL, PM_RANK_LOCAL, PM_RANK_EXPORTED } pm_symbol_rank;

typedef struct {
    uint64_t start;
    const char *name; // borrowed for the table's life; null only ends the symbol before it
    uint32_t size;    // without `sized`, a limit: the symbol also ends where the next one starts
    uint8_t rank;     // pm_symbol_rank
    bool sized;
} pm_symbol;

typedef struct pm_symbols pm_symbols;

pm_symbols *pm_symbols_new(void);
void pm_symbols_free(pm_symbols *symbols);

// Makes room for `count` more symbols.
void pm_symbols_reserve(pm_symbols *symbols, size_t count);
void pm_symbols_add(pm_symbols *symbols, pm_symbol symbol);
void pm_symbols_sort(pm_symbols *symbols);

// The lowest and the highest start. These two also work before sorting.
uint64_t pm_symbols_lowest(const pm_symbols *symbols);
uint64_t pm_symbols_highest(const pm_symbols *symbols);
// The innermost symbol that holds `address`, under the best of its names; or null.
const pm_symbol *pm_symbols_find(const pm_symbols *symbols, uint64_t address);
// pm_native_name of a symbol that was found, made once. It lives as long as the table.
const char *pm_symbols_name(pm_symbols *symbols, const pm_symbol *symbol);

G_END_DECLS
