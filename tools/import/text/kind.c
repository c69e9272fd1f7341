#include "import/text/kind.h"

#include "base/error.h"
#include "import/text/folded.h"
#include "import/text/script_line.h"

enum { MAX_LINES = 2000 };

// How many lines look like what.
typedef struct {
    unsigned lines, comments, headings, frames, stacks, paths, comparisons;
    bool modules;
} census;

static const char *binary_kind(const char *head, size_t size) {
    static const struct {
        const char *magic, *kind;
    } kinds[] = {
        {"\x28\xb5\x2f\xfd", "compressed with zstd (pipe it through zstdcat to `-i -`)"},
        {"\xfd\x37zXZ", "compressed with xz (pipe it through xzcat to `-i -`)"},
        {"FLR", "a Java Flight Recorder file (convert it with async-profiler's `jfrconv --cpu -o "
                "collapsed`)"},
        {"\177ELF", "a program or library"},
    };
    if (memchr(head, '\0', size) == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t length = strlen(kinds[i].magic);
        if (size >= length && memcmp(head, kinds[i].magic, length) == 0) {
            return kinds[i].kind;
        }
    }
    return "binary data";
}

static void count_line(census *seen, char *line) {
    pm_script_heading heading = pm_script_heading_parse(line);
    pm_script_frame frame;
    bool is_frame =
        pm_script_frame_parse(heading.frame != NULL ? heading.frame : line, false, &frame);
    seen->modules |= is_frame && frame.has_module;

    pm_folded_line stack = pm_folded_line_parse(line, strlen(line));
    if (stack.count.form != PM_COUNT_ABSENT && !(heading.fields & PM_FIELD_TIME)) {
        seen->stacks++;
        seen->paths += memchr(line, ';', stack.size) != NULL;
        seen->comparisons += pm_folded_line_parse(line, stack.size).count.form != PM_COUNT_ABSENT;
    } else if (pm_script_heading_is_certain(&heading)) {
        seen->headings++;
    } else if (is_frame && (frame.has_module || *line == '\t' || heading.frame != NULL)) {
        seen->frames++;
    }
}

static census take_census(const pm_lines *lines, pm_line start) {
    g_autofree char *head = g_strndup(start.text, start.size);
    const char line_end[] = {lines->line_end, '\0'};
    census seen = {0};
    for (char *rest = head; rest != NULL && seen.lines < MAX_LINES;) {
        char *line = g_strchomp(strsep(&rest, line_end));
        line += g_str_has_prefix(line, PM_BYTE_ORDER_MARK) ? strlen(PM_BYTE_ORDER_MARK) : 0;
        if (pm_line_is_comment((pm_line){line, strlen(line)})) {
            seen.comments++;
        } else if (rest == NULL && !lines->exhausted) {
            // Only a deep stack makes a line that outruns the head.
            bool deep = seen.lines == 0 && strchr(line, ';') != NULL;
            seen.lines += deep;
            seen.stacks += deep;
        } else if (*line != '\0') {
            seen.lines++;
            count_line(&seen, line);
        }
    }
    return seen;
}

static bool fail_foreign(const pm_lines *lines, const char *what, GError **error) {
    return pm_fail(
        error, "%s is not a perf recording, `perf script` text, folded stacks or pprof: it is %s",
        lines->name, what);
}

bool pm_text_identify(const pm_lines *lines, pm_text_kind *kind, GError **error) {
    size_t size = MIN(pm_cursor_left(lines->unread), PM_LINES_HEAD_SIZE);
    pm_line start = {size > 0 ? (const char *)lines->unread->at : "", size};
    const char *binary = binary_kind(start.text, start.size);
    if (binary != NULL) {
        return fail_foreign(lines, binary, error);
    }
    census seen = take_census(lines, start);
    if (seen.lines == 0) {
        return pm_fail(error,
                       seen.comments > 0 ? "%s has only comments, and no samples" : "%s is empty",
                       lines->name);
    }
    // A few lines of another kind may be a title, or messages that were captured with the output.
    unsigned script_lines = seen.headings + seen.frames;
    *kind = (pm_text_kind){false, seen.headings > 0, seen.modules};
    if (script_lines > seen.paths && 4 * script_lines >= seen.lines) {
        return true;
    }
    kind->folded = true;
    if (seen.stacks < seen.lines && (seen.paths == 0 || 4 * seen.stacks < seen.lines)) {
        return fail_foreign(lines, "some other text", error);
    }
    if (seen.comparisons == seen.stacks) {
        return pm_fail(error,
                       "%s has two counts on each line, as a comparison of two profiles has: "
                       "give one of those profiles",
                       lines->name);
    }
    return true;
}
