#include "host/discovery.h"

#include "host/family.h"
#include "host/maps.h"
#include "host/process.h"
#include "host/system.h"

// Most processes that become a JVM do so at once, so the pause between looks grows with their age.
#define LONGEST_PAUSE (10 * PM_SECOND)
#define JVM_PAUSE (500 * PM_MILLISECOND)

typedef struct {
    pm_process *process;
    uint64_t found, next_look;
    GHashTable *mappings; // of a JVM, as reported; null for another process
} watched_process;

struct pm_discovery {
    const pm_scope *scope;
    pm_snapshot_visitor visit;
    void *context;
    pm_family *family;   // for PM_SCOPE_PROCESSES, once the scope has been listed
    GHashTable *watched; // watched_process by PID
};

static void free_watched(void *data) {
    watched_process *watched = data;
    pm_process_free(watched->process);
    g_clear_pointer(&watched->mappings, g_hash_table_unref);
    g_free(watched);
}

pm_discovery *pm_discovery_new(const pm_scope *scope, pm_snapshot_visitor visit, void *context) {
    pm_discovery *discovery = g_new(pm_discovery, 1);
    *discovery = (pm_discovery){.scope = scope,
                                .visit = visit,
                                .context = context,
                                .watched = g_hash_table_new_full(NULL, NULL, NULL, free_watched)};
    return discovery;
}

void pm_discovery_free(pm_discovery *discovery) {
    if (discovery != NULL) {
        pm_family_free(discovery->family);
        g_hash_table_unref(discovery->watched);
        g_free(discovery);
    }
}

// Returns whether the mapping is one of code that was not there at the last look.
static bool remember(GHashTable *present, GHashTable *earlier, const pm_mapping *mapping) {
    if (!mapping->executable) {
        return false;
    }
    char *key = g_strdup_printf("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT,
                                mapping->start, mapping->size, mapping->inode);
    bool is_new = earlier != NULL && !g_hash_table_contains(earlier, key);
    g_hash_table_add(present, key);
    return is_new;
}

static void look_at(const pm_discovery *discovery, watched_process *watched, uint64_t now) {
    pid_t pid = watched->process->pid;
    g_autoptr(GArray) mappings = pm_maps_read(watched->process->directory);
    if (!pm_maps_have_libjvm(mappings)) {
        watched->next_look = now + MIN((now - watched->found) / 4, LONGEST_PAUSE);
        return;
    }
    watched->next_look = now + JVM_PAUSE;
    g_autoptr(GHashTable) earlier = watched->mappings;
    watched->mappings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (earlier == NULL) {
        pm_snapshot_take(pid, 0, discovery->visit, discovery->context);
    }
    for (guint i = 0; i < mappings->len; i++) {
        pm_record record = {.kind = PM_RECORD_MAPPING,
                            .pid = (uint32_t)pid,
                            .tid = (uint32_t)pid,
                            .mapping = g_array_index(mappings, pm_mapping, i)};
        if (remember(watched->mappings, earlier, &record.mapping)) {
            discovery->visit(&record, discovery->context);
        }
    }
}

// Null when the process has ended, or the user may not inspect it.
static watched_process *watch(pm_discovery *discovery, pid_t pid, uint64_t now) {
    watched_process *watched = g_hash_table_lookup(discovery->watched, GINT_TO_POINTER(pid));
    if (watched != NULL && pm_process_is_running(watched->process)) {
        return watched;
    }
    pm_record record = {.kind = PM_RECORD_FORK,
                        .pid = (uint32_t)pid,
                        .tid = (uint32_t)pid,
                        .fork = {.synthesised = true}};
    discovery->visit(&record, discovery->context);
    pm_process *process = pm_process_open(pid, NULL);
    if (process == NULL) {
        return NULL;
    }
    watched = g_new(watched_process, 1);
    *watched = (watched_process){.process = process, .found = now};
    g_hash_table_insert(discovery->watched, GINT_TO_POINTER(pid), watched);
    if (discovery->family != NULL) {
        pm_family_add(discovery->family, pid);
    }
    return watched;
}

void pm_discovery_add(pm_discovery *discovery, pid_t pid) {
    uint64_t now = pm_system_now();
    watched_process *watched = watch(discovery, pid, now);
    if (watched != NULL) {
        look_at(discovery, watched, now);
    }
}

static GArray *list_candidates(pm_discovery *discovery) {
    if (discovery->family != NULL) {
        return pm_family_poll(discovery->family);
    }
    if (discovery->scope->kind == PM_SCOPE_PROCESSES) {
        discovery->family = pm_family_new();
    }
    return pm_scope_list(discovery->scope);
}

void pm_discovery_poll(pm_discovery *discovery) {
    uint64_t now = pm_system_now();
    g_autoptr(GArray) pids = list_candidates(discovery);
    for (guint i = 0; i < pids->len; i++) {
        watch(discovery, g_array_index(pids, pid_t, i), now);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, discovery->watched);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        watched_process *watched = value;
        if (now < watched->next_look) {
            continue;
        }
        if (pm_process_is_running(watched->process)) {
            look_at(discovery, watched, now);
        } else {
            g_hash_table_iter_remove(&each);
        }
    }
}
