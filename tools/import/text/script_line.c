#include "import/text/script_line.h"

#include "import/text/lines.h"

// perf pads its fields. Where nothing else tells two fields apart, their widths do, each counted
// with the space before it.
enum { COMM_WIDTH = 16, ID_WIDTH = 6, PERIOD_WIDTH = 11, ADDRESS_WIDTH = 17 };
enum { NANOSECOND_DIGITS = 9, MAX_DECIMAL_DIGITS = 19, MAX_HEX_DIGITS = 16 };

typedef struct {
    const char *at, *end;
    size_t width; // with the blanks before it
} word;

static word word_after(const char *from) {
    const char *at = from;
    while (pm_is_blank(*at)) {
        at++;
    }
    const char *end = at;
    while (*end != '\0' && !pm_is_blank(*end)) {
        end++;
    }
    return (word){at, end, (size_t)(end - from)};
}

static word word_before(const char *line, const char *end) {
    while (end > line && pm_is_blank(end[-1])) {
        end--;
    }
    const char *at = end;
    while (at > line && !pm_is_blank(at[-1])) {
        at--;
    }
    const char *from = at;
    while (from > line && pm_is_blank(from[-1])) {
        from--;
    }
    return (word){at, end, (size_t)(end - from)};
}

static bool is_empty(word it) {
    return it.at == it.end;
}

static pm_slice slice_of(const char *at, const char *end) {
    return (pm_slice){at, (size_t)(end - at)};
}

static bool slice_is(pm_slice slice, const char *text) {
    return slice.size == strlen(text) && memcmp(slice.at, text, slice.size) == 0;
}

// Returns the end of the digits, or null if there are none or too many.
static const char *take_decimal(const char *at, uint64_t *value) {
    const char *start = at;
    for (*value = 0; *at >= '0' && *at <= '9'; at++) {
        *value = *value * 10 + (uint64_t)(*at - '0');
    }
    return at > start && at - start <= MAX_DECIMAL_DIGITS ? at : NULL;
}

static bool parse_decimal(word it, uint64_t *value) {
    return take_decimal(it.at, value) == it.end;
}

static bool parse_address(word it, uint64_t *address) {
    *address = 0;
    for (const char *at = it.at; at < it.end; at++) {
        if (!g_ascii_isxdigit(*at)) {
            return false;
        }
        *address = *address << 4 | (uint64_t)((*at & 0xf) + (*at > '9' ? 9 : 0));
    }
    return !is_empty(it) && it.end - it.at <= MAX_HEX_DIGITS;
}

// `1665.735216:`
static bool parse_time(word it, uint64_t *time) {
    uint64_t seconds = 0;
    uint64_t fraction = 0;
    const char *point = take_decimal(it.at, &seconds);
    const char *colon = point != NULL && *point == '.' ? take_decimal(point + 1, &fraction) : NULL;
    if (colon != it.end - 1 || *colon != ':' || colon - point > NANOSECOND_DIGITS + 1) {
        return false;
    }
    for (ptrdiff_t digits = colon - point - 1; digits < NANOSECOND_DIGITS; digits++) {
        fraction *= 10;
    }
    *time = seconds * 1000000000 + fraction;
    return true;
}

// The id of a task that has ended is -1.
static const char *take_id(const char *at, uint32_t *id) {
    uint64_t value = UINT32_MAX;
    const char *end = at[0] == '-' && at[1] == '1' ? at + 2 : take_decimal(at, &value);
    *id = (uint32_t)value;
    return value <= UINT32_MAX ? end : NULL;
}

// `16499` or `16494/16499`
static bool parse_ids(word it, pm_script_heading *heading) {
    uint32_t pid = 0;
    const char *end = take_id(it.at, &pid);
    uint32_t tid = pid;
    bool both = end != NULL && *end == '/';
    if ((both ? take_id(end + 1, &tid) : end) != it.end) {
        return false;
    }
    heading->pid = pid;
    heading->tid = tid;
    heading->fields |= PM_FIELD_TID | (both ? PM_FIELD_PID : 0);
    return true;
}

static bool is_cpu(word it) {
    uint32_t cpu = 0;
    return *it.at == '[' && take_id(it.at + 1, &cpu) == it.end - 1 && it.end[-1] == ']';
}

static bool is_misc(word it) {
    return !is_empty(it) && it.at + strspn(it.at, "KUHGgMESp") == it.end;
}

static bool is_event(word it) {
    return it.end - it.at > 1 && it.end[-1] == ':';
}

// Reads the fields that name the thread. The name may hold anything, so this goes backwards.
static void parse_thread(const char *line, const char *end, pm_script_heading *heading) {
    word last = word_before(line, end);
    word earlier = word_before(line, last.at);
    if (is_misc(last) && (is_cpu(earlier) || parse_ids(earlier, heading))) {
        last = earlier;
    }
    if (is_cpu(last)) {
        last = word_before(line, last.at);
    }
    // A period was told by its padding, so a number without any is the end of the name.
    bool too_narrow =
        (heading->fields & PM_FIELD_PERIOD) && last.width < ID_WIDTH && last.at > line;
    if (!too_narrow && parse_ids(last, heading)) {
        last = word_before(line, last.at);
    }
    const char *start = word_after(line).at;
    heading->comm = slice_of(start, MAX(start, last.end));
    heading->padded = start > line && last.end - line == COMM_WIDTH;
}

// As parse_thread, where no time stands between the thread and the period.
static void parse_thread_and_period(const char *line, const char *end, pm_script_heading *heading) {
    word last = word_before(line, end);
    word earlier = word_before(line, last.at);
    uint64_t period = 0;
    if (parse_decimal(last, &period) &&
        (last.width + (last.at == word_after(line).at) >= PERIOD_WIDTH || is_cpu(earlier))) {
        heading->fields |= PM_FIELD_PERIOD;
        heading->period = period;
        end = last.at;
    }
    parse_thread(line, end, heading);
}

// The sampled address is the last one: a data address or a tracepoint's text can come before it.
static const char *find_padded_address(const char *from) {
    const char *found = NULL;
    uint64_t address = 0;
    for (word it = word_after(from); !is_empty(it); it = word_after(it.end)) {
        if (it.width >= ADDRESS_WIDTH && parse_address(it, &address)) {
            found = it.at;
        }
    }
    return found;
}

static const char *find_frame(const char *from) {
    const char *found = find_padded_address(from);
    pm_script_frame frame;
    if (found == NULL && pm_script_frame_parse(from, false, &frame) && frame.has_module) {
        return word_after(from).at; // its padding was lost in copying
    }
    return found;
}

static const char *take_event(word it, pm_script_heading *heading) {
    heading->fields |= PM_FIELD_EVENT;
    heading->event = slice_of(it.at, it.end - 1);
    return it.end;
}

static void parse_after_time(const char *at, pm_script_heading *heading) {
    word it = word_after(at);
    word next = word_after(it.end);
    uint64_t period = 0;
    if (parse_decimal(it, &period) && (it.width < ADDRESS_WIDTH || is_event(next))) {
        heading->fields |= PM_FIELD_PERIOD;
        heading->period = period;
        at = it.end;
        it = next;
    }
    heading->frame = find_frame(is_event(it) ? take_event(it, heading) : at);
}

// A thread's name can end a word with a colon too, so an event after a number is preferred.
static word find_event(const char *line, const char *end) {
    word found = {end, end, 0};
    bool after_number = false;
    for (word it = word_after(line); it.at < end; it = word_after(it.end)) {
        if (is_event(it) && after_number) {
            return it;
        }
        found = is_event(it) && is_empty(found) ? it : found;
        after_number = is_cpu(it) || it.at + strspn(it.at, "-/0123456789") == it.end;
    }
    return found;
}

pm_script_heading pm_script_heading_parse(const char *line) {
    pm_script_heading heading = {.pid = UINT32_MAX, .tid = UINT32_MAX, .period = 1};
    word it = word_after(line);
    for (; !is_empty(it); it = word_after(it.end)) {
        if (it.end[-1] == ':' && parse_time(it, &heading.time)) {
            heading.fields |= PM_FIELD_TIME;
            parse_thread(line, it.at, &heading);
            parse_after_time(it.end, &heading);
            return heading;
        }
    }
    heading.frame = find_padded_address(line);
    word event = find_event(line, heading.frame != NULL ? heading.frame : it.at);
    parse_thread_and_period(line, event.at, &heading);
    if (!is_empty(event)) {
        heading.frame = find_frame(take_event(event, &heading));
    }
    return heading;
}

// The `(` before a path, a name in brackets or `inlined`. Paths can hold more of them.
static const char *find_obvious_module(const char *from) {
    const char *found = NULL;
    for (const char *at = strchr(from, '('); at != NULL; at = strchr(at + 1, '(')) {
        if (pm_is_blank(at[-1]) && (at[1] == '/' || at[1] == '[' || strcmp(at, "(inlined)") == 0)) {
            found = at;
        }
    }
    return found;
}

// The `(` that the last `)` closes.
static const char *find_last_parenthesis(const char *from, const char *end) {
    size_t depth = 0;
    for (const char *at = end - 1; at > from && end[-1] == ')'; at--) {
        depth += (size_t)(*at == ')') - (size_t)(*at == '(');
        if (depth == 0) {
            return pm_is_blank(at[-1]) ? at : NULL;
        }
    }
    return NULL;
}

// A name without `+0x1f`, and absent if it is unknown.
static pm_slice name_of(const char *at, const char *end) {
    const char *digits = end;
    while (digits > at && g_ascii_isxdigit(digits[-1])) {
        digits--;
    }
    bool has_offset = digits < end && digits - at >= 3 && memcmp(digits - 3, "+0x", 3) == 0;
    pm_slice name = slice_of(at, has_offset ? digits - 3 : end);
    return slice_is(name, "[unknown]") ? slice_of(at, at) : name;
}

bool pm_script_frame_parse(const char *line, bool modules, pm_script_frame *frame) {
    word address = word_after(line);
    *frame = (pm_script_frame){.module = {line, 0}};
    if (!parse_address(address, &frame->address)) {
        return false;
    }
    const char *end = address.end + strlen(address.end);
    const char *open = find_obvious_module(address.end);
    open = open == NULL && modules ? find_last_parenthesis(address.end, end) : open;
    const char *close = open != NULL ? strrchr(open, ')') : NULL;
    if (close != NULL) {
        frame->has_module = true;
        frame->inlined = slice_is(slice_of(open + 1, close), "inlined");
        frame->module = name_of(open + 1, frame->inlined ? open + 1 : close);
        end = word_before(line, open).end;
    }
    frame->symbol = name_of(MIN(word_after(address.end).at, end), end);
    return true;
}
