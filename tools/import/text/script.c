#include "import/text/script.h"

#include "base/interner.h"

enum { MAX_DEPTH = 100000, THREAD_SLOTS = 16 };

// The frames of the batch that a thread had last. They end where the array does.
typedef struct {
    uint32_t frames[PM_INTERNER_BATCH];
    size_t count;
} last_batch;

struct pm_script {
    pm_lines *lines;
    pm_text_kind kind;
    pm_interner frame_lines, words;
    pm_script_facts facts;

    // Frame lines that were looked up together.
    pm_line batch[PM_INTERNER_BATCH];
    const uint32_t *batch_frames;
    size_t batch_size, batch_taken;
    last_batch last_batches[THREAD_SLOTS]; // by thread id

    GString *copy;  // of the line at hand, terminated
    pm_line ahead;  // a line that ended a sample, and is still to be dealt with; or null
    bool open;      // `sample` is being read
    bool flat;      // it is on one line, so only a line that starts with a tab can be a frame of it
    bool has_chain; // its frames are on lines of their own
    bool after_frame, after_blank, after_sample;
    bool double_spaced; // blank lines stand inside samples, so they end none
    pm_script_sample sample, previous;
    uint32_t frames[MAX_DEPTH];
};

pm_script *pm_script_new(pm_lines *lines, pm_text_kind kind) {
    pm_script *script = g_new0(pm_script, 1);
    script->lines = lines;
    script->kind = kind;
    script->copy = g_string_new(NULL);
    pm_interner_init(&script->frame_lines);
    pm_interner_init(&script->words);
    return script;
}

void pm_script_free(pm_script *script) {
    if (script != NULL) {
        pm_interner_clear(&script->frame_lines);
        pm_interner_clear(&script->words);
        g_string_free(script->copy, TRUE);
        g_free(script->facts.host);
        g_free(script);
    }
}

uint32_t pm_script_frame_count(const pm_script *script) {
    return script->frame_lines.pieces->len;
}

pm_script_frame pm_script_frame_at(const pm_script *script, uint32_t frame) {
    pm_script_frame parsed;
    pm_script_frame_parse(pm_interner_text(&script->frame_lines, frame), script->kind.modules,
                          &parsed);
    return parsed;
}

const pm_script_facts *pm_script_get_facts(const pm_script *script) {
    return &script->facts;
}

// The line's number as a frame, or PM_INTERNER_ABSENT if it is none.
static inline uint32_t as_frame(pm_script *script, pm_line line) {
    uint32_t frame = pm_interner_find(&script->frame_lines, line.text, line.size);
    pm_script_frame parsed;
    if (frame != PM_INTERNER_ABSENT ||
        !pm_script_frame_parse(line.text, script->kind.modules, &parsed)) {
        return frame;
    }
    script->lines->cut |= script->lines->unterminated && script->kind.modules && !parsed.has_module;
    return pm_interner_add(&script->frame_lines, line.text, line.size);
}

static const char *keep(pm_script *script, pm_slice word) {
    return pm_interner_text(
        &script->words, pm_interner_add(&script->words, word.size > 0 ? word.at : "", word.size));
}

static void begin_sample(pm_script *script, const pm_script_heading *heading) {
    script->sample = (pm_script_sample){
        .fields = heading->fields,
        .comm = keep(script, heading->comm),
        .event = keep(script, heading->event),
        .pid = heading->pid,
        .tid = heading->tid,
        .time = heading->time,
        .period = heading->period,
        .frames = script->frames,
    };
    if (heading->frame != NULL) {
        script->frames[0] = as_frame(script, (pm_line){heading->frame, strlen(heading->frame)});
        script->sample.depth = script->frames[0] != PM_INTERNER_ABSENT;
    }
    // The last line is whole if it has all that the heading before it had.
    script->lines->cut |=
        script->lines->unterminated && ((script->previous.fields & ~heading->fields) != 0 ||
                                        (script->previous.depth > 0 && script->sample.depth == 0));
    script->open = true;
    script->flat = heading->padded || heading->frame != NULL;
    script->has_chain = false;
    script->after_blank = false;
}

// A frame with no heading. Only `-F ip` and the like print such samples.
static bool begin_bare_sample(pm_script *script) {
    if (!script->kind.certain_headings) {
        pm_script_heading heading = pm_script_heading_parse("");
        begin_sample(script, &heading);
    } else if (script->after_sample) {
        pm_lines_fail(script->lines, "this frame belongs to no sample: remove the line before it, "
                                     "or restore the sample's first line");
    } else {
        pm_lines_skip(script->lines); // the text starts within a sample
    }
    return script->open;
}

static inline void add_frame(pm_script *script, uint32_t frame) {
    if (G_UNLIKELY(!script->open) && !begin_bare_sample(script)) {
        return;
    }
    size_t depth = script->has_chain ? script->sample.depth : 0;
    if (depth == MAX_DEPTH) {
        pm_lines_fail(script->lines, "the stack is deeper than the limit of %d", MAX_DEPTH);
        return;
    }
    script->double_spaced |= script->after_blank;
    script->frames[depth] = frame;
    script->sample.depth = depth + 1;
    script->has_chain = true;
    script->after_frame = true;
}

static void read_comment(pm_script *script, const char *line) {
    static const char host[] = "# hostname : ";
    if (script->facts.host == NULL && g_str_has_prefix(line, host)) {
        script->facts.host = g_strdup(line + strlen(host));
    }
}

// The records other than samples, which the --show-*-events options print.
static bool read_side_record(pm_script *script, const char *line) {
    static const char lost[] = "PERF_RECORD_LOST lost ";
    const char *record = strstr(line, "PERF_RECORD_");
    if (record != NULL && g_str_has_prefix(record, lost)) {
        script->facts.lost += g_ascii_strtoull(record + strlen(lost), NULL, 10);
    }
    return record != NULL;
}

// With `-F +srcline`, each frame is followed by its source line.
static bool is_source_line(const pm_script *script, pm_line line) {
    return script->after_frame && g_str_has_prefix(line.text, "  ") && line.text[2] != ' ';
}

// Whether the line, which has lost the tab of a frame, may be one.
static bool may_be_frame(const pm_script *script, pm_line line) {
    if (script->open) {
        return !script->flat;
    }
    pm_script_frame frame;
    return script->kind.certain_headings && pm_script_frame_parse(line.text, false, &frame) &&
           frame.has_module;
}

// Deals with any line but an ordinary frame. Returns false if the open sample ends before it.
static bool read_other_line(pm_script *script, pm_line line) {
    if (line.size == 0) {
        script->after_blank = true;
        return !script->open || script->double_spaced ||
               (script->kind.certain_headings && script->sample.depth == 0);
    }
    if (pm_line_is_comment(line)) {
        read_comment(script, line.text);
        return true;
    }
    pm_script_heading heading = pm_script_heading_parse(line.text);
    if (!pm_script_heading_is_certain(&heading)) {
        uint32_t frame = may_be_frame(script, line) ? as_frame(script, line) : PM_INTERNER_ABSENT;
        if (frame != PM_INTERNER_ABSENT) {
            add_frame(script, frame);
            return true;
        }
        if (is_source_line(script, line) && !heading.padded) {
            script->after_frame = false;
            return true;
        }
        if (script->kind.certain_headings) {
            // perf's messages can land in the middle of a sample.
            if (script->lines->unterminated) {
                script->lines->cut = true;
                script->open = script->open && script->flat;
            } else if (!read_side_record(script, line.text)) {
                pm_lines_skip(script->lines);
            }
            return true;
        }
    }
    if (script->open) {
        return false;
    }
    if (!read_side_record(script, line.text)) {
        begin_sample(script, &heading);
        script->after_frame = script->sample.depth > 0;
        script->open = !script->lines->cut;
    }
    return true;
}

// A stack mostly ends as its thread's last one did, and comparing lines is cheaper than hashing
// them.
static void find_batch(pm_script *script, size_t size) {
    last_batch *last = &script->last_batches[script->sample.tid % THREAD_SLOTS];
    uint32_t *end = last->frames + PM_INTERNER_BATCH;
    size_t shared = 0;
    while (shared < MIN(size, last->count) &&
           pm_interner_is(&script->frame_lines, *(end - shared - 1),
                          script->batch[size - shared - 1])) {
        shared++;
    }
    pm_interner_find_all(&script->frame_lines, script->batch, size - shared, end - size);
    last->count = size;
    script->batch_frames = end - size;
}

static void read_batch(pm_script *script) {
    size_t size = 0;
    while (size < PM_INTERNER_BATCH && pm_lines_continue_with(script->lines, '\t') &&
           pm_lines_next_at_hand(script->lines, &script->batch[size])) {
        size++;
    }
    if (size > 0) {
        find_batch(script, size);
    }
    script->lines->number -= size; // messages name the line that is being dealt with
    script->batch_size = size;
    script->batch_taken = 0;
}

// Sets `frame` to the line's number as one, or to PM_INTERNER_ABSENT while that is not known.
static inline bool next_line(pm_script *script, pm_line *line, uint32_t *frame) {
    if (script->batch_taken == script->batch_size) {
        read_batch(script);
    }
    if (script->batch_size == 0) {
        *frame = PM_INTERNER_ABSENT;
        return pm_lines_next(script->lines, line);
    }
    script->lines->number++;
    *line = script->batch[script->batch_taken];
    *frame = script->batch_frames[script->batch_taken++];
    return true;
}

// In text that was indented as a whole, `C2 CompilerThre` starts like an address.
static bool is_indented_heading(pm_line line) {
    return pm_script_heading_parse(line.text).fields & PM_FIELD_TIME;
}

// Deals with a line that is not yet known as a frame. Returns false if the open sample ends before
// it.
static bool read_line(pm_script *script, pm_line line) {
    g_string_append_len(g_string_truncate(script->copy, 0), line.text, (gssize)line.size);
    line.text = script->copy->str;
    uint32_t frame = line.size > 0 && script->open && !script->flat
                         ? pm_interner_find(&script->frame_lines, line.text, line.size)
                         : PM_INTERNER_ABSENT;
    if (frame == PM_INTERNER_ABSENT && line.text[0] == '\t' && !is_indented_heading(line)) {
        frame = as_frame(script, line);
    }
    if (frame == PM_INTERNER_ABSENT) {
        return read_other_line(script, line);
    }
    add_frame(script, frame);
    return true;
}

static bool end_sample(pm_script *script, pm_script_sample *sample) {
    script->open = false;
    script->after_frame = false;
    script->after_sample = true;
    script->previous = script->sample;
    *sample = script->sample;
    return true;
}

bool pm_script_next(pm_script *script, pm_script_sample *sample) {
    if (script->ahead.text != NULL) {
        read_other_line(script, script->ahead);
        script->ahead.text = NULL;
    }
    pm_line line;
    uint32_t frame = 0;
    while (next_line(script, &line, &frame)) {
        if (frame != PM_INTERNER_ABSENT) {
            add_frame(script, frame);
        } else if (!read_line(script, line)) {
            script->ahead = (pm_line){script->copy->str, line.size};
            return end_sample(script, sample);
        }
    }
    bool whole = script->open && (!script->lines->cut || (script->flat && !script->has_chain));
    return whole && end_sample(script, sample);
}
