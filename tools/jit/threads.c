// The names of Java threads over time. Linux reuses thread ids, so the end of a thread counts too.
#include "jit/internal.h"
#include "jit/names.h"

// How long a thread may run before the JVM reports its start, or after it reports its end.
#define UNREPORTED_LIFE UINT64_C(1000000000)

typedef struct {
    uint64_t time;
    char *name; // null from the thread's end
} naming;

static void clear_naming(void *data) {
    g_free(((naming *)data)->name);
}

GHashTable *pm_threads_new(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

void pm_threads_add(pm_jit *jit, uint32_t tid, uint64_t time, const char *name) {
    GArray *history = g_hash_table_lookup(jit->threads, GUINT_TO_POINTER(tid));
    if (history == NULL) {
        history = g_array_new(FALSE, FALSE, sizeof(naming));
        g_array_set_clear_func(history, clear_naming);
        g_hash_table_insert(jit->threads, GUINT_TO_POINTER(tid), history);
    }
    naming entry = {time, NULL};
    if (history->len > 0) {
        entry.time = MAX(time, g_array_index(history, naming, history->len - 1).time);
    }
    if (name != NULL) {
        pm_name_append_text(g_string_truncate(jit->scratch, 0), name, strlen(name));
        entry.name = g_strdup(jit->scratch->str);
    }
    g_array_append_val(history, entry);
}

// How many entries are not later than `time`.
static guint count_until(const GArray *history, uint64_t time) {
    guint low = 0;
    for (guint high = history->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(history, naming, middle).time <= time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static const char *sole_name(const GArray *history) {
    const char *sole = NULL;
    for (guint i = 0; i < history->len; i++) {
        const char *name = g_array_index(history, naming, i).name;
        if (name != NULL && sole != NULL && strcmp(name, sole) != 0) {
            return NULL;
        }
        sole = name != NULL ? name : sole;
    }
    return sole;
}

const char *pm_jit_thread_name(pm_jit *jit, uint32_t tid, uint64_t time) {
    const GArray *history = g_hash_table_lookup(jit->threads, GUINT_TO_POINTER(tid));
    if (history == NULL) {
        return NULL;
    }
    if (time == PM_TIME_UNKNOWN) {
        return sole_name(history);
    }
    const naming *entries = &g_array_index(history, naming, 0);
    guint count = count_until(history, time);
    if (count == 0) {
        // A thread that ran its course before the kept history may have had this id.
        const pm_section *first = jit->sections->pdata[0];
        bool lost = first->cause == PM_START_RENEWAL && time < first->start;
        return lost && entries[0].time - time > UNREPORTED_LIFE ? NULL : entries[0].name;
    }
    const naming *last = &entries[count - 1];
    if (last->name != NULL) {
        return last->name;
    }
    uint64_t since_end = count > 1 ? time - last->time : PM_NEVER;
    uint64_t until_start = count < history->len ? entries[count].time - time : PM_NEVER;
    if (MIN(since_end, until_start) > UNREPORTED_LIFE) {
        return NULL;
    }
    return since_end < until_start ? last[-1].name : last[1].name;
}

static gboolean forget_history(void *tid, void *data, void *time) {
    (void)tid;
    GArray *history = data;
    guint count = count_until(history, *(const uint64_t *)time);
    if (count > 0) {
        bool ended = g_array_index(history, naming, count - 1).name == NULL;
        g_array_remove_range(history, 0, ended ? count : count - 1);
    }
    return history->len == 0;
}

void pm_threads_forget(pm_jit *jit, uint64_t time) {
    time -= MIN(time, UNREPORTED_LIFE);
    g_hash_table_foreach_remove(jit->threads, forget_history, &time);
}
