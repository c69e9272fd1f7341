// Gives the samples of `perf script` text as records.
//
// What a symbol is called can depend on what the text says much later: whether a map is the
// process's own, or whether chains are cut at the usual depth. So it is read in large parts. Of
// each sample only what it adds to its thread's last stack is kept, and then the part is given out.
#include "import/text/sources.h"

#include "base/error.h"
#include "import/text/samples.h"
#include "import/text/symbol_jits.h"
#include "import/text/symbols.h"
#include "perfmap/clock.h"
#include "record/event_names.h"

enum { PART_SIZE = 32 << 20 };

typedef struct {
    const char *comm;
    uint32_t pid, tid;
    uint32_t map_pid;
    GArray *symbols; // of the last stack that was read
    GArray *names;   // the frames of the last stack that was given out
    GArray *ends;    // where each of that one's symbols ends in `names`
} text_thread;

typedef struct {
    uint64_t time, period;
    uint32_t thread, event;
    uint32_t shared, added; // symbols
} kept_sample;

// A symbol's frames in the recording.
typedef struct {
    uint32_t first, count;
} frame_range;

typedef struct {
    pm_record_source source;
    const pm_text_options *options;
    pm_lines *lines;
    pm_script *script;
    pm_samples *samples;
    bool ended;
    uint64_t last_time;
    double reported;

    pm_text_symbols symbols;
    GArray *frames; // frame_range, by symbol
    pm_name_parser *parser;
    GHashTable *jits;
    pm_table events; // the address of a name to its index, plus one
    pm_interner thread_keys;
    GArray *threads; // text_thread
    GArray *leaders; // the threads that name their process, and are still to be announced
    pm_table by_id;  // a PID and thread id to the thread last announced with them, plus one
    GArray *part;    // kept_sample
    GArray *added;   // their symbols, one sample after the other
    guint given, added_given;
} script_source;

// The halves of a hybrid CPU's event are one.
static uint32_t add_event(pm_recording *recording, const char *name) {
    g_autofree char *whole = pm_event_without_core(name);
    name = whole != NULL ? whole : name;
    for (guint i = 0; i < recording->events->len; i++) {
        if (strcmp(((const pm_event *)recording->events->pdata[i])->name, name) == 0) {
            return i;
        }
    }
    pm_event event = {.name = (char *)name,
                      .unit =
                          pm_event_counts_time(name) ? PM_PERIOD_NANOSECONDS : PM_PERIOD_EVENTS};
    return pm_recording_add_event(recording, &event);
}

static uint32_t event_of(script_source *self, const char *name) {
    uint32_t *known = pm_table_at(&self->events, (uintptr_t)name);
    if (*known == 0) {
        *known = add_event(self->source.recording, name) + 1;
    }
    return *known - 1;
}

static void warn_once(pm_recording *recording, const char *warning) {
    if (!g_ptr_array_find_with_equal_func(recording->warnings, warning, g_str_equal, NULL)) {
        g_ptr_array_add(recording->warnings, g_strdup(warning));
    }
}

static uint32_t thread_of(script_source *self, const pm_script_sample *sample) {
    uint64_t key[] = {(uintptr_t)sample->comm, pm_table_pair(sample->pid, sample->tid)};
    uint32_t index = pm_interner_add(&self->thread_keys, (const char *)key, sizeof key);
    if (index < self->threads->len) {
        return index;
    }
    text_thread thread = {.comm = sample->comm,
                          .pid = sample->pid,
                          .tid = sample->tid,
                          .symbols = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                          .names = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                          .ends = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_array_append_val(self->threads, thread);
    if (!(sample->fields & PM_FIELD_PID)) {
        if (self->options->pids) {
            warn_once(self->source.recording, "the text has no pids, so --pids shows thread ids: "
                                              "add `-F +pid` to perf script");
        }
    } else if (sample->pid == sample->tid) {
        g_array_prepend_val(self->leaders, index);
    }
    return index;
}

static void keep_sample(script_source *self, const pm_script_sample *sample, uint32_t event) {
    kept_sample kept = {sample->time, sample->period, thread_of(self, sample), event, 0, 0};
    text_thread *thread = &g_array_index(self->threads, text_thread, kept.thread);
    uint32_t depth = 0;
    const uint32_t *stack = pm_text_symbols_of(&self->symbols, sample, &thread->map_pid, &depth);
    const uint32_t *last = (const uint32_t *)thread->symbols->data;
    for (uint32_t most = MIN(depth, thread->symbols->len);
         kept.shared < most && stack[kept.shared] == last[kept.shared];) {
        kept.shared++;
    }
    kept.added = depth - kept.shared;
    thread->symbols->len = kept.shared;
    g_array_append_vals(thread->symbols, stack + kept.shared, kept.added);
    g_array_append_vals(self->added, stack + kept.shared, kept.added);
    g_array_append_val(self->part, kept);
}

static bool lacks_wanted_period(const script_source *self, const pm_script_sample *sample,
                                uint32_t event) {
    const pm_text_options *options = self->options;
    if (!options->by_period || (sample->fields & PM_FIELD_PERIOD)) {
        return false;
    }
    return options->event != NULL ? pm_event_matches(sample->event, options->event) : event == 0;
}

static bool end_text(script_source *self, GError **error) {
    self->ended = true;
    pm_samples_stop(self->samples);
    self->source.recording->lost = pm_script_get_facts(self->script)->lost;
    return pm_text_finish(self->lines, self->source.recording, error);
}

static bool read_part(script_source *self, GError **error) {
    g_array_set_size(self->part, 0);
    g_array_set_size(self->added, 0);
    self->given = self->added_given = 0;
    while (self->part->len * sizeof(kept_sample) + self->added->len * sizeof(uint32_t) <
           PART_SIZE) {
        const pm_script_sample *sample = pm_samples_next(self->samples);
        if (sample == NULL) {
            return end_text(self, error);
        }
        uint32_t event = event_of(self, sample->event);
        if (lacks_wanted_period(self, sample, event)) {
            return pm_fail(error,
                           "%s has no periods for --weight period: add `-F +period` to perf script",
                           self->lines->name);
        }
        self->last_time = MAX(self->last_time, sample->time);
        keep_sample(self, sample, event);
        pm_text_report_progress(self->options, pm_samples_progress(self->samples), &self->reported);
    }
    return true;
}

static void name_new_symbols(script_source *self) {
    pm_recording *recording = self->source.recording;
    const GArray *symbols = self->symbols.all;
    pm_text_evidence evidence = {symbols, pm_samples_host(self->samples), self->last_time};
    pm_text_jits_add(self->jits, &evidence, self->options, self->parser, recording);
    for (guint i = self->frames->len; i < symbols->len; i++) {
        const pm_text_symbol *symbol = &g_array_index(symbols, pm_text_symbol, i);
        frame_range range = {.first = recording->frames->len};
        if (i != PM_SYMBOL_AT_DEPTH_LIMIT) {
            pm_jit *jit = g_hash_table_lookup(self->jits, GUINT_TO_POINTER(symbol->pid));
            pm_text_name_symbol(symbol, jit, self->parser, self->options->signatures, recording);
        } else if (self->symbols.deepest <= PM_TEXT_DEPTH_LIMIT) {
            // A deeper chain would show that the limit was raised.
            pm_frame_spec mark = {.name = PM_NAME_TRUNCATED, .kind = PM_FRAME_MARK};
            pm_recording_add_frame(recording, &mark);
        }
        range.count = recording->frames->len - range.first;
        g_array_append_val(self->frames, range);
    }
}

static const char *name_of_thread(const text_thread *thread) {
    uint32_t tag = 0;
    uint64_t time = 0;
    if (pm_clock_name_decode(thread->comm, &tag, &time)) {
        return PM_CLOCK_THREAD;
    }
    return *thread->comm != '\0' ? thread->comm : PM_NAME_UNKNOWN;
}

// Makes the record that names a thread, unless the last one for its ids did so.
static bool announce(script_source *self, uint32_t index, pm_record *record) {
    const text_thread *thread = &g_array_index(self->threads, text_thread, index);
    uint32_t *announced = pm_table_at(&self->by_id, pm_table_pair(thread->pid, thread->tid));
    if (*announced == index + 1) {
        return false;
    }
    *announced = index + 1;
    *record = (pm_record){.kind = PM_RECORD_COMM,
                          .pid = thread->pid,
                          .tid = thread->tid,
                          .comm.name = name_of_thread(thread)};
    return true;
}

static void change_stack(script_source *self, text_thread *thread, const kept_sample *sample) {
    const uint32_t *added = &g_array_index(self->added, uint32_t, self->added_given);
    self->added_given += sample->added;
    g_array_set_size(thread->ends, sample->shared + sample->added);
    uint32_t *ends = (uint32_t *)thread->ends->data;
    uint32_t start = sample->shared > 0 ? ends[sample->shared - 1] : 0;
    const frame_range *ranges = (const frame_range *)self->frames->data;
    uint32_t end = start;
    for (uint32_t i = 0; i < sample->added; i++) {
        end += ranges[added[i]].count;
        ends[sample->shared + i] = end;
    }
    g_array_set_size(thread->names, end);
    uint32_t *names = (uint32_t *)thread->names->data;
    for (uint32_t i = 0; i < sample->added; i++) {
        for (uint32_t j = 0; j < ranges[added[i]].count; j++) {
            names[start++] = ranges[added[i]].first + j;
        }
    }
}

static void give_sample(script_source *self, const kept_sample *sample, pm_record *record) {
    text_thread *thread = &g_array_index(self->threads, text_thread, sample->thread);
    change_stack(self, thread, sample);
    *record = (pm_record){.kind = PM_RECORD_SAMPLE,
                          .pid = thread->pid,
                          .tid = thread->tid,
                          .time = sample->time,
                          .sample = {.event = sample->event,
                                     .period = sample->period,
                                     .form = PM_STACK_NAMES,
                                     .names = (const uint32_t *)thread->names->data,
                                     .name_count = thread->names->len}};
}

static pm_read_status next(pm_record_source *source, G_GNUC_UNUSED uint64_t horizon,
                           pm_record *record, GError **error) {
    script_source *self = (script_source *)source;
    while (self->given == self->part->len) {
        if (self->ended) {
            return PM_READ_END;
        }
        if (!read_part(self, error)) {
            return PM_READ_ERROR;
        }
        name_new_symbols(self);
    }
    while (self->leaders->len > 0) {
        uint32_t leader = g_array_index(self->leaders, uint32_t, --self->leaders->len);
        const text_thread *thread = &g_array_index(self->threads, text_thread, leader);
        bool is_named = pm_table_get(&self->by_id, pm_table_pair(thread->pid, thread->tid)) != 0;
        if (!is_named && announce(self, leader, record)) {
            return PM_READ_RECORD;
        }
    }
    const kept_sample *sample = &g_array_index(self->part, kept_sample, self->given);
    if (!announce(self, sample->thread, record)) {
        give_sample(self, sample, record);
        self->given++;
    }
    return PM_READ_RECORD;
}

static void clear_thread(void *data) {
    text_thread *thread = data;
    g_array_unref(thread->symbols);
    g_array_unref(thread->names);
    g_array_unref(thread->ends);
}

static void free_source(pm_record_source *source) {
    script_source *self = (script_source *)source;
    pm_text_symbols_clear(&self->symbols);
    pm_samples_free(self->samples);
    pm_script_free(self->script);
    pm_lines_free(self->lines);
    pm_name_parser_free(self->parser);
    g_hash_table_unref(self->jits);
    pm_table_clear(&self->events);
    pm_table_clear(&self->by_id);
    pm_interner_clear(&self->thread_keys);
    GArray *arrays[] = {self->frames, self->threads, self->leaders, self->part, self->added};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) {
        g_array_unref(arrays[i]);
    }
    pm_recording_free(source->recording);
    g_free(self);
}

pm_record_source *pm_script_source_new(pm_lines *lines, pm_text_kind kind,
                                       const pm_text_options *options) {
    script_source *self = g_new(script_source, 1);
    *self = (script_source){
        .source = {pm_recording_new(), next, free_source},
        .options = options,
        .lines = lines,
        .script = pm_script_new(lines, kind),
        .frames = g_array_new(FALSE, FALSE, sizeof(frame_range)),
        .parser = pm_name_parser_new(),
        .jits = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pm_jit_free),
        .threads = g_array_new(FALSE, FALSE, sizeof(text_thread)),
        .leaders = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .part = g_array_new(FALSE, FALSE, sizeof(kept_sample)),
        .added = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    g_array_set_clear_func(self->threads, clear_thread);
    pm_interner_init(&self->thread_keys);
    self->samples = pm_samples_new(self->script, lines);
    pm_text_symbols_init(&self->symbols, pm_samples_frames(self->samples));
    return &self->source;
}
