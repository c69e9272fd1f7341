// Folded text: `root;caller;leaf WEIGHT`, or `root;caller;leaf BEFORE AFTER` for a comparison.
//
// A large profile is hundreds of megabytes of it, nearly all repeated from the line above. So each
// label is spelled once, and a line is one copy of the previous line's start plus its new frames.
#include "output/output.h"
#include "profile/change.h"
#include "profile/stacks.h"

#include <string.h>

// Stays in the second-level cache between our writing and the kernel's reading.
#define BLOCK_SIZE ((size_t)256 << 10)
// Labels are copied in whole chunks, which is faster than their exact length.
#define CHUNK 32
#define COUNTS_ROOM (2 * sizeof " 18446744073709551615")

typedef struct {
    pm_sink *sink;
    GString *spellings; // each label, followed by `;`
    size_t *starts;     // by label, and one more
    GArray *ends;       // size_t: the current line's length up to each depth
    char *block;
    size_t room, used;
    size_t previous; // where the previous line starts, even after the block was written
} writer;

static void spell_labels(writer *self, const pm_labels *labels) {
    self->spellings = g_string_new(NULL);
    self->starts = g_new(size_t, labels->count + 1);
    self->starts[0] = 0;
    for (uint32_t label = 0; label < labels->count; label++) {
        pm_labels_append_name(labels, label, self->spellings);
        g_string_append(self->spellings, pm_mark_text(labels->items[label].mark));
        g_string_append_c(self->spellings, ';');
        self->starts[label + 1] = self->spellings->len;
    }
    g_string_set_size(self->spellings, self->spellings->len + CHUNK);
}

static char *put_count(char *out, uint64_t count) {
    char digits[COUNTS_ROOM];
    size_t length = 0;
    do {
        digits[length++] = (char)('0' + count % 10);
        count /= 10;
    } while (count != 0);
    *out++ = ' ';
    while (length > 0) {
        *out++ = digits[--length];
    }
    return out;
}

// Notes where each new frame will end, and returns the length of them all.
static size_t measure(writer *self, const pm_stack *stack) {
    if (self->ends->len <= stack->shared + stack->added) {
        g_array_set_size(self->ends, stack->shared + stack->added + 1);
    }
    size_t *ends = &g_array_index(self->ends, size_t, stack->shared);
    for (uint32_t i = 0; i < stack->added; i++) {
        const size_t *start = &self->starts[stack->steps[i].label];
        ends[i + 1] = ends[i] + (start[1] - start[0]);
    }
    return ends[stack->added];
}

static bool make_room(writer *self, size_t length) {
    size_t needed = length + CHUNK + COUNTS_ROOM;
    if (self->used + needed <= self->room) {
        return true;
    }
    bool written = pm_sink_write(self->sink, self->block, self->used);
    self->used = 0;
    if (needed > self->room) {
        self->room = 2 * needed;
        self->block = g_realloc(self->block, self->room);
    }
    return written;
}

// Readers would take the number in a last frame such as `worker 12` for the first of two counts.
static char *guard_number(const char *line, char *end) {
    const char *number = end;
    while (number > line && (g_ascii_isdigit(number[-1]) || number[-1] == '.')) {
        number--;
    }
    if (number > line && number < end && number[-1] == ' ') {
        *end++ = '_';
    }
    return end;
}

// Returns the end of the last frame.
static char *put_frames(writer *self, const pm_stack *stack) {
    const size_t *ends = &g_array_index(self->ends, size_t, stack->shared);
    char *line = self->block + self->used;
    memmove(line, self->block + self->previous, ends[0]);
    if (stack->shared > 0) {
        line[ends[0] - 1] = ';'; // overwritten, if the previous stack ended here
    }
    for (uint32_t i = 0; i < stack->added; i++) {
        const char *from = self->spellings->str + self->starts[stack->steps[i].label];
        for (char *to = line + ends[i]; to < line + ends[i + 1]; to += CHUNK, from += CHUNK) {
            memcpy(to, from, CHUNK);
        }
    }
    self->previous = self->used;
    return stack->added > 0 ? guard_number(line, line + ends[stack->added] - 1) : line;
}

void pm_write_folded(const pm_report *report, pm_sink *sink) {
    unsigned style = report->style | PM_AS_FOLDED | (report->baseline ? 0 : PM_BY_INLINING);
    g_autoptr(pm_stacks) stacks = pm_stacks_new(report->profile, report->baseline, style);
    pm_scaler scaler = {0};
    if (report->baseline) {
        scaler =
            pm_scaler_make(pm_profile_weight(report->baseline), pm_profile_weight(report->profile));
    }
    writer self = {.sink = sink, .block = g_malloc(BLOCK_SIZE), .room = BLOCK_SIZE};
    self.ends = g_array_new(false, true, sizeof(size_t));
    spell_labels(&self, pm_stacks_labels(stacks));

    const pm_stack *stack = NULL;
    while ((stack = pm_stacks_next(stacks)) && make_room(&self, measure(&self, stack))) {
        char *out = put_frames(&self, stack);
        if (report->baseline) {
            out = put_count(out, pm_scaler_next(&scaler, stack->weights[PM_SIDE_BASELINE]));
        }
        out = put_count(out, stack->weights[PM_SIDE_PROFILE]);
        *out++ = '\n';
        self.used = (size_t)(out - self.block);
    }
    pm_sink_write(sink, self.block, self.used);

    g_string_free(self.spellings, true);
    g_array_unref(self.ends);
    g_free(self.starts);
    g_free(self.block);
}
