// The layout is that of perf's util/trace-event-info.c.
#include "import/perfdata/tracepoints.h"

enum { MAGIC_SIZE = 10, FORMAT_HEAD_SIZE = 512 };

static pm_cursor take_file(pm_cursor *data) {
    return pm_cursor_split(data, pm_cursor_u64(data));
}

// A format starts "name: sched_switch\nID: 316\n".
static void read_format(GHashTable *names, const char *system, pm_cursor format) {
    static const char name_label[] = "name: ";
    static const char id_label[] = "\nID: ";
    if (format.failed) {
        return;
    }
    g_autofree char *head =
        g_strndup((const char *)format.at, MIN(pm_cursor_left(&format), FORMAT_HEAD_SIZE));
    char *id = strstr(head, id_label);
    if (id != NULL && g_str_has_prefix(head, name_label)) {
        *id = '\0';
        uint64_t number = g_ascii_strtoull(id + strlen(id_label), NULL, 10);
        g_hash_table_insert(names, GSIZE_TO_POINTER(number),
                            g_strdup_printf("%.256s:%s", system, head + strlen(name_label)));
    }
}

static void read_system(GHashTable *names, const char *system, pm_cursor *data) {
    for (uint32_t count = pm_cursor_u32(data); count > 0 && !data->failed; count--) {
        read_format(names, system, take_file(data));
    }
}

void pm_tracepoints_name(pm_attrs *attrs, pm_cursor tracing_data) {
    pm_cursor *data = &tracing_data;
    pm_cursor_take(data, MAGIC_SIZE);
    pm_cursor_string(data);  // version
    pm_cursor_take(data, 6); // byte order, size of a long, size of a page
    for (int i = 0; i < 2; i++) {
        pm_cursor_string(data); // "header_page", then "header_event"
        take_file(data);
    }
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    read_system(names, "ftrace", data);
    for (uint32_t count = pm_cursor_u32(data); count > 0 && !data->failed; count--) {
        read_system(names, pm_cursor_string(data), data);
    }
    for (unsigned i = 0; i < attrs->all->len; i++) {
        pm_attr *attr = g_ptr_array_index(attrs->all, i);
        if (attr->type == PERF_TYPE_TRACEPOINT && attr->name == NULL) {
            attr->name = g_strdup(g_hash_table_lookup(names, GSIZE_TO_POINTER(attr->config)));
        }
    }
}
