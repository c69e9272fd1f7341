#include "host/family.h"

#include "host/process.h"
#include "host/system.h"

struct pm_family {
    GHashTable *members;
    pid_t last_seen;
};

// The last field of /proc/loadavg is the id that the kernel gave out most recently.
static pid_t newest_id(void) {
    g_autofree char *line = NULL;
    const char *field =
        g_file_get_contents("/proc/loadavg", &line, NULL, NULL) ? strrchr(line, ' ') : NULL;
    return field != NULL ? (pid_t)g_ascii_strtoll(field, NULL, 10) : 0;
}

pm_family *pm_family_new(void) {
    pm_family *family = g_new(pm_family, 1);
    family->members = g_hash_table_new(NULL, NULL);
    family->last_seen = newest_id();
    return family;
}

void pm_family_free(pm_family *family) {
    if (family != NULL) {
        g_hash_table_unref(family->members);
        g_free(family);
    }
}

void pm_family_add(pm_family *family, pid_t pid) {
    g_hash_table_add(family->members, GINT_TO_POINTER(pid));
}

static void look_at(pm_family *family, pid_t first, pid_t last, GArray *found) {
    for (pid_t id = first; id <= last; id++) {
        pid_t parent = pm_process_parent_of(id);
        if (g_hash_table_contains(family->members, GINT_TO_POINTER(parent))) {
            pm_family_add(family, id);
            g_array_append_val(found, id);
        } else {
            g_hash_table_remove(family->members, GINT_TO_POINTER(id));
        }
    }
}

GArray *pm_family_poll(pm_family *family) {
    enum { FIRST_REUSED_ID = 300 }; // the kernel's RESERVED_PIDS
    GArray *found = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pid_t newest = newest_id();
    if (newest < family->last_seen) {
        look_at(family, family->last_seen + 1, (pid_t)pm_system_setting("pid_max", 0), found);
        family->last_seen = FIRST_REUSED_ID - 1;
    }
    look_at(family, family->last_seen + 1, newest, found);
    family->last_seen = newest;
    return found;
}
