#include "import/text/folded.h"

#include "base/cursor.h"
#include "base/interner.h"

enum { MAX_DEPTH = 100000, MAX_SHOWN = 40 };

struct pm_folded {
    pm_lines *lines;
    pm_interner names;
    // The stack before. Sorted text repeats most of it, which is then neither split nor hashed.
    GString *text;
    size_t depth;
    uint32_t frames[MAX_DEPTH];
    uint32_t ends[MAX_DEPTH]; // where each frame ends in `text`
};

static size_t indent_of(const char *text, size_t size) {
    size_t indent = 0;
    while (indent < size && (text[indent] == ' ' || text[indent] == '\t')) {
        indent++;
    }
    return indent;
}

pm_folded_line pm_folded_line_parse(const char *line, size_t size) {
    size_t start = size;
    while (start > 0 && !pm_is_blank(line[start - 1])) {
        start--;
    }
    pm_folded_line parsed = {.size = pm_line_trim(line, start).size};
    if (start > 0) {
        parsed.count = pm_folded_count_parse(line + start, line + size);
    }
    return parsed;
}

pm_folded *pm_folded_new(pm_lines *lines) {
    pm_folded *folded = g_new0(pm_folded, 1);
    folded->lines = lines;
    folded->text = g_string_new(NULL);
    pm_interner_init(&folded->names);
    return folded;
}

void pm_folded_free(pm_folded *folded) {
    if (folded != NULL) {
        pm_interner_clear(&folded->names);
        g_string_free(folded->text, TRUE);
        g_free(folded);
    }
}

const char *pm_folded_frame(const pm_folded *folded, uint32_t frame) {
    return pm_interner_text(&folded->names, frame);
}

// The length of the start that two texts share, less up to a word.
static size_t common_size(const char *a, const char *b, size_t limit) {
    size_t words = 0;
    while (words < limit / sizeof(uint64_t) &&
           pm_word_at((const uint8_t *)a, words) == pm_word_at((const uint8_t *)b, words)) {
        words++;
    }
    return words * sizeof(uint64_t);
}

static bool split(pm_folded *folded, const char *text, size_t size, pm_folded_stack *stack) {
    size_t common = common_size(text, folded->text->str, MIN(size, folded->text->len));
    size_t depth = folded->depth;
    while (depth > 0 && folded->ends[depth - 1] >= common) {
        depth--;
    }
    stack->shared = depth;
    for (size_t at = depth > 0 ? folded->ends[depth - 1] + 1 : 0; at < size;) {
        const char *separator = memchr(text + at, ';', size - at);
        size_t end = separator != NULL ? (size_t)(separator - text) : size;
        if (end > at && depth == MAX_DEPTH) {
            pm_lines_fail(folded->lines, "the stack is deeper than the limit of %d", MAX_DEPTH);
            return false;
        }
        if (end > at) {
            folded->frames[depth] = pm_interner_add(&folded->names, text + at, end - at);
            folded->ends[depth++] = (uint32_t)end;
        }
        at = end + 1;
    }
    g_string_truncate(folded->text, common);
    g_string_append_len(folded->text, text + common, (gssize)(size - common));
    folded->depth = depth;
    stack->frames = folded->frames;
    stack->depth = depth;
    return true;
}

// A line that may be a stack is an error, because leaving it out would falsify the profile.
static void reject(pm_lines *lines, pm_line line, pm_folded_line parsed) {
    if (parsed.count.form == PM_COUNT_UNUSABLE) {
        pm_lines_fail(lines, "the count '%.*s' is not a plain number from 0 to 10^19",
                      (int)MIN(line.size - parsed.size - 1, MAX_SHOWN),
                      line.text + parsed.size + 1);
    } else if (lines->unterminated) {
        lines->cut = true;
    } else if (memchr(line.text, ';', line.size) != NULL) {
        pm_lines_fail(lines, "the stack is not followed by a space and a count");
    } else {
        pm_lines_skip(lines);
    }
}

bool pm_folded_next(pm_folded *folded, pm_folded_stack *stack) {
    pm_line line;
    while (pm_lines_next(folded->lines, &line)) {
        if (line.size == 0 || pm_line_is_comment(line)) {
            continue;
        }
        pm_folded_line parsed = pm_folded_line_parse(line.text, line.size);
        size_t indent = indent_of(line.text, parsed.size);
        pm_folded_count count = parsed.count;
        if (count.form == PM_COUNT_ABSENT || count.form == PM_COUNT_UNUSABLE) {
            reject(folded->lines, line, parsed);
        } else if (count.form == PM_COUNT_WHOLE ? count.whole > 0 : count.decimal > 0) {
            stack->count = count;
            return split(folded, line.text + indent, parsed.size - indent, stack);
        }
    }
    return false;
}
