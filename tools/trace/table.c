#include "trace/table.h"

static const char *const headings[] = {"METHOD", "CALLS", "EXCEPTIONS", "TOTAL",
                                       "P50",    "P90",   "P99",        "MAX"};
static const unsigned percentiles[] = {50, 90, 99, 100};

// A longer name pushes its own row out of line, rather than all rows off the screen.
enum { COLUMNS = G_N_ELEMENTS(headings), MAX_WIDTH = 100 };

static const struct {
    const char *name;
    double nanoseconds;
} units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};

char *pm_trace_duration_text(uint64_t nanoseconds) {
    size_t unit = 0;
    while (unit + 1 < G_N_ELEMENTS(units) &&
           (double)nanoseconds >= 999.5 * units[unit].nanoseconds) {
        unit++;
    }
    double value = (double)nanoseconds / units[unit].nanoseconds;
    int decimals = unit == 0 ? 0 : (value < 99.95) + (value < 9.995);
    return g_strdup_printf("%.*f%s", decimals, value, units[unit].name);
}

static int compare_methods(const void *left, const void *right) {
    const pm_traced_method *first = *(pm_traced_method *const *)left;
    const pm_traced_method *second = *(pm_traced_method *const *)right;
    if (first->total != second->total) {
        return first->total > second->total ? -1 : 1;
    }
    return strcmp(first->signature, second->signature);
}

static GPtrArray *choose_rows(const pm_trace_results *results, unsigned *left_out) {
    GPtrArray *rows = g_ptr_array_new();
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    for (guint i = 0; i < results->methods->len; i++) {
        pm_traced_method *method = g_ptr_array_index(results->methods, i);
        if (pm_traced_method_is_watched(method)) {
            g_ptr_array_add(method->calls > 0 ? rows : idle, method);
        }
    }
    *left_out = idle->len > PM_TRACE_MAX_IDLE_ROWS ? idle->len : 0;
    if (*left_out == 0) {
        g_ptr_array_extend(rows, idle, NULL, NULL);
    }
    g_ptr_array_sort(rows, compare_methods);
    return rows;
}

static GHashTable *find_overloaded_names(const pm_trace_results *results) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *overloaded = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < results->methods->len; i++) {
        const pm_traced_method *method = g_ptr_array_index(results->methods, i);
        if (!g_hash_table_add(seen, method->name)) {
            g_hash_table_add(overloaded, method->name);
        }
    }
    return overloaded;
}

static void add_cells(GPtrArray *cells, const pm_traced_method *method, bool with_signature) {
    g_ptr_array_add(cells, g_strdup(with_signature ? method->signature : method->name));
    g_ptr_array_add(cells, g_strdup_printf("%" G_GUINT64_FORMAT, method->calls));
    g_ptr_array_add(cells, g_strdup_printf("%" G_GUINT64_FORMAT, method->exceptions));
    g_ptr_array_add(cells, pm_trace_duration_text(method->total));
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++) {
        g_ptr_array_add(
            cells, method->calls > 0
                       ? pm_trace_duration_text(pm_traced_method_percentile(method, percentiles[i]))
                       : g_strdup("-"));
    }
}

static char *align(const GPtrArray *cells) {
    long widths[COLUMNS] = {0};
    for (guint i = 0; i < cells->len; i++) {
        long width = g_utf8_strlen(g_ptr_array_index(cells, i), -1);
        widths[i % COLUMNS] = MAX(widths[i % COLUMNS], MIN(width, MAX_WIDTH));
    }
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < cells->len; i++) {
        const char *cell = g_ptr_array_index(cells, i);
        int padding = (int)MAX(widths[i % COLUMNS] - g_utf8_strlen(cell, -1), 0);
        if (i % COLUMNS == 0) {
            g_string_append_printf(text, "%s%*s", cell, padding, "");
        } else {
            g_string_append_printf(text, "  %*s%s%s", padding, "", cell,
                                   i % COLUMNS == COLUMNS - 1 ? "\n" : "");
        }
    }
    return g_string_free(text, FALSE);
}

char *pm_trace_table(const pm_trace_results *results, bool signatures, unsigned *left_out) {
    g_autoptr(GPtrArray) rows = choose_rows(results, left_out);
    g_autoptr(GHashTable) overloaded = find_overloaded_names(results);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; rows->len > 0 && i < COLUMNS; i++) {
        g_ptr_array_add(cells, g_strdup(headings[i]));
    }
    for (guint i = 0; i < rows->len; i++) {
        const pm_traced_method *method = g_ptr_array_index(rows, i);
        add_cells(cells, method, signatures || g_hash_table_contains(overloaded, method->name));
    }
    return align(cells);
}
