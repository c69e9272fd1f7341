#include "class_rewrite.h"
#include "class_annotations.h"
#include "class_code.h"
#include "class_instruction.h"

#define MAGIC 0xcafebabeU

enum {
    FIRST_VERSION = 45 << 16 | 3, // before it, JVMs disagree about the layout of Code
    NEWEST_MAJOR_VERSION = 71,    // JDK 27
    HOOKS_VERSION = 52,
};

typedef struct {
    pm_class_method method;
    pm_class_reader whole; // the method_info structure
    pm_class_reader code;  // the contents of its Code attribute; `at` is null when it has none
} method_entry;

static void add_hook_constants(pm_class *owner) {
    pm_class_pool *pool = &owner->pool;
    uint32_t hooks = pm_class_pool_find_class(pool, pm_class_text_of(PM_HOOKS_CLASS));
    owner->hook = pm_class_pool_add_method(pool, hooks, PM_HOOK);
    owner->throwable = pm_class_pool_find_class(pool, pm_class_text_of("java/lang/Throwable"));
    owner->stack_overflow =
        pm_class_pool_find_class(pool, pm_class_text_of("java/lang/StackOverflowError"));
    owner->frames_name = pm_class_pool_add_text(pool, pm_class_text_of("StackMapTable"));
}

static void read_annotations(const pm_class_pool *pool, pm_class_reader list,
                             pm_class_method *method) {
    for (uint32_t count = pm_class_read(&list, 2); count > 0 && !list.failed; count--) {
        pm_class_text type = pm_class_pool_text(pool, pm_annotation_skip(&list));
        method->intrinsic |=
            pm_class_text_is(type, "Ljdk/internal/HotSpotIntrinsicCandidate;") ||
            pm_class_text_is(type, "Ljdk/internal/vm/annotation/IntrinsicCandidate;");
        method->switches_thread |=
            pm_class_text_is(type, "Ljdk/internal/vm/annotation/ChangesCurrentThread;") ||
            pm_class_text_is(type, "Ljdk/internal/vm/annotation/JvmtiMountTransition;") ||
            pm_class_text_is(type, "Ljdk/internal/vm/annotation/JvmtiHideEvents;");
    }
}

// Fields have the same layout as methods.
static method_entry read_member(const pm_class *owner, pm_class_reader *reader) {
    const pm_class_pool *pool = &owner->pool;
    method_entry entry = {.whole = *reader};
    entry.method.class_name = pm_class_pool_class_name(pool, owner->this_class);
    entry.method.access = pm_class_read(reader, 2);
    entry.method.name = pm_class_pool_text(pool, pm_class_read(reader, 2));
    entry.method.descriptor = pm_class_pool_text(pool, pm_class_read(reader, 2));
    for (uint32_t count = pm_class_read(reader, 2); count > 0 && !reader->failed; count--) {
        pm_class_text name = pm_class_pool_text(pool, pm_class_read(reader, 2));
        pm_class_reader contents = pm_class_split(reader, pm_class_read(reader, 4));
        if (pm_class_text_is(name, "Code")) {
            entry.code = contents;
        } else if (pm_class_text_is(name, "RuntimeVisibleAnnotations")) {
            read_annotations(pool, contents, &entry.method);
        }
    }
    entry.whole.left -= reader->left;
    return entry;
}

// Writes nothing when it returns a refusal.
static const char *write_traced_method(pm_class *owner, const method_entry *entry, uint32_t site,
                                       pm_buffer *out) {
    if (entry->code.at == NULL) {
        return (entry->method.access & PM_ACCESS_NATIVE) != 0 ? "it is native" : "it is abstract";
    }
    if (owner->major_version > NEWEST_MAJOR_VERSION) {
        return "its class file is of a newer version than perfmap knows";
    }
    // Each stack map frame before super() would have to list the fields that are still unset.
    if (owner->has_strict_field && pm_class_text_is(entry->method.name, "<init>")) {
        return "it is a constructor of a class with strict fields";
    }
    if (owner->hook == 0) {
        add_hook_constants(owner);
    }
    size_t before = out->size;
    size_t head = (size_t)(entry->code.at - entry->whole.at);
    pm_class_write_bytes(out, entry->whole.at, head);
    const char *refusal = pm_class_code_rewrite(owner, &entry->method, site, entry->code, out);
    if (refusal != NULL) {
        out->size = before;
        return refusal;
    }
    pm_class_end_attribute(out, before + head);
    pm_class_write_bytes(out, entry->code.at + entry->code.left,
                         entry->whole.left - head - entry->code.left);
    return NULL;
}

// Returns the number of methods that were rewritten.
static unsigned write_methods(pm_class *owner, pm_class_reader *reader, pm_class_chooser *chooser,
                              pm_buffer *out) {
    unsigned rewritten = 0;
    for (uint32_t count = pm_class_copy(reader, out, 2); count > 0 && !out->failed; count--) {
        method_entry entry = read_member(owner, reader);
        uint32_t site = 0;
        if (reader->failed) {
            break;
        }
        if (chooser->choose(chooser, &entry.method, &site)) {
            const char *refusal = write_traced_method(owner, &entry, site, out);
            chooser->report(chooser, site, refusal);
            if (refusal == NULL) {
                rewritten++;
                continue;
            }
        }
        pm_class_write_bytes(out, entry.whole.at, entry.whole.left);
    }
    return rewritten;
}

// Reads from the access flags to the end of the fields, and returns those bytes.
static pm_class_reader read_declaration(pm_class *owner, pm_class_reader *reader) {
    pm_class_reader declaration = *reader;
    pm_class_split(reader, 2);
    owner->this_class = pm_class_read(reader, 2);
    owner->super_class = pm_class_read(reader, 2);
    pm_class_split(reader, 2 * (uint64_t)pm_class_read(reader, 2)); // interfaces
    for (uint32_t count = pm_class_read(reader, 2); count > 0 && !reader->failed; count--) {
        owner->has_strict_field |=
            (read_member(owner, reader).method.access & PM_ACCESS_STRICT) != 0;
    }
    declaration.left -= reader->left;
    return declaration;
}

static bool is_attribute_list(pm_class_reader reader) {
    for (uint32_t count = pm_class_read(&reader, 2); count > 0 && !reader.failed; count--) {
        pm_class_split(&reader, 2);
        pm_class_split(&reader, pm_class_read(&reader, 4));
    }
    return !reader.failed && reader.left == 0;
}

// The pool comes first in the file but is complete last, so the methods wait in a buffer.
static const char *rewrite(pm_class *owner, pm_class_reader reader, pm_class_chooser *chooser,
                           pm_buffer *methods, pm_buffer *out) {
    uint32_t magic = pm_class_read(&reader, 4);
    uint32_t minor_version = pm_class_read(&reader, 2);
    owner->major_version = pm_class_read(&reader, 2);
    if (magic != MAGIC || !pm_class_pool_read(&owner->pool, &reader)) {
        return owner->pool.has_unknown_tag
                   ? "its class file has a kind of constant that perfmap does not know"
                   : PM_CODE_MALFORMED;
    }
    if ((owner->major_version << 16 | minor_version) < FIRST_VERSION) {
        return "its class file is older than version 45.3";
    }
    pm_class_reader declaration = read_declaration(owner, &reader);
    unsigned rewritten = write_methods(owner, &reader, chooser, methods);
    if (methods->failed) {
        return PM_CODE_NO_MEMORY;
    }
    if (!is_attribute_list(reader)) {
        return PM_CODE_MALFORMED;
    }
    if (rewritten > 0) {
        pm_class_write(out, 4, MAGIC);
        pm_class_write(out, 4, minor_version << 16 | owner->major_version);
        pm_class_pool_write(&owner->pool, out);
        pm_class_write_bytes(out, declaration.at, declaration.left);
        pm_class_write_bytes(out, methods->bytes, methods->size);
        pm_class_write_bytes(out, reader.at, reader.left);
    }
    return out->failed ? PM_CODE_NO_MEMORY : NULL;
}

const char *pm_class_rewrite(const uint8_t *bytes, size_t size, pm_class_chooser *chooser,
                             pm_buffer *out) {
    pm_class owner = {0};
    pm_buffer methods = {0};
    const char *refusal =
        rewrite(&owner, (pm_class_reader){bytes, size, false}, chooser, &methods, out);
    pm_class_pool_clear(&owner.pool);
    pm_buffer_free(&methods);
    return refusal;
}

static void write_member(pm_class_pool *pool, pm_buffer *out, uint32_t access, const char *name,
                         const char *descriptor) {
    pm_class_write(out, 2, access | PM_ACCESS_STATIC);
    pm_class_write(out, 2, pm_class_pool_add_text(pool, pm_class_text_of(name)));
    pm_class_write(out, 2, pm_class_pool_add_text(pool, pm_class_text_of(descriptor)));
}

// if (!on) return 0; return call(site, event, start);
static void write_hook_code(pm_class_pool *pool, uint32_t hooks, pm_buffer *out) {
    enum { SLOTS = 4, CALL_OFFSET = 8, LENGTH = 18, LONG = 1 };
    size_t code =
        pm_class_begin_attribute(out, pm_class_pool_add_text(pool, pm_class_text_of("Code")));
    pm_class_write(out, 4, SLOTS << 16 | SLOTS); // of the stack and the variables
    pm_class_write(out, 4, LENGTH);
    pm_class_write(out, 3,
                   PM_OP_GETSTATIC << 16 | pm_class_pool_add_field(pool, hooks, PM_HOOKS_ON));
    pm_class_write(out, 3, PM_OP_IFNE << 16 | (CALL_OFFSET - 3));
    pm_class_write(out, 1, PM_OP_LCONST_0);
    pm_class_write(out, 1, PM_OP_IRETURN + LONG);
    pm_class_write(out, 2, PM_OP_ILOAD << 8 | 0);
    pm_class_write(out, 2, PM_OP_ILOAD << 8 | 1);
    pm_class_write(out, 2, (PM_OP_ILOAD + LONG) << 8 | 2);
    pm_class_write(
        out, 3, PM_OP_INVOKESTATIC << 16 | pm_class_pool_add_method(pool, hooks, PM_HOOK_NATIVE));
    pm_class_write(out, 1, PM_OP_IRETURN + LONG);
    pm_class_write(out, 2, 0); // handlers
    pm_class_write(out, 2, 1); // attributes
    size_t frames = pm_class_begin_attribute(
        out, pm_class_pool_add_text(pool, pm_class_text_of("StackMapTable")));
    pm_class_write(out, 2, 1);
    pm_class_write(out, 1, CALL_OFFSET); // the same frame as at the start
    pm_class_end_attribute(out, frames);
    pm_class_end_attribute(out, code);
}

void pm_class_write_hooks(pm_buffer *out) {
    pm_class_pool pool = {0};
    pm_buffer rest = {0};
    uint32_t hooks = pm_class_pool_find_class(&pool, pm_class_text_of(PM_HOOKS_CLASS));
    pm_class_write(&rest, 2, PM_ACCESS_PUBLIC | PM_ACCESS_FINAL);
    pm_class_write(&rest, 2, hooks);
    pm_class_write(&rest, 2, pm_class_pool_find_class(&pool, pm_class_text_of("java/lang/Object")));
    pm_class_write(&rest, 2, 0); // interfaces
    pm_class_write(&rest, 2, 1); // fields
    write_member(&pool, &rest, PM_ACCESS_PRIVATE, PM_HOOKS_ON);
    pm_class_write(&rest, 2, 0); // its attributes
    pm_class_write(&rest, 2, 2); // methods
    write_member(&pool, &rest, PM_ACCESS_PRIVATE | PM_ACCESS_NATIVE, PM_HOOK_NATIVE);
    pm_class_write(&rest, 2, 0); // its attributes
    write_member(&pool, &rest, PM_ACCESS_PUBLIC, PM_HOOK);
    pm_class_write(&rest, 2, 1); // its attributes
    write_hook_code(&pool, hooks, &rest);
    pm_class_write(&rest, 2, 0); // attributes

    pm_class_write(out, 4, MAGIC);
    pm_class_write(out, 4, HOOKS_VERSION);
    pm_class_pool_write(&pool, out);
    pm_class_write_bytes(out, rest.bytes, rest.size);
    out->failed |= rest.failed;
    pm_class_pool_clear(&pool);
    pm_buffer_free(&rest);
}
