#include "import/text/symbol_jits.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

// Of the names that perf printed for a process, how many a file confirms and how many it denies.
typedef struct {
    pm_jit *jit;
    bool expected; // perf itself looked for the process's map
    char *problem;
    unsigned confirmed, denied;
} candidate;

static void candidate_free(void *data) {
    candidate *it = data;
    pm_jit_free(it->jit);
    g_free(it->problem);
    g_free(it);
}

static void add_candidate(GHashTable *candidates, const pm_text_options *options,
                          const pm_text_symbol *symbol) {
    candidate *it = g_hash_table_lookup(candidates, GUINT_TO_POINTER(symbol->pid));
    if (it == NULL) {
        g_autoptr(GError) error = NULL;
        it = g_new0(candidate, 1);
        it->jit = options->open_jit(options->context, symbol->pid, &error);
        it->problem = error != NULL ? g_strdup(error->message) : NULL;
        g_hash_table_insert(candidates, GUINT_TO_POINTER(symbol->pid), it);
    }
    it->expected |= symbol->place == PM_TEXT_GENERATED;
}

// Stubs are no witnesses: each writer of maps has its own names for them.
static void hear_witness(candidate *it, const pm_text_symbol *symbol, pm_name_parser *parser) {
    const pm_code *code = pm_jit_find(it->jit, symbol->address, PM_TIME_UNKNOWN).code;
    pm_name name = pm_name_parse(parser, symbol->name, strlen(symbol->name));
    if (code == NULL || name.kind == PM_CODE_STUB || name.kind == PM_CODE_INTERPRETER) {
        return;
    }
    // Some maps name a range after the method that is inlined there.
    size_t count = 0;
    const pm_java_frame *frames =
        code->kind == PM_CODE_METHOD
            ? pm_jit_frames(it->jit, code, (uint32_t)(symbol->address - code->start), &count)
            : NULL;
    bool same = count == 0 && g_strcmp0(code->name, name.frames->name) == 0;
    for (size_t i = 0; i < count; i++) {
        same |= strcmp(pm_method_name(it->jit, frames[i].method, false), name.frames->name) == 0;
    }
    it->confirmed += same;
    it->denied += !same;
}

static int64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static bool started_after(const pm_jit_identity *identity, uint64_t time) {
    if (identity->source != PM_JIT_JOURNAL || time == 0) {
        return false;
    }
    // perf's clock stands still while the machine sleeps, and may drift by 0.05%.
    int64_t slept = now(CLOCK_BOOTTIME) - now(CLOCK_MONOTONIC);
    uint64_t latest = time + time / 2000 + (uint64_t)(slept + SECOND / 10);
    return identity->start_ticks > latest / (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
}

// Why the file cannot be the recorded process's, or null.
static const char *objection(const candidate *it, const pm_text_evidence *evidence,
                             const pm_text_options *options) {
    if (it->denied > 0 || it->confirmed > 0) {
        return it->denied >= it->confirmed ? "it contradicts the names in the text" : NULL;
    }
    if (started_after(pm_jit_get_identity(it->jit), evidence->last_time)) {
        return "its process started after the last sample";
    }
    if (!options->files_chosen && evidence->host != NULL &&
        strcmp(evidence->host, g_get_host_name()) != 0) {
        return "the text is from another host. Name that host's files with --jit-dir";
    }
    return NULL;
}

static pm_jit *judge(candidate *it, uint32_t pid, const pm_text_evidence *evidence,
                     const pm_text_options *options, pm_recording *recording) {
    const char *reason = it->jit != NULL ? objection(it, evidence, options) : NULL;
    if (reason != NULL) {
        g_ptr_array_add(
            recording->warnings,
            g_strdup_printf("the map or journal of process %u is not used: %s", pid, reason));
        return NULL;
    }
    if (it->jit == NULL && it->expected) {
        g_ptr_array_add(recording->warnings, g_steal_pointer(&it->problem));
    }
    return g_steal_pointer(&it->jit);
}

void pm_text_jits_add(GHashTable *jits, const pm_text_evidence *evidence,
                      const pm_text_options *options, pm_name_parser *parser,
                      pm_recording *recording) {
    g_autoptr(GHashTable) candidates = g_hash_table_new_full(NULL, NULL, NULL, candidate_free);
    const GArray *symbols = evidence->symbols;
    for (guint i = 0; i < symbols->len; i++) {
        const pm_text_symbol *symbol = &g_array_index(symbols, pm_text_symbol, i);
        if (symbol->pid != 0 && *symbol->name == '\0' &&
            !g_hash_table_contains(jits, GUINT_TO_POINTER(symbol->pid))) {
            add_candidate(candidates, options, symbol);
        }
    }
    for (guint i = 0; i < symbols->len; i++) {
        const pm_text_symbol *symbol = &g_array_index(symbols, pm_text_symbol, i);
        candidate *it = g_hash_table_lookup(candidates, GUINT_TO_POINTER(symbol->pid));
        if (it != NULL && it->jit != NULL && *symbol->name != '\0') {
            hear_witness(it, symbol, parser);
        }
    }
    GHashTableIter each;
    void *pid = NULL;
    void *it = NULL;
    for (g_hash_table_iter_init(&each, candidates); g_hash_table_iter_next(&each, &pid, &it);) {
        g_hash_table_insert(jits, pid,
                            judge(it, GPOINTER_TO_UINT(pid), evidence, options, recording));
    }
}
