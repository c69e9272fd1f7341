#include "import/text/frame_text.h"

#include "base/mapped_path.h"
#include "import/text/symbol_names.h"
#include "native/demangle.h"
#include "profile/labels.h"

#include <string.h>

#define DIGITS "0123456789"
enum { MAX_PROCESS_NAME = 15 + sizeof "-4194304" - 1, MAX_LINE_DIGITS = 9 };

void pm_frame_reader_init(pm_frame_reader *reader, bool signatures) {
    *reader =
        (pm_frame_reader){pm_name_parser_new(), signatures, g_string_new(NULL), g_string_new(NULL)};
}

void pm_frame_reader_clear(pm_frame_reader *reader) {
    pm_name_parser_free(reader->parser);
    g_string_free(reader->name, TRUE);
    g_string_free(reader->module, TRUE);
}

static bool has_any_prefix(const char *text, const char *const *prefixes) {
    while (*prefixes != NULL && !g_str_has_prefix(text, *prefixes)) {
        prefixes++;
    }
    return *prefixes != NULL;
}

// Takes over `name`.
static const char *keep_name(pm_frame_reader *reader, char *name) {
    g_string_assign(reader->name, name);
    g_free(name);
    return reader->name->str;
}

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

// Cuts `:42` off `name`, and jfrconv's bytecode index `@7`. JavaScript's `file:line:column` is part
// of a name.
static uint32_t take_line(char *name) {
    char *index = strrchr(name, '@');
    if (index != NULL && index[1] != '\0' && index[1 + strspn(index + 1, DIGITS)] == '\0') {
        *index = '\0';
    }
    char *colon = strchr(name, ':');
    size_t digits = colon != NULL ? strspn(colon + 1, DIGITS) : 0;
    if (digits == 0 || digits > MAX_LINE_DIGITS || colon[1] == '0' || colon[1 + digits] != '\0') {
        return 0;
    }
    *colon = '\0';
    return (uint32_t)g_ascii_strtoull(colon + 1, NULL, 10);
}

// A `;` would end a folded frame. So stackcollapse-perf.pl turns `Ljava/util/Map;::get` into
// `java/util/Map:::get`, where it may leave the `L`, and async-profiler writes `|` in descriptors.
static char *restore_semicolons(const char *name) {
    const char *colon = strchr(name, ':');
    if (colon != NULL && (g_str_has_prefix(colon, ":::") || g_str_has_prefix(colon, ":."))) {
        bool has_letter = name[0] == 'L' && (memchr(name, '/', (size_t)(colon - name)) == NULL ||
                                             g_ascii_islower(name[1]));
        return g_strdup_printf("%s%.*s;%s", has_letter ? "" : "L", (int)(colon - name), name,
                               colon + 1);
    }
    char *copy = g_strdup(name);
    char *descriptor = strchr(copy, '(');
    if (descriptor != NULL) {
        g_strdelimit(descriptor, "|", ';');
    }
    return copy;
}

// `Server.Run` and `main.Server.Run` may as well be Go's or OCaml's.
static bool is_surely_java(const char *name) {
    static const char *const packages[] = {"java.", "javax.", "jdk.", "sun.", "com.", "org.", NULL};
    return strchr(name, ';') != NULL || pm_text_has_java_path(name) ||
           has_any_prefix(name, packages) ||
           (strchr(name, '$') != NULL && strchr(name, '.') != NULL);
}

// Our spelling of a name that can be a Java method's, or null.
static const char *respell_method(pm_frame_reader *reader, const char *name) {
    pm_name parsed = pm_name_parse(reader->parser, name, strlen(name));
    if (parsed.kind != PM_CODE_METHOD || parsed.count != 1) {
        return NULL;
    }
    return reader->signatures ? parsed.frames->signature : parsed.frames->name;
}

// stackcollapse-perf.pl cuts the parameters off `void a.B.run(int)`, and leaves the result.
static const char *without_result(const char *name) {
    const char *space = strchr(name, ' ');
    bool has_result = space != NULL && strchr(space, '.') != NULL &&
                      strpbrk(space + 1, " (") == NULL && strchr(name, '(') == NULL;
    return has_result ? space + 1 : name;
}

static const char *respell_java(pm_frame_reader *reader, const char *name) {
    const char *method = respell_method(reader, name);
    return method != NULL ? method : respell_method(reader, without_result(name));
}

static bool is_in_brackets(const char *name) {
    return name[0] == '[' && g_str_has_suffix(name, "]");
}

static bool is_label(const char *name) {
    static const char *const prefixes[] = {"new ", "lock ", PM_NAME_WAITING_FOR_CPU, PM_NAME_PINNED,
                                           NULL};
    return has_any_prefix(name, prefixes);
}

static bool is_mark(const char *name) {
    static const char *const marks[] = {
        PM_NAME_UNKNOWN,      PM_NAME_UNKNOWN_CALLER, PM_NAME_AMBIGUOUS, PM_NAME_INTERPRETED,
        PM_NAME_INLINED_CODE, PM_NAME_TRUNCATED,      PM_NAME_FROZEN,    NULL};
    return g_strv_contains(marks, name);
}

static bool is_thread(const char *name) {
    return is_in_brackets(name) && !is_mark(name) && !is_label(name) && name[1] != '[' &&
           strcmp(name, "[vdso]") != 0 && strstr(name, ".so") == NULL;
}

// async-profiler writes `[main tid=123]`, and the number differs between runs.
static char *thread_name(const char *text) {
    const char *id = g_strrstr(text, "tid=");
    if (id == NULL || strcmp(id + 4 + strspn(id + 4, DIGITS), "]") != 0) {
        return g_strdup(text);
    }
    return id == text + 1 ? g_strdup("[thread]")
                          : g_strdup_printf("%.*s]", (int)(id - 1 - text), text);
}

// Some tools start a stack with its first function, and not with a process.
static bool is_process(const char *name) {
    static const char *const functions[] = {
        "main",   "_start",  "start_thread", "thread_start",      "clone",
        "clone3", "__clone", "__clone3",     "__libc_start_main", NULL};
    return strlen(name) <= MAX_PROCESS_NAME && !g_strv_contains(functions, name) && name[0] != '/';
}

// stackcollapse-perf.pl writes `_` for each space. That can be undone for HotSpot's own threads.
static char *process_name(const char *text) {
    static const char *const threads[] = {"C1_Compiler",
                                          "C2_Compiler",
                                          "GC_Thread#",
                                          "GC_task_",
                                          "G1_",
                                          "VM_Thread",
                                          "VM_Periodic",
                                          "Service_Thread",
                                          "Sweeper_thread",
                                          "Signal_Dispatch",
                                          "Reference_Handl",
                                          "Monitor_Deflati",
                                          "Notification_Th",
                                          "Attach_Listener",
                                          NULL};
    char *name = g_strdup(text);
    return has_any_prefix(text, threads) ? g_strdelimit(name, "_", ' ') : name;
}

// async-profiler's `libc.so.6`read`, and Pyroscope's `libc.so.6.read`. Returns the function.
static const char *take_library(pm_frame_reader *reader, const char *text) {
    const char *end = strchr(text, '`');
    const char *extension = strstr(text, ".so.");
    if (end == NULL && extension != NULL && strcspn(text, " :(<") > (size_t)(extension - text)) {
        end = extension + strlen(".so");
        while (end[0] == '.' && g_ascii_isdigit(end[1])) {
            end += 1 + strspn(end + 1, DIGITS);
        }
    }
    if (end == NULL || (*end != '.' && *end != '`') || end[1] == '\0') {
        return text;
    }
    g_string_append_len(reader->module, text, end - text);
    return end + 1;
}

// stackcollapse-perf.pl puts brackets around the module of an address without a name, and
// async-profiler gives the module's path.
static char *unnamed_in_module(const char *text) {
    size_t size = strlen(text);
    if (text[0] == '/' && strpbrk(text, ":(`") == NULL) {
        g_autofree char *file = pm_mapped_path_name(text);
        return g_strdup_printf("[%s]", file);
    }
    if (g_str_has_prefix(text, "[perf-") && g_str_has_suffix(text, ".map]")) {
        return g_strdup(PM_NAME_UNKNOWN);
    }
    if (g_str_has_prefix(text, "[[") && g_str_has_suffix(text, "]]")) {
        return g_str_has_prefix(text, "[[kernel") ? g_strdup("[kernel]")
                                                  : g_strndup(text + 1, size - 2);
    }
    return is_in_brackets(text) ? g_strdup(text) : NULL;
}

static pm_frame_spec read_native(pm_frame_reader *reader, const char *text, pm_frame_kind kind) {
    char *unnamed = unnamed_in_module(text);
    if (unnamed != NULL) {
        const char *name = keep_name(reader, unnamed);
        bool is_unknown = kind == PM_FRAME_NATIVE && is_in_brackets(name);
        return (pm_frame_spec){.name = name, .kind = is_unknown ? PM_FRAME_MARK : kind};
    }
    const char *function = take_library(reader, text);
    pm_name parsed = pm_name_parse(reader->parser, function, strlen(function));
    if (parsed.kind == PM_CODE_INTERPRETER) {
        return (pm_frame_spec){.name = PM_NAME_INTERPRETED, .kind = PM_FRAME_MARK};
    }
    // Only C++ has parameter lists to cut. In other languages, parentheses are part of the name.
    bool is_cpp = strstr(function, "::") != NULL && parsed.kind != PM_CODE_OTHER;
    char *name = NULL;
    if (is_cpp || strpbrk(function, "(:") == NULL) {
        name = pm_native_name(function);
    } else {
        name = g_strdup(parsed.kind == PM_CODE_STUB ? parsed.frames->name : function);
    }
    const char *module = reader->module->len > 0 ? reader->module->str : NULL;
    bool in_jvm = module != NULL && pm_mapped_path_is_libjvm(module);
    return (pm_frame_spec){
        .name = keep_name(reader, name), .module = module, .kind = in_jvm ? PM_FRAME_JVM : kind};
}

// Whether the text is a method in the spelling of a tool that marks nothing.
static bool read_unmarked_java(pm_frame_reader *reader, const char *text, pm_frame_spec *spec) {
    g_autofree char *name = restore_semicolons(text);
    bool sure = is_surely_java(name);
    bool has_descriptor = strchr(name, '(') != NULL && strchr(name, '.') != NULL &&
                          strpbrk(name, ": ") == NULL && !g_str_has_suffix(name, ")");
    if ((!sure && !has_descriptor) || strstr(name, ".so.") != NULL || strchr(name, '`') != NULL) {
        return false;
    }
    spec->line = take_line(name);
    spec->name = respell_java(reader, name);
    spec->kind = PM_FRAME_COMPILED;
    return spec->name != NULL;
}

// perf's inlined native functions have the mark of inlined Java methods.
static pm_frame_spec read_marked(pm_frame_reader *reader, const char *text, pm_frame_spec spec) {
    g_autofree char *name = restore_semicolons(text);
    spec.line = take_line(name);
    bool is_cpp =
        spec.kind == PM_FRAME_INLINED && strstr(name, "::") != NULL && strpbrk(name, "/;.") == NULL;
    spec.name = is_cpp ? NULL : respell_java(reader, name);
    if (spec.name == NULL) {
        g_autofree char *plain = g_strdup(text);
        spec.line = take_line(plain);
        spec.name = keep_name(reader, g_steal_pointer(&plain));
    }
    return spec;
}

pm_frame_spec pm_frame_reader_read(pm_frame_reader *reader, const char *text, pm_frame_role role) {
    g_string_truncate(reader->module, 0);
    g_autofree char *name = g_strdup(text);
    pm_frame_spec spec = {0};
    pm_mark mark = take_mark(name, &spec);
    if (mark == PM_MARK_KERNEL) {
        return read_native(reader, name, PM_FRAME_KERNEL);
    }
    if (mark != PM_MARK_NONE) {
        return read_marked(reader, name, spec);
    }
    if (role != PM_AS_ROOT && is_label(text)) {
        return (pm_frame_spec){.name = keep_name(reader, g_strdup(text)), .kind = PM_FRAME_LABEL};
    }
    if (read_unmarked_java(reader, text, &spec)) {
        return spec;
    }
    if (role != PM_AS_CODE && is_thread(text)) {
        return (pm_frame_spec){.name = keep_name(reader, thread_name(text)),
                               .kind = PM_FRAME_THREAD};
    }
    if (role == PM_AS_ROOT && is_process(text)) {
        return (pm_frame_spec){.name = keep_name(reader, process_name(text)),
                               .kind = PM_FRAME_PROCESS};
    }
    return read_native(reader, text, PM_FRAME_NATIVE);
}
