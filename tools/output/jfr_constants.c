#include "output/jfr_constants.h"

#include "output/jfr_types.h"
#include "profile/role.h"

#include <string.h>

// The last three are async-profiler's. Its converter knows all by these numbers.
enum { INTERPRETED, COMPILED, INLINED, NATIVE, CPP, KERNEL, C1 };
static const char *const frame_types[] = {"Interpreted", "JIT compiled", "Inlined",    "Native",
                                          "C++",         "Kernel",       "C1 compiled"};
// In the order of pm_jfr_state. That converter tells CPU samples by the first.
static const char *const states[] = {"STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING"};

typedef struct {
    GString *entries;
    uint32_t count;
    GHashTable *ids; // by a name that tells the entries apart
} pool;

struct pm_jfr_constants {
    const pm_labels *labels;
    const GArray *threads;
    pool pools[PM_JFR_TYPE_COUNT];
    uint32_t *method_of_label, *id_of_thread;
};

// Returns the id. The entry's fields must follow.
static uint32_t start_entry(pool *into) {
    pm_jfr_put_number(into->entries, ++into->count);
    return into->count;
}

static uint32_t find(const pool *in, const char *name) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(in->ids, name));
}

static uint32_t add_entry(pool *into, const char *name, const uint64_t *fields, size_t count) {
    uint32_t id = start_entry(into);
    pm_jfr_put_numbers(into->entries, fields, count);
    g_hash_table_insert(into->ids, g_strdup(name), GUINT_TO_POINTER(id));
    return id;
}

static void add_names(pool *into, const char *const *names, uint32_t count, uint32_t first_id) {
    for (; into->count < count; into->count++) {
        pm_jfr_put_number(into->entries, first_id + into->count);
        pm_jfr_put_string(into->entries, names[into->count]);
    }
}

pm_jfr_constants *pm_jfr_constants_new(const pm_stacks *stacks) {
    pm_jfr_constants *self = g_new0(pm_jfr_constants, 1);
    self->labels = pm_stacks_labels(stacks);
    self->threads = pm_stacks_threads(stacks);
    self->method_of_label = g_new0(uint32_t, self->labels->count);
    self->id_of_thread = g_new0(uint32_t, self->threads->len);
    for (pool *each = self->pools; each < self->pools + PM_JFR_TYPE_COUNT; each++) {
        each->entries = g_string_new(NULL);
        each->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    add_names(&self->pools[PM_JFR_FRAME_TYPE], frame_types, G_N_ELEMENTS(frame_types), INTERPRETED);
    add_names(&self->pools[PM_JFR_THREAD_STATE], states, G_N_ELEMENTS(states), PM_JFR_ON_CPU);
    return self;
}

void pm_jfr_constants_free(pm_jfr_constants *constants) {
    if (constants == NULL) {
        return;
    }
    for (pool *each = constants->pools; each < constants->pools + PM_JFR_TYPE_COUNT; each++) {
        g_string_free(each->entries, true);
        g_hash_table_unref(each->ids);
    }
    g_free(constants->method_of_label);
    g_free(constants->id_of_thread);
    g_free(constants);
}

uint32_t pm_jfr_constants_add_symbol(pm_jfr_constants *constants, const char *text) {
    pool *symbols = &constants->pools[PM_JFR_SYMBOL];
    uint32_t id = find(symbols, text);
    if (id == 0) {
        id = add_entry(symbols, text, NULL, 0);
        pm_jfr_put_string(symbols->entries, text);
    }
    return id;
}

uint32_t pm_jfr_constants_add_thread(pm_jfr_constants *constants, uint32_t thread) {
    if (constants->id_of_thread[thread] == 0) {
        const pm_thread *about = &g_array_index(constants->threads, pm_thread, thread);
        const char *name =
            about->name != 0 ? pm_labels_string(constants->labels, about->name) : "unknown";
        pool *threads = &constants->pools[PM_JFR_THREAD];
        uint32_t id = constants->id_of_thread[thread] = start_entry(threads);
        pm_jfr_put_string(threads->entries, name);
        pm_jfr_put_number(threads->entries, about->tid);
        pm_jfr_put_string(threads->entries, name);
        // Java's own id is not known, but readers tell threads apart by it.
        const uint64_t rest[] = {id, 0, about->is_virtual != 0};
        pm_jfr_put_numbers(threads->entries, rest, G_N_ELEMENTS(rest));
    }
    return constants->id_of_thread[thread];
}

// `a.B[]` becomes `[La/B;`.
static void append_descriptor(GString *out, const char *type) {
    static const char *const primitives[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                             "Iint",     "Jlong", "Ffloat", "Ddouble"};
    g_autofree char *element = g_strdelimit(g_strdup(type), ".", '/');
    while (g_str_has_suffix(element, "[]")) {
        element[strlen(element) - 2] = '\0';
        g_string_append_c(out, '[');
    }
    for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++) {
        if (strcmp(element, primitives[i] + 1) == 0) {
            g_string_append_c(out, primitives[i][0]);
            return;
        }
    }
    g_string_append_printf(out, "L%s;", element);
}

static uint32_t add_package(pm_jfr_constants *self, const char *class_name) {
    const char *end = strrchr(class_name, '/');
    if (end == NULL || class_name[0] == '[') {
        return 0;
    }
    g_autofree char *name = g_strndup(class_name, (size_t)(end - class_name));
    pool *packages = &self->pools[PM_JFR_PACKAGE];
    const uint64_t fields[] = {pm_jfr_constants_add_symbol(self, name), true};
    uint32_t id = find(packages, name);
    return id != 0 ? id : add_entry(packages, name, fields, G_N_ELEMENTS(fields));
}

// The name is as in a class file.
static uint32_t add_class(pm_jfr_constants *self, const char *name) {
    pool *classes = &self->pools[PM_JFR_CLASS];
    uint32_t id = find(classes, name);
    if (id != 0) {
        return id;
    }
    uint32_t symbol = pm_jfr_constants_add_symbol(self, name);
    const uint64_t fields[] = {0, symbol, add_package(self, name), 0};
    return add_entry(classes, name, fields, G_N_ELEMENTS(fields));
}

uint32_t pm_jfr_constants_add_class(pm_jfr_constants *constants, const char *name) {
    g_autoptr(GString) internal = g_string_new(NULL);
    if (g_str_has_suffix(name, "[]")) {
        append_descriptor(internal, name);
    } else {
        g_strdelimit(g_string_append(internal, name)->str, ".", '/');
    }
    return add_class(constants, internal->str);
}

static uint32_t add_method(pm_jfr_constants *self, uint32_t class_id, const char *name,
                           const char *descriptor) {
    uint32_t name_id = pm_jfr_constants_add_symbol(self, name);
    uint32_t descriptor_id = pm_jfr_constants_add_symbol(self, descriptor);
    g_autofree char *key = g_strdup_printf("%u %u %u", class_id, name_id, descriptor_id);
    pool *methods = &self->pools[PM_JFR_METHOD];
    const uint64_t fields[] = {class_id, name_id, descriptor_id, 0, false};
    uint32_t id = find(methods, key);
    return id != 0 ? id : add_entry(methods, key, fields, G_N_ELEMENTS(fields));
}

// `a.B.run`, with `(int, a.C)` after it under --signatures. A profile has no return types.
static uint32_t add_java_method(pm_jfr_constants *self, const char *whole) {
    g_auto(GStrv) words = g_strsplit_set(whole, "(,)", -1);
    g_autoptr(GString) descriptor = g_string_new("(");
    for (char **parameter = words + 1; *parameter != NULL; parameter++) {
        if (*g_strstrip(*parameter) != '\0') {
            append_descriptor(descriptor, *parameter);
        }
    }
    g_string_append(descriptor, ")V");
    char *dot = strrchr(words[0], '.');
    if (dot == NULL) {
        return add_method(self, add_class(self, ""), words[0], descriptor->str);
    }
    *dot = '\0';
    return add_method(self, pm_jfr_constants_add_class(self, words[0]), dot + 1, descriptor->str);
}

// A native function's class is its library.
uint32_t pm_jfr_constants_add_method(pm_jfr_constants *constants, uint32_t label) {
    uint32_t *id = &constants->method_of_label[label];
    if (*id != 0) {
        return *id;
    }
    const pm_label *frame = &constants->labels->items[label];
    const char *name = pm_labels_string(constants->labels, frame->name);
    if (pm_is_java(frame->kind) && *name != '\0') {
        *id = add_java_method(constants, name);
    } else {
        const char *module = pm_labels_string(constants->labels, frame->module);
        const char *slash = strrchr(module, '/');
        *id = add_method(constants, add_class(constants, slash != NULL ? slash + 1 : module), name,
                         "()V");
    }
    return *id;
}

static unsigned frame_type(const pm_label *frame) {
    switch (frame->kind) {
    case PM_FRAME_COMPILED:
    case PM_FRAME_JAVA:
        return frame->mark == PM_MARK_C1 ? C1 : COMPILED;
    case PM_FRAME_INLINED:
        return INLINED;
    case PM_FRAME_INTERPRETED:
        return INTERPRETED;
    case PM_FRAME_JVM:
        return CPP;
    case PM_FRAME_KERNEL:
        return KERNEL;
    default:
        return NATIVE;
    }
}

void pm_jfr_constants_put_frame(uint32_t label, GString *out, void *constants) {
    pm_jfr_constants *self = constants;
    const pm_label *frame = &self->labels->items[label];
    const uint64_t fields[] = {pm_jfr_constants_add_method(self, label), frame->line, 0,
                               frame_type(frame)};
    pm_jfr_put_numbers(out, fields, G_N_ELEMENTS(fields));
}

uint32_t pm_jfr_constants_add_object(pm_jfr_constants *constants, uint32_t class_id) {
    pool *objects = &constants->pools[PM_JFR_OLD_OBJECT];
    uint32_t id = start_entry(objects);
    const uint64_t fields[] = {id, class_id}; // no address is known, but they must differ
    pm_jfr_put_numbers(objects->entries, fields, G_N_ELEMENTS(fields));
    pm_jfr_put_string(objects->entries, "");
    return id;
}

void pm_jfr_constants_put(const pm_jfr_constants *constants, const pm_jfr_stacks *stacks,
                          GString *out) {
    g_autoptr(GString) event = g_string_new(NULL);
    uint64_t used = pm_jfr_stacks_count(stacks) > 0;
    for (pm_jfr_type which = 0; which < PM_JFR_TYPE_COUNT; which++) {
        used += constants->pools[which].count > 0;
    }
    // Its type, start and duration, the distance to an earlier one, and its flags.
    const uint64_t head[] = {PM_JFR_CONSTANTS, 0, 0, 0, 1, used};
    pm_jfr_put_numbers(event, head, G_N_ELEMENTS(head));
    for (pm_jfr_type which = 0; which < PM_JFR_TYPE_COUNT; which++) {
        const pool *each = &constants->pools[which];
        if (each->count > 0) {
            pm_jfr_put_number(event, which);
            pm_jfr_put_number(event, each->count);
            g_string_append_len(event, each->entries->str, (gssize)each->entries->len);
        }
    }
    if (pm_jfr_stacks_count(stacks) > 0) {
        pm_jfr_put_number(event, PM_JFR_STACK_TRACE);
        pm_jfr_put_number(event, pm_jfr_stacks_count(stacks));
    }
    pm_jfr_put_size(out, event->len + pm_jfr_stacks_size(stacks));
    g_string_append_len(out, event->str, (gssize)event->len);
}
