// The one spelling of Java names: `java.util.HashMap.get`, in valid UTF-8, without the addresses
// and serial numbers that differ between runs. Escaping is left to whoever writes the name.
#pragma once

#include "jit/jit.h"

G_BEGIN_DECLS

// These append to `out`. Their input is the JVM's modified UTF-8, or any other bytes.

// Text that needs no respelling, such as a thread's name.
void pm_name_append_text(GString *out, const char *text, size_t size);
// A class given as `Ljava/util/Map;`, `java/util/Map` or `java.util.Map`.
void pm_name_append_class(GString *out, const char *name, size_t size);
// `byte[]` for the type signature `[B`, and likewise any other; or else a class as above.
void pm_name_append_type(GString *out, const char *signature);
// `java.util.HashMap.get`; with a descriptor, `java.util.HashMap.put(java.lang.Object, int[])`.
void pm_name_append_method(GString *out, const char *class_signature, const char *method,
                           const char *descriptor);
// `java/util/HashMap.java`, from a class and its SourceFile attribute.
void pm_name_append_file(GString *out, const char *class_signature, const char *source_file);
// The name of code that HotSpot generated. Returns PM_CODE_INTERPRETER or PM_CODE_STUB.
pm_code_kind pm_name_append_stub(GString *out, const char *name, size_t size);

// The rest reads names as other programs write them: jcmd Compiler.perfmap, perf-map-agent and our
// agent with any options, jitdumps, perf's demangler, OpenJ9 and async-profiler.

// HotSpot inlines at most 100 levels, even when forced. A longer chain is kept as one name.
enum { PM_NAME_MAX_FRAMES = 256 };

typedef struct {
    const char *name;
    const char *signature; // the name with its parameters; just the name when they are not given
    const char *file;      // null when not given
} pm_name_frame;

typedef struct {
    // PM_CODE_OTHER is a name of V8's or Python's, kept as it is. PM_CODE_STUB is whatever is left.
    pm_code_kind kind;
    const pm_name_frame *frames; // outermost first; those after the first are inlined
    size_t count;                // at least 1, and more only for PM_CODE_METHOD
} pm_name;

// Belongs to one thread at a time.
typedef struct pm_name_parser pm_name_parser;

pm_name_parser *pm_name_parser_new(void);
void pm_name_parser_free(pm_name_parser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_name_parser, pm_name_parser_free)

// The answer is valid until the next call. Pass only names of generated code: a C++ function
// `Klass::name` cannot be told from a Java method.
pm_name pm_name_parse(pm_name_parser *parser, const char *text, size_t size);

// For the two files that implement this header.

// Appends `(int, a.B[])` for the method descriptor that starts `text`. Returns the descriptor's
// size, or 0, with nothing appended, when there is none.
size_t pm_name_append_parameters(GString *out, const char *text, size_t size);

G_END_DECLS
