#include "jit/names.h"

#include "perfmap/unwind.h"
#include "perfmap/utf8.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define PYROSCOPE_SERIAL "_" // what it leaves of a number
#define ALPHANUMERICS DIGITS G_CSET_a_2_z G_CSET_A_2_Z

// Generated classes are numbered in the order of their making, or given a random suffix.
static const struct {
    const char *stem, *joint, *serial;
} generated_classes[] = {
    {"$$Lambda", "$", DIGITS},
    {"$$Lambda", "$", PYROSCOPE_SERIAL},
    {"$$Lambda", "", PYROSCOPE_SERIAL},
    {"reflect.GeneratedMethodAccessor", "", PYROSCOPE_SERIAL},
    {"LambdaForm$MH", "", DIGITS},
    {"LambdaForm$DMH", "", DIGITS},
    {"LambdaForm$BMH", "", DIGITS},
    {"reflect.GeneratedMethodAccessor", "", DIGITS},
    {"reflect.GeneratedConstructorAccessor", "", DIGITS},
    {"reflect.GeneratedSerializationConstructorAccessor", "", DIGITS},
    {"$Proxy", "", DIGITS},
    {"jdk.proxy", "", DIGITS},
    {"jdk.MHProxy", "", DIGITS},
    {"ByCGLIB", "$$", HEX_DIGITS},
    {"BySpringCGLIB", "$$", HEX_DIGITS},
    {"ByGuice", "$$", HEX_DIGITS},
    {"$ByteBuddy", "$", ALPHANUMERICS},
    {"$HibernateProxy", "$", ALPHANUMERICS},
    {"$MockitoMock", "$", ALPHANUMERICS},
};

void pm_name_append_text(GString *out, const char *text, size_t size) {
    size_t start = out->len;
    g_string_append_len(out, text, (gssize)size);
    if (g_utf8_validate_len(out->str + start, size, NULL)) {
        return;
    }
    size = pm_utf8_from_modified(out->str + start, size);
    g_autofree char *valid = g_utf8_make_valid(out->str + start, (gssize)size);
    g_string_truncate(out, start);
    g_string_append(out, valid);
}

static void erase(GString *out, const char *at, size_t size) {
    g_string_erase(out, at - out->str, (gssize)size);
}

// A hidden class's name ends in its address, and a class spun for a hidden class repeats that.
static void erase_addresses(GString *out, size_t start) {
    for (char *at = out->str + start; (at = strstr(at, "0x")) != NULL;) {
        size_t digits = strspn(at + 2, HEX_DIGITS);
        if (digits >= 8 && at > out->str + start && strchr("._+", at[-1]) != NULL) {
            erase(out, --at, digits + 3);
        } else {
            at += 2;
        }
    }
}

// JDK 8 ends an anonymous class's name with its identity hash, in decimal.
static void erase_hash(GString *out, size_t start) {
    const char *dot = strrchr(out->str + start, '.');
    size_t digits = dot != NULL ? strspn(dot + 1, DIGITS) : 0;
    if (digits >= 4 && dot[1 + digits] == '\0') {
        erase(out, dot, digits + 1);
    }
}

static void erase_serials(GString *out, size_t start) {
    for (size_t i = 0; i < G_N_ELEMENTS(generated_classes); i++) {
        const char *stem = generated_classes[i].stem;
        const char *joint = generated_classes[i].joint;
        for (char *at = out->str + start; (at = strstr(at, stem)) != NULL;) {
            at += strlen(stem);
            size_t before = strlen(joint);
            if (strncmp(at, joint, before) != 0) {
                continue;
            }
            size_t size = strspn(at + before, generated_classes[i].serial);
            if (size > 0 && !g_ascii_isalnum(at[before + size])) {
                erase(out, at, before + size);
            }
        }
    }
}

void pm_name_append_class(GString *out, const char *name, size_t size) {
    if (size >= 2 && name[0] == 'L' && name[size - 1] == ';') {
        name++;
        size -= 2;
    }
    size_t start = out->len;
    pm_name_append_text(out, name, size);
    g_strdelimit(out->str + start, "/", '.');
    // Everything that is erased has a digit or stands for one, or is a random suffix after `$`.
    if (strpbrk(out->str + start, DIGITS "$" PYROSCOPE_SERIAL) != NULL) {
        erase_addresses(out, start);
        erase_hash(out, start);
        erase_serials(out, start);
    }
}

static const char *primitive_name(char code) {
    static const char codes[] = "BCDFIJSVZ";
    static const char *const names[] = {"byte", "char",  "double", "float",  "int",
                                        "long", "short", "void",   "boolean"};
    const char *found = memchr(codes, code, G_N_ELEMENTS(names));
    return found != NULL ? names[found - codes] : NULL;
}

// Appends the field descriptor at `at`, and returns its end; null when it is malformed.
static const char *append_type(GString *out, const char *at, const char *end) {
    size_t dimensions = 0;
    for (; at < end && *at == '['; at++) {
        dimensions++;
    }
    if (at == end) {
        return NULL;
    }
    const char *last = *at == 'L' ? memchr(at, ';', (size_t)(end - at)) : at;
    if (last != NULL && last > at) {
        pm_name_append_class(out, at, (size_t)(last + 1 - at));
    } else if (primitive_name(*at) != NULL) {
        g_string_append(out, primitive_name(*at));
    } else {
        return NULL;
    }
    while (dimensions-- > 0) {
        g_string_append(out, "[]");
    }
    return last + 1;
}

void pm_name_append_type(GString *out, const char *signature) {
    size_t start = out->len;
    const char *end = signature + strlen(signature);
    if (append_type(out, signature, end) != end) {
        pm_name_append_class(g_string_truncate(out, start), signature, strlen(signature));
    }
}

size_t pm_name_append_parameters(GString *out, const char *text, size_t size) {
    if (size == 0 || text[0] != '(') {
        return 0;
    }
    size_t start = out->len;
    const char *end = text + size;
    const char *at = text + 1;
    g_string_append_c(out, '(');
    while (at != NULL && at < end && *at != ')') {
        g_string_append(out, at > text + 1 ? ", " : "");
        at = append_type(out, at, end);
    }
    g_string_append_c(out, ')');
    size_t without_result = out->len;
    at = at != NULL && at < end ? append_type(out, at + 1, end) : NULL;
    g_string_truncate(out, at != NULL ? without_result : start);
    return at != NULL ? (size_t)(at - text) : 0;
}

void pm_name_append_method(GString *out, const char *class_signature, const char *method,
                           const char *descriptor) {
    pm_name_append_class(out, class_signature, strlen(class_signature));
    g_string_append_c(out, '.');
    pm_name_append_text(out, method, strlen(method));
    if (descriptor != NULL) {
        pm_name_append_parameters(out, descriptor, strlen(descriptor));
    }
}

void pm_name_append_file(GString *out, const char *class_signature, const char *source_file) {
    size_t start = out->len;
    pm_name_append_class(out, class_signature, strlen(class_signature));
    const char *dot = strrchr(out->str + start, '.');
    g_string_truncate(out, dot != NULL ? (size_t)(dot + 1 - out->str) : start);
    g_strdelimit(out->str + start, ".", '/');
    pm_name_append_text(out, source_file, strlen(source_file));
}

pm_code_kind pm_name_append_stub(GString *out, const char *name, size_t size) {
    // There is an adapter for each shape of arguments: `I2C/C2I adapters(0xbba0)@0x00007f3c6c00`.
    static const char adapters[] = "I2C/C2I adapters";
    size_t start = out->len;
    pm_name_append_text(out, name, size);
    const char *address = strstr(out->str + start, "@0x");
    if (g_str_has_prefix(out->str + start, adapters) || pm_is_cached_adapter(out->str + start)) {
        g_string_append(g_string_truncate(out, start), adapters);
    } else if (address != NULL) {
        g_string_truncate(out, (size_t)(address - out->str));
    }
    return strcmp(out->str + start, "Interpreter") == 0 ? PM_CODE_INTERPRETER : PM_CODE_STUB;
}
