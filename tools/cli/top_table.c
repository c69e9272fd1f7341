#include "cli/top_table.h"

#include "profile/methods.h"

#define SMALLEST_SHARE 0.0005 // rounds to 0.1%

typedef struct {
    double self, total;
    char name[];
} top_row;

struct pm_top_table {
    GHashTable *rows; // top_row by its name
    double whole;
};

pm_top_table *pm_top_table_new(void) {
    pm_top_table *table = g_new0(pm_top_table, 1);
    table->rows = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    return table;
}

void pm_top_table_free(pm_top_table *table) {
    if (table != NULL) {
        g_hash_table_unref(table->rows);
        g_free(table);
    }
}

static top_row *row_named(pm_top_table *table, const char *name) {
    top_row *row = g_hash_table_lookup(table->rows, name);
    if (row == NULL) {
        size_t size = strlen(name) + 1;
        row = g_malloc0(sizeof *row + size);
        memcpy(row->name, name, size);
        g_hash_table_insert(table->rows, row->name, row);
    }
    return row;
}

void pm_top_table_add(pm_top_table *table, const pm_profile *profile, uint32_t event,
                      unsigned style, double fade) {
    table->whole = table->whole * fade + (double)pm_profile_event_at(profile, event)->weight;
    GHashTableIter each;
    g_hash_table_iter_init(&each, table->rows);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        top_row *row = value;
        row->self *= fade;
        row->total *= fade;
        if (row->total < MAX(table->whole, 1) * SMALLEST_SHARE) {
            g_hash_table_iter_remove(&each);
        }
    }
    g_autoptr(GArray) methods =
        pm_methods_of_events(profile, NULL, (uint32_t[PM_SIDES]){event, event}, style);
    for (guint i = 0; i < methods->len; i++) {
        const pm_method_row *method = &g_array_index(methods, pm_method_row, i);
        top_row *row = row_named(table, method->name);
        row->self += (double)method->self[PM_SIDE_PROFILE];
        row->total += (double)method->total[PM_SIDE_PROFILE];
    }
}

static int falling(double first, double second) {
    return (first < second) - (first > second);
}

static int compare_rows(const void *left, const void *right, void *by_total) {
    const top_row *first = left;
    const top_row *second = right;
    int self = falling(first->self, second->self);
    int total = falling(first->total, second->total);
    int order = self == 0 || (*(const bool *)by_total && total != 0) ? total : self;
    return order != 0 ? order : strcmp(first->name, second->name);
}

void pm_top_table_format(const pm_top_table *table, bool by_total, unsigned rows, GString *text) {
    g_autoptr(GList) sorted =
        g_list_sort_with_data(g_hash_table_get_values(table->rows), compare_rows, &by_total);
    g_string_append(text, "  SELF   TOTAL  METHOD\n");
    for (const GList *item = sorted; item != NULL && rows > 0; item = item->next, rows--) {
        const top_row *row = item->data;
        g_string_append_printf(text, "%5.1f%%  %5.1f%%  %s\n", 100 * row->self / table->whole,
                               100 * row->total / table->whole, row->name);
    }
}
