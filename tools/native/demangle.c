#include "native/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <demangle.h>

// Back-references let a short symbol expand exponentially. Longer names stay mangled.
enum { MAX_DEMANGLED_SIZE = 16 * 1024 };

static const char plt_suffix[] = "@plt";

typedef int demangler(const char *, int, demangle_callbackref, void *);

typedef struct {
    GString *text;
    jmp_buf too_long;
} demangled;

static void collect(const char *piece, size_t size, void *data) {
    demangled *result = data;
    if (result->text->len + size > MAX_DEMANGLED_SIZE) {
        longjmp(result->too_long, 1);
    }
    g_string_append_len(result->text, piece, (gssize)size);
}

static bool demangle_with(demangler *demangle, const char *symbol, GString *text) {
    demangled result = {.text = g_string_truncate(text, 0)};
    if (setjmp(result.too_long) != 0) {
        return false;
    }
    return demangle(symbol, DMGL_NO_OPTS, collect, &result) != 0;
}

// libiberty counts through the lifetimes of a Rust `for<...>` even where it prints nothing, so a
// huge number there would never end. It follows `FG` or `DG`, in base 62 and ending in `_`.
static bool has_huge_binder(const char *symbol) {
    for (const char *at = symbol + 1; (at = strchr(at, 'G')) != NULL; at++) {
        size_t digits = strspn(at + 1, G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z);
        if ((at[-1] == 'F' || at[-1] == 'D') && digits > 4 && at[1 + digits] == '_') {
            return true;
        }
    }
    return false;
}

// Rust goes first, because its older names are also valid C++ ones, with a hash at the end.
static bool demangle(GString *name) {
    if (name->len > MAX_DEMANGLED_SIZE ||
        (g_str_has_prefix(name->str, "_R") ? has_huge_binder(name->str)
                                           : !g_str_has_prefix(name->str, "_Z"))) {
        return false;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (!demangle_with(rust_demangle_callback, name->str, text) &&
        !demangle_with(cplus_demangle_v3_callback, name->str, text)) {
        return false;
    }
    g_string_assign(name, text->str);
    return true;
}

static bool cut_suffix(GString *name, const char *suffix) {
    size_t size = strlen(suffix);
    if (name->len <= size || strcmp(name->str + name->len - size, suffix) != 0) {
        return false;
    }
    g_string_truncate(name, name->len - size);
    return true;
}

static void cut_at(GString *name, const char *at) {
    if (at != NULL && at > name->str) {
        g_string_truncate(name, (size_t)(at - name->str));
    }
}

// `@GLIBC_2.2.5` or `@@GLIBC_2.34`
static void cut_version(GString *name) {
    const char *at = strchr(name->str, '@');
    if (at != NULL && at[strspn(at, "@._-" G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z)] == '\0') {
        cut_at(name, at);
    }
}

// Whether a compiler added the text from `dot` on. Go's names have dots of their own.
static bool is_clone_suffix(const char *dot) {
    static const char *const numbered[] = {".isra.", ".constprop.", ".part.",   ".lto_priv.",
                                           ".cold.", ".clone.",     ".__uniq.", ".specialized.",
                                           ".llvm.", ".localalias."};
    for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++) {
        if (g_str_has_prefix(dot, numbered[i]) && g_ascii_isdigit(dot[strlen(numbered[i])])) {
            return true;
        }
    }
    return strcmp(dot, ".cold") == 0 || strcmp(dot, ".localalias") == 0;
}

static void cut_clone_suffixes(GString *name) {
    cut_at(name, strstr(name->str, " [clone "));
    const char *dot = strchr(name->str, '.');
    while (dot != NULL && !is_clone_suffix(dot)) {
        dot = strchr(dot + 1, '.');
    }
    cut_at(name, dot);
}

// The bracket that matches the `)` at `close`, or null.
static const char *find_opening(const char *text, const char *close) {
    size_t depth = 0;
    for (const char *at = close + 1; at-- > text;) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0) {
            return at;
        }
    }
    return NULL;
}

// Only the last list goes: those of templates and of enclosing functions belong to the name.
static void cut_parameters(GString *name) {
    static const char call[] = "operator";
    const char *close = strrchr(name->str, ')');
    if (close == NULL || (close[1] != '\0' && close[1] != ' ') ||
        close[1 + strspn(close + 1, " &" G_CSET_a_2_z)] != '\0') {
        return;
    }
    const char *open = find_opening(name->str, close);
    size_t before = open != NULL ? (size_t)(open - name->str) : 0;
    bool is_call_operator = before >= strlen(call) && g_str_has_prefix(open - strlen(call), call) &&
                            (before == strlen(call) || *(open - strlen(call) - 1) == ':');
    if (!is_call_operator) {
        cut_at(name, open);
    }
}

char *pm_native_name(const char *symbol) {
    g_autoptr(GString) name = g_string_new(symbol);
    bool in_plt = cut_suffix(name, plt_suffix);
    cut_version(name);
    cut_clone_suffixes(name);
    // The demangler leaves the parameters of a thunk's target.
    if (!demangle(name) || strstr(name->str, "thunk to ") != NULL) {
        cut_parameters(name);
    }
    g_string_append(name, in_plt ? plt_suffix : "");
    return g_utf8_make_valid(name->str, (gssize)name->len);
}
