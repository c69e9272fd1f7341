// Folded stacks keep the detail that they were written with, so that our own read back unchanged.
#include "import/text/folded.h"
#include "jit/names.h"
#include "native/demangle.h"
#include "profile/labels.h"
#include "resolve/text_kinds.h"
#include "resolve/text_names.h"

// The same text means something else as the first or second frame of a stack.
typedef enum { AS_ROOT, AS_SECOND, AS_CODE, ROLES } role;

enum { MAX_PROCESS_NAME = 15 + sizeof "-4194304" - 1, MAX_LINE_DIGITS = 9 };

#define LEFT_OUT UINT32_MAX

typedef struct {
    pm_profile *profile;
    pm_folded *folded;
    pm_name_parser *parser;
    GArray *frames; // for each text, a profile's frame in each role; 0 until it is needed
    GArray *nodes;  // the node at each depth of the last stack
} folded_input;

// Cuts the mark off `name`, and gives `spec` the kind that it stands for.
static pm_mark take_mark(char *name, pm_frame_spec *spec) {
    static const pm_frame_kind kinds[] = {
        [PM_MARK_JAVA] = PM_FRAME_COMPILED,           [PM_MARK_INLINED] = PM_FRAME_INLINED,
        [PM_MARK_INTERPRETED] = PM_FRAME_INTERPRETED, [PM_MARK_C1] = PM_FRAME_COMPILED,
        [PM_MARK_KERNEL] = PM_FRAME_KERNEL,
    };
    for (int mark = PM_MARK_JAVA; mark <= PM_MARK_KERNEL; mark++) {
        if (g_str_has_suffix(name, pm_mark_text(mark))) {
            name[strlen(name) - strlen(pm_mark_text(mark))] = '\0';
            spec->kind = kinds[mark];
            spec->tier = mark == PM_MARK_C1;
            return mark;
        }
    }
    return PM_MARK_NONE;
}

// Cuts `:42` off `name`. JavaScript's `file:line:column` is part of a name.
static uint32_t take_line(char *name) {
    char *colon = strchr(name, ':');
    size_t digits = colon != NULL ? strspn(colon + 1, "0123456789") : 0;
    if (digits == 0 || digits > MAX_LINE_DIGITS || colon[1] == '0' || colon[1 + digits] != '\0') {
        return 0;
    }
    *colon = '\0';
    return (uint32_t)g_ascii_strtoull(colon + 1, NULL, 10);
}

// stackcollapse-perf.pl turns `Ljava/util/Map;::get` into `java/util/Map:::get`, and may leave the
// `L`. Returns the name as it was, or else a plain copy.
static char *undo_collapse(const char *name) {
    const char *colon = strchr(name, ':');
    if (colon == NULL || !(g_str_has_prefix(colon, ":::") || g_str_has_prefix(colon, ":."))) {
        return g_strdup(name);
    }
    bool has_letter = name[0] == 'L' && (memchr(name, '/', (size_t)(colon - name)) == NULL ||
                                         g_ascii_islower(name[1]));
    return g_strdup_printf("%s%.*s;%s", has_letter ? "" : "L", (int)(colon - name), name,
                           colon + 1);
}

// Our spelling of another tool's name for a Java method, or null.
static const char *respell_java(folded_input *input, const char *name, bool marked) {
    g_autofree char *original = undo_collapse(name);
    bool foreign = strchr(original, ';') != NULL || pm_text_has_java_path(original) ||
                   (marked && strpbrk(original, "/:") != NULL);
    if (!foreign) {
        return NULL;
    }
    pm_name parsed = pm_name_parse(input->parser, original, strlen(original));
    return parsed.kind == PM_CODE_METHOD && parsed.count == 1 ? parsed.frames->signature : NULL;
}

static bool is_in_brackets(const char *name) {
    return name[0] == '[' && g_str_has_suffix(name, "]");
}

static bool is_thread(const char *name) {
    static const char *const others[] = {PM_NAME_UNKNOWN,
                                         PM_NAME_UNKNOWN_CALLER,
                                         PM_NAME_AMBIGUOUS,
                                         PM_NAME_INTERPRETED,
                                         PM_NAME_TRUNCATED,
                                         "[vdso]",
                                         NULL};
    return is_in_brackets(name) && !g_strv_contains(others, name) && strstr(name, ".so") == NULL;
}

// Some tools start a stack with its first function, and not with a process.
static bool is_process(const char *name) {
    static const char *const functions[] = {
        "main",   "_start",  "start_thread", "thread_start",      "clone",
        "clone3", "__clone", "__clone3",     "__libc_start_main", NULL};
    return strlen(name) <= MAX_PROCESS_NAME && !g_strv_contains(functions, name);
}

static pm_frame_kind kind_of_unmarked(const char *name, role role) {
    if (role == AS_ROOT && is_process(name)) {
        return PM_FRAME_PROCESS;
    }
    if (role != AS_CODE && is_thread(name)) {
        return PM_FRAME_THREAD;
    }
    return is_in_brackets(name) ? PM_FRAME_MARK : PM_FRAME_NATIVE;
}

static uint32_t make_frame(folded_input *input, const char *text, role role) {
    g_autofree char *name = g_strdup(text);
    pm_frame_spec spec = {.name = name};
    pm_mark mark = take_mark(name, &spec);
    if (mark == PM_MARK_INLINED && (input->profile->detail & PM_DETAIL_NO_INLINE)) {
        return LEFT_OUT;
    }
    if (mark == PM_MARK_KERNEL) {
        return pm_profile_add_frame(input->profile, &spec);
    }
    bool marked = mark != PM_MARK_NONE;
    spec.line = marked || pm_text_has_java_path(name) ? take_line(name) : 0;
    const char *java = respell_java(input, name, marked);
    g_autofree char *demangled = NULL;
    if (java != NULL) {
        spec.name = java;
        spec.kind = marked ? spec.kind : PM_FRAME_COMPILED;
    } else if (!marked) {
        demangled = g_str_has_prefix(text, "_Z") ? pm_native_name(text) : NULL;
        spec = (pm_frame_spec){.name = demangled != NULL ? demangled : text,
                               .kind = kind_of_unmarked(text, role)};
    }
    return pm_profile_add_frame(input->profile, &spec);
}

static inline uint32_t frame_of(folded_input *input, uint32_t text, size_t depth) {
    size_t index = (size_t)text * ROLES + MIN(depth, AS_CODE);
    if (index >= input->frames->len) {
        g_array_set_size(input->frames, (guint)index + 1);
    }
    uint32_t *frame = &g_array_index(input->frames, uint32_t, index);
    if (*frame == 0) {
        *frame = make_frame(input, pm_folded_frame(input->folded, text), MIN(depth, AS_CODE));
    }
    return *frame;
}

static uint32_t add_stack(folded_input *input, const pm_folded_stack *stack) {
    if (stack->depth >= input->nodes->len) {
        g_array_set_size(input->nodes, (guint)stack->depth + 1);
    }
    uint32_t *nodes = &g_array_index(input->nodes, uint32_t, 0);
    for (size_t i = stack->shared; i < stack->depth; i++) {
        uint32_t frame = frame_of(input, stack->frames[i], i);
        nodes[i + 1] =
            frame == LEFT_OUT ? nodes[i] : pm_profile_add_node(input->profile, nodes[i], frame);
    }
    if (nodes[stack->depth] == PM_ROOT) {
        uint32_t unknown = make_frame(input, PM_NAME_UNKNOWN, AS_CODE);
        return pm_profile_add_node(input->profile, PM_ROOT, unknown);
    }
    return nodes[stack->depth];
}

bool pm_text_add_folded(pm_lines *lines, const pm_resolve_options *options, pm_tally *tally,
                        pm_profile *profile, GError **error) {
    profile->detail |= PM_DETAIL_LINES | PM_DETAIL_KINDS;
    g_autoptr(pm_folded) folded = pm_folded_new(lines);
    g_autoptr(pm_name_parser) parser = pm_name_parser_new();
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) nodes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    folded_input input = {profile, folded, parser, frames, nodes};

    // To the tally, this is one nameless event without times. It refuses options that need more.
    if (pm_tally_sample(tally, pm_tally_add_event(tally, "", false), 0, 1) == PM_TALLY_SKIP) {
        return true;
    }
    double reported = 0;
    pm_folded_stack stack;
    while (pm_folded_next(folded, &stack)) {
        pm_profile_add_samples(profile, add_stack(&input, &stack), 0, 0, stack.count, stack.count);
        pm_text_report_progress(options, pm_lines_progress(lines), &reported);
    }
    if (options->detail & (PM_DETAIL_THREADS | PM_DETAIL_PIDS)) {
        pm_profile_note(profile, "--threads and --pids add nothing to folded stacks");
    }
    return pm_lines_check(lines, error);
}
