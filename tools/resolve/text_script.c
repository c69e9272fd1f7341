// Makes a profile of `perf script` text: counts its samples, names each symbol, and copies the
// tree.
#include "base/error.h"
#include "import/text/samples.h"
#include "perfmap/clock.h"
#include "resolve/java_frames.h"
#include "resolve/text_jits.h"
#include "resolve/text_kinds.h"
#include "resolve/text_stacks.h"

// The tally's events. The halves of a hybrid CPU's event are one.
typedef struct {
    pm_tally *tally;
    GHashTable *by_pointer, *by_name; // to the index, plus one
} event_list;

// A symbol's frames.
typedef struct {
    uint32_t start, count; // in `frames`
    uint32_t leaf;         // replaces the last one when no Java frame follows; 0 for other code
} named_symbol;

typedef struct {
    const pm_text_stacks *stacks;
    pm_profile *profile;
    named_symbol *symbols;
    GArray *frames;
    uint32_t *threads, *nodes; // the profile's, for each of the text's
} naming;

static uint32_t event_of(event_list *events, const char *name) {
    void *known = g_hash_table_lookup(events->by_pointer, name);
    if (known == NULL) {
        char *whole = pm_event_without_core(name);
        whole = whole != NULL ? whole : g_strdup(name);
        known = g_hash_table_lookup(events->by_name, whole);
        if (known == NULL) {
            uint32_t index = pm_tally_add_event(events->tally, whole, pm_event_counts_time(whole));
            known = GUINT_TO_POINTER(index + 1);
        }
        g_hash_table_insert(events->by_name, whole, known);
        g_hash_table_insert(events->by_pointer, (char *)name, known);
    }
    return GPOINTER_TO_UINT(known) - 1;
}

// Returns false, and stops, when periods were asked for that the text lacks.
static bool count_samples(pm_samples *samples, const pm_resolve_options *options, pm_tally *tally,
                          pm_text_stacks *stacks, uint64_t *last_time) {
    g_autoptr(GHashTable) by_pointer = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    event_list events = {tally, by_pointer, by_name};
    double reported = 0;
    for (const pm_script_sample *sample; (sample = pm_samples_next(samples)) != NULL;) {
        *last_time = MAX(*last_time, sample->time);
        pm_text_report_progress(options, pm_samples_progress(samples), &reported);
        pm_tally_verdict verdict =
            pm_tally_sample(tally, event_of(&events, sample->event), sample->time, sample->period);
        if (verdict == PM_TALLY_SKIP) {
            pm_text_stacks_add_thread(stacks, sample);
            continue;
        }
        if (options->weight == PM_WEIGHT_PERIOD && !(sample->fields & PM_FIELD_PERIOD)) {
            return false;
        }
        if (verdict == PM_TALLY_RESTART) {
            pm_text_stacks_clear(stacks);
            pm_text_stacks_init(stacks, pm_samples_frames(samples), options->detail);
        }
        pm_text_stacks_add(stacks, sample, pm_tally_offset(tally, sample->time));
    }
    return true;
}

static void append_mark(naming *names, const char *name) {
    uint32_t frame =
        pm_profile_add_frame(names->profile, &(pm_frame_spec){.name = name, .kind = PM_FRAME_MARK});
    g_array_append_val(names->frames, frame);
}

static bool ends_in_java(const naming *names) {
    uint32_t last = g_array_index(names->frames, uint32_t, names->frames->len - 1);
    uint8_t kind = g_array_index(names->profile->frames, pm_frame, last).kind;
    return kind == PM_FRAME_COMPILED || kind == PM_FRAME_INLINED;
}

// Returns the symbol's leaf frame.
static uint32_t name_symbol(naming *names, const pm_text_symbol *symbol, pm_jit *jit,
                            pm_java_frames *java, pm_name_parser *parser) {
    // A text does not say which clock its times are of.
    pm_code_match match = jit != NULL && *symbol->name == '\0'
                              ? pm_jit_find(jit, symbol->address, PM_TIME_UNKNOWN)
                              : (pm_code_match){0};
    if (match.code != NULL) {
        uint32_t offset = (uint32_t)(symbol->address - match.code->start);
        uint32_t leaf = pm_java_frames_of_code(java, jit, match.code, offset, names->frames);
        return match.code->kind == PM_CODE_METHOD ? leaf : 0;
    }
    if (match.ambiguous) {
        append_mark(names, PM_NAME_AMBIGUOUS);
        return 0;
    }
    pm_text_name_symbol(symbol, parser, names->profile, names->frames);
    return ends_in_java(names) ? g_array_index(names->frames, uint32_t, names->frames->len - 1) : 0;
}

static void name_symbols(naming *names, const pm_text_evidence *evidence,
                         const pm_resolve_options *options) {
    g_autoptr(pm_name_parser) parser = pm_name_parser_new();
    g_autoptr(GHashTable) jits = pm_text_jits_open(evidence, options, parser, names->profile);
    g_autoptr(pm_java_frames) java = pm_java_frames_new(names->profile);
    for (guint i = 0; i < evidence->symbols->len; i++) {
        const pm_text_symbol *symbol = &g_array_index(evidence->symbols, pm_text_symbol, i);
        named_symbol *named = &names->symbols[i];
        named->start = names->frames->len;
        if (i != PM_SYMBOL_AT_DEPTH_LIMIT) {
            pm_jit *jit = g_hash_table_lookup(jits, GUINT_TO_POINTER(symbol->pid));
            named->leaf = name_symbol(names, symbol, jit, java, parser);
        } else if (names->stacks->deepest == PM_TEXT_DEPTH_LIMIT) {
            append_mark(names, PM_NAME_TRUNCATED); // a deeper chain shows that the limit was raised
        }
        named->count = names->frames->len - named->start;
    }
}

static const char *name_of_thread(const pm_text_thread *thread) {
    uint32_t tag = 0;
    uint64_t time = 0;
    if (pm_clock_name_decode(thread->comm, &tag, &time)) {
        return PM_CLOCK_THREAD;
    }
    return *thread->comm != '\0' ? thread->comm : NULL;
}

// A text names only threads. A process has the name of its main thread, if that has samples.
static void name_threads(naming *names) {
    const GArray *threads = names->stacks->threads;
    g_autoptr(GHashTable) main_names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < threads->len; i++) {
        const pm_text_thread *thread = &g_array_index(threads, pm_text_thread, i);
        if (thread->pid_known && thread->pid == thread->tid) {
            g_hash_table_insert(main_names, GUINT_TO_POINTER(thread->pid),
                                (char *)name_of_thread(thread));
        }
    }
    for (guint i = 0; i < threads->len; i++) {
        const pm_text_thread *thread = &g_array_index(threads, pm_text_thread, i);
        if (!thread->counted) {
            continue;
        }
        const char *name = name_of_thread(thread);
        const char *process = thread->pid != thread->tid
                                  ? g_hash_table_lookup(main_names, GUINT_TO_POINTER(thread->pid))
                                  : NULL;
        process = process != NULL ? process : name;
        names->threads[i] = pm_profile_add_thread(names->profile, thread->pid, thread->tid,
                                                  process != NULL ? process : PM_NAME_UNKNOWN,
                                                  name != NULL ? name : "thread");
        if (!thread->pid_known && (names->profile->detail & PM_DETAIL_PIDS)) {
            pm_profile_note(names->profile, "the text has no pids, so --pids shows thread ids: add "
                                            "`-F +pid` to perf script");
        }
    }
}

static uint32_t add_frames(const naming *names, uint32_t parent, uint32_t symbol) {
    named_symbol named = names->symbols[symbol];
    return pm_profile_add_path(names->profile, parent,
                               &g_array_index(names->frames, uint32_t, named.start), named.count);
}

static void copy_tree(naming *names) {
    const pm_tree *tree = &names->stacks->tree;
    for (uint32_t i = 1; i < tree->nodes->len; i++) {
        pm_node node = pm_tree_node(tree, i);
        names->nodes[i] = node.parent == PM_ROOT
                              ? pm_profile_add_root(names->profile, names->threads[node.frame])
                              : add_frames(names, names->nodes[node.parent], node.frame);
    }
}

// The profile's node for a whole stack, with the line of its innermost Java frame.
static uint32_t node_with_leaf_line(const naming *names, uint32_t end, GArray *inner) {
    const pm_tree *tree = &names->stacks->tree;
    uint32_t at = end;
    pm_node node = pm_tree_node(tree, at);
    for (g_array_set_size(inner, 0); node.parent != PM_ROOT && names->symbols[node.frame].leaf == 0;
         node = pm_tree_node(tree, at = node.parent)) {
        g_array_append_val(inner, node.frame);
    }
    if (node.parent == PM_ROOT) {
        return names->nodes[end];
    }
    uint32_t caller = g_array_index(names->profile->nodes, pm_node, names->nodes[at]).parent;
    uint32_t result = pm_profile_add_node(names->profile, caller, names->symbols[node.frame].leaf);
    for (guint i = inner->len; i > 0; i--) {
        result = add_frames(names, result, g_array_index(inner, uint32_t, i - 1));
    }
    return result;
}

static void copy_counts(const naming *names) {
    const pm_counts *counts = &names->stacks->counts;
    g_autoptr(GArray) inner = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < counts->counts->len; i++) {
        pm_count count = g_array_index(counts->counts, pm_count, i);
        uint32_t node = names->profile->detail & PM_DETAIL_LEAF_LINES
                            ? node_with_leaf_line(names, count.node, inner)
                            : names->nodes[count.node];
        pm_profile_add_samples(names->profile, node, names->threads[count.thread],
                               count.slice * counts->slice_width, count.samples, count.weight);
    }
}

static void fill_profile(const pm_text_stacks *stacks, const pm_text_evidence *evidence,
                         const pm_resolve_options *options, pm_profile *profile) {
    g_autofree named_symbol *symbols = g_new0(named_symbol, stacks->symbols->len);
    g_autofree uint32_t *threads = g_new0(uint32_t, stacks->threads->len);
    g_autofree uint32_t *nodes = g_new(uint32_t, stacks->tree.nodes->len);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    naming names = {stacks, profile, symbols, frames, threads, nodes};
    name_symbols(&names, evidence, options);
    name_threads(&names);
    copy_tree(&names);
    copy_counts(&names);
}

bool pm_text_add_script(pm_lines *lines, pm_text_kind kind, const pm_resolve_options *options,
                        pm_tally *tally, pm_profile *profile, GError **error) {
    g_autoptr(pm_script) script = pm_script_new(lines, kind);
    g_autoptr(pm_samples) samples = pm_samples_new(script, lines);
    pm_text_stacks stacks;
    pm_text_stacks_init(&stacks, pm_samples_frames(samples), options->detail);
    uint64_t last_time = 0;
    bool counted =
        count_samples(samples, options, tally, &stacks, &last_time) ||
        pm_fail(error, "%s has no periods for --weight period: add `-F +period` to perf script",
                lines->name);
    pm_samples_stop(samples);
    counted = counted && pm_lines_check(lines, error);
    if (counted) {
        const pm_script_facts *facts = pm_script_get_facts(script);
        pm_text_evidence evidence = {stacks.symbols, facts->host, last_time};
        fill_profile(&stacks, &evidence, options, profile);
        profile->quality.lost = facts->lost;
    }
    pm_text_stacks_clear(&stacks);
    return counted;
}
