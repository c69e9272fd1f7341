// Java methods come in two families of spellings.
//
// The class first, with the JVM's own descriptor when there is one:
//     Ljava/util/Map;::get(I)V(Map.java:12)_[j]    perf-map-agent, joined by `->`, `;` or ` in `
//     java.util.Map::get                           the same with cleanclass and dottedclass
//     Ljava/util/Map;.get                          its early versions
//     Ljava/util/Map;get(I)V                       jitdumps
// As in source code:
//     void java.util.Map.get(int)                  jcmd; perf's demangler, without the result
//     java/util/Map.get(I)V_hot                    OpenJ9
//     java/util/Map.get_[j]                        async-profiler
#include "jit/names.h"

#include <string.h>

struct pm_name_parser {
    GString *text;      // the input as UTF-8, terminated
    GString *spelling;  // of the frame being read
    GString *owner;     // its class
    GPtrArray *strings; // that the frames point to
    GArray *frames;
};

pm_name_parser *pm_name_parser_new(void) {
    pm_name_parser *parser = g_new0(pm_name_parser, 1);
    parser->text = g_string_new(NULL);
    parser->spelling = g_string_new(NULL);
    parser->owner = g_string_new(NULL);
    parser->strings = g_ptr_array_new_with_free_func(g_free);
    parser->frames = g_array_new(FALSE, FALSE, sizeof(pm_name_frame));
    return parser;
}

void pm_name_parser_free(pm_name_parser *parser) {
    if (parser == NULL) {
        return;
    }
    g_string_free(parser->text, TRUE);
    g_string_free(parser->spelling, TRUE);
    g_string_free(parser->owner, TRUE);
    g_ptr_array_unref(parser->strings);
    g_array_unref(parser->frames);
    g_free(parser);
}

static const char *keep_spelling(pm_name_parser *parser) {
    char *copy = g_strndup(parser->spelling->str, parser->spelling->len);
    g_ptr_array_add(parser->strings, copy);
    return copy;
}

// Adds a frame named by the current spelling. The pointer is valid until the next one is added.
static pm_name_frame *add_frame(pm_name_parser *parser) {
    pm_name_frame frame = {.name = keep_spelling(parser)};
    frame.signature = frame.name;
    g_array_append_val(parser->frames, frame);
    return &g_array_index(parser->frames, pm_name_frame, parser->frames->len - 1);
}

static pm_name_frame *add_method(pm_name_parser *parser, const char *owner, const char *owner_end,
                                 const char *method, const char *method_end) {
    g_string_truncate(parser->owner, 0);
    pm_name_append_class(parser->owner, owner, (size_t)(owner_end - owner));
    g_string_assign(parser->spelling, parser->owner->str);
    g_string_append_c(parser->spelling, '.');
    pm_name_append_text(parser->spelling, method, (size_t)(method_end - method));
    return add_frame(parser);
}

// Each take_ function returns the end of what it took, which is `at` when the part is absent.

static const char *take_descriptor(pm_name_parser *parser, pm_name_frame *frame, const char *at) {
    size_t left = parser->text->len - (size_t)(at - parser->text->str);
    size_t size = pm_name_append_parameters(parser->spelling, at, left);
    if (size > 0) {
        frame->signature = keep_spelling(parser);
    }
    return at + size;
}

// The line in `(Map.java:12)` is the method's first, not the sampled one, so it is left out.
static const char *take_source(pm_name_parser *parser, pm_name_frame *frame, const char *at) {
    const char *colon = *at == '(' ? strchr(at, ':') : NULL;
    const char *close = colon != NULL ? colon + 1 + strspn(colon + 1, "-0123456789") : NULL;
    if (close == NULL || *close != ')') {
        return at;
    }
    g_autofree char *file = g_strndup(at + 1, (size_t)(colon - at - 1));
    g_string_truncate(parser->spelling, 0);
    pm_name_append_file(parser->spelling, parser->owner->str, file);
    frame->file = keep_spelling(parser);
    return close + 1;
}

static const char *take_mark(const char *at) {
    bool marked = at[0] == '_' && at[1] == '[' && g_ascii_isalnum(at[2]) && at[3] == ']';
    return marked ? at + 4 : at;
}

// The end of the class that starts a class-first spelling, with the start of its method; or null.
static const char *find_class_end(const char *text, const char **method) {
    const char *end = text + strcspn(text, ":;( []<>");
    if (end == text) {
        return NULL;
    }
    if (*end == ';' && *text == 'L') {
        end++;
        *method = end + (g_str_has_prefix(end, "::") ? 2 : *end == '.');
        return end;
    }
    *method = g_str_has_prefix(end, "::") ? end + 2 : NULL;
    return *method != NULL ? end : NULL;
}

// Methods of other JVM languages can hold spaces, so ` in ` joins only when a class follows.
static bool is_in_root(const char *at) {
    const char *method = NULL;
    return at[0] == ' ' && g_str_has_prefix(at, " in ") && find_class_end(at + 4, &method) != NULL;
}

static const char *find_method_end(const char *at) {
    while (*at != '\0' && strchr("(;:", *at) == NULL && !(at[0] == '-' && at[1] == '>') &&
           take_mark(at) == at && !is_in_root(at)) {
        at++;
    }
    return at;
}

// Returns the end of the frame, or null when there is none.
static const char *read_class_first(pm_name_parser *parser, const char *text) {
    const char *method = NULL;
    const char *class_end = find_class_end(text, &method);
    const char *at = class_end != NULL ? find_method_end(method) : NULL;
    if (at == NULL || at == method) {
        return NULL;
    }
    pm_name_frame *frame = add_method(parser, text, class_end, method, at);
    const char *end = take_source(parser, frame, take_descriptor(parser, frame, at));
    // Early perf-map-agent cut long names short, mostly inside the descriptor.
    if (end == at && *at == '(' && class_end[-1] == ';' && strpbrk(at, ": ") == NULL) {
        return at + strlen(at);
    }
    return take_mark(end);
}

static bool read_chain(pm_name_parser *parser) {
    const char *at = parser->text->str;
    while (parser->frames->len < PM_NAME_MAX_FRAMES &&
           (at = read_class_first(parser, at)) != NULL) {
        if (*at == '\0') {
            return true;
        }
        if (parser->frames->len == 1 && is_in_root(at)) {
            at = read_class_first(parser, at + 4);
            if (at == NULL || *at != '\0') {
                return false;
            }
            pm_name_frame inlined = g_array_index(parser->frames, pm_name_frame, 0);
            g_array_remove_index(parser->frames, 0);
            g_array_append_val(parser->frames, inlined);
            return true;
        }
        if (*at != ';' && !g_str_has_prefix(at, "->")) {
            return false;
        }
        at += *at == ';' ? 1 : 2;
    }
    return false;
}

// perf's demangler used to put this word before every class.
static const char *take_class_word(const char *at) {
    return g_str_has_prefix(at, "class ") ? at + strlen("class ") : at;
}

// `(int, java.lang.String[])`
static const char *take_types(pm_name_parser *parser, pm_name_frame *frame, const char *open) {
    const char *at = open;
    g_string_append_c(parser->spelling, '(');
    while (*at == '(' || *at == ',') {
        g_string_append(parser->spelling, *at == ',' ? ", " : "");
        const char *type = take_class_word(at + 1 + (at[1] == ' '));
        const char *brackets = type + strcspn(type, "[,() ;");
        at = brackets + strspn(brackets, "[]");
        pm_name_append_class(parser->spelling, type, (size_t)(brackets - type));
        g_string_append_len(parser->spelling, brackets, at - brackets);
    }
    if (*at != ')') {
        return open;
    }
    g_string_append_c(parser->spelling, ')');
    frame->signature = keep_spelling(parser);
    return at + 1;
}

// A dot alone does not make a name Java's. By convention, a class starts with a capital.
static bool looks_like_class(const char *owner, const char *end) {
    const char *dot = memrchr(owner, '.', (size_t)(end - owner));
    const char *simple = dot != NULL ? dot + 1 : owner;
    return g_ascii_isupper(*simple) || strpbrk(owner, "/$") != NULL;
}

static bool read_source_like(pm_name_parser *parser) {
    const char *text = take_class_word(parser->text->str);
    const char *end = find_method_end(text);
    const char *dot = memrchr(text, '.', (size_t)(end - text));
    if (dot == NULL || dot + 1 == end) {
        return false;
    }
    const char *space = memchr(text, ' ', (size_t)(dot - text));
    const char *owner = space != NULL ? take_class_word(space + 1) : text;
    if (owner >= dot || owner + strcspn(owner, " []<>") < dot || (space != NULL && *end != '(')) {
        return false;
    }
    if (*end == '\0' && (!looks_like_class(owner, dot) || strchr(dot, ' ') != NULL)) {
        return false;
    }
    pm_name_frame *frame = add_method(parser, owner, dot, dot + 1, end);
    const char *at = take_descriptor(parser, frame, end);
    if (at != end) {
        return *at == '\0' || *at == '_';
    }
    return *take_mark(*at == '(' ? take_types(parser, frame, at) : at) == '\0';
}

// V8 writes `JS:*name file:1:2`, with some twenty other tags, and Python `py::name:file`.
static bool is_of_other_runtime(const char *text) {
    const char *colon = text + strspn(text, G_CSET_a_2_z G_CSET_A_2_Z);
    return colon > text && colon[0] == ':' &&
           (colon[1] != ':' || (g_str_has_prefix(text, "py::") && strchr(colon + 2, ':') != NULL));
}

static bool read_method(pm_name_parser *parser) {
    if (read_chain(parser)) {
        return true;
    }
    g_array_set_size(parser->frames, 0);
    return read_source_like(parser);
}

pm_name pm_name_parse(pm_name_parser *parser, const char *text, size_t size) {
    g_ptr_array_set_size(parser->strings, 0);
    g_array_set_size(parser->frames, 0);
    g_string_truncate(parser->text, 0);
    pm_name_append_text(parser->text, text, size);

    pm_code_kind kind = is_of_other_runtime(parser->text->str) ? PM_CODE_OTHER : PM_CODE_METHOD;
    if (kind == PM_CODE_OTHER) {
        g_string_assign(parser->spelling, parser->text->str);
        add_frame(parser);
    } else if (!read_method(parser)) {
        g_array_set_size(parser->frames, 0);
        g_string_truncate(parser->spelling, 0);
        kind = pm_name_append_stub(parser->spelling, parser->text->str, parser->text->len);
        add_frame(parser);
    }
    return (pm_name){kind, &g_array_index(parser->frames, pm_name_frame, 0), parser->frames->len};
}
