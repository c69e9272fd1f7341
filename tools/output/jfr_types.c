// The layout is that which the JDK's jdk.jfr.internal.MetadataReader reads. The jdk.* types have
// the JDK's names and order of fields. Where the JDK has no type, profiler.* are async-profiler's.
#include "output/jfr_types.h"

#include <stdbool.h>
#include <string.h>

#define MAX_FIELDS 9
#define UTF8_STRING 3
#define SEVEN_BIT_BYTES 8

typedef enum { PLAIN, POOLED, ARRAY, MOMENT, SPAN, BYTES } field_form;

typedef struct {
    const char *name;
    pm_jfr_type type;
    field_form form;
} field;

typedef struct {
    const char *name;
    field fields[MAX_FIELDS];
    const char *label, *category; // of an event
} type;

#define START                                                                                      \
    { "startTime", PM_JFR_LONG, MOMENT }
#define DURATION                                                                                   \
    { "duration", PM_JFR_LONG, SPAN }
#define THREAD                                                                                     \
    { "eventThread", PM_JFR_THREAD, POOLED }
#define SAMPLED_THREAD                                                                             \
    { "sampledThread", PM_JFR_THREAD, POOLED }
#define STACK                                                                                      \
    { "stackTrace", PM_JFR_STACK_TRACE, POOLED }
#define STATE                                                                                      \
    { "state", PM_JFR_THREAD_STATE, POOLED }
#define ADDRESS                                                                                    \
    { "address", PM_JFR_LONG, PLAIN }
#define SYMBOL_NAME                                                                                \
    { "name", PM_JFR_SYMBOL, POOLED }

static const type types[PM_JFR_TYPE_COUNT] = {
    [PM_JFR_BOOLEAN] = {.name = "boolean"},
    [PM_JFR_INT] = {.name = "int"},
    [PM_JFR_LONG] = {.name = "long"},
    [PM_JFR_STRING] = {.name = "java.lang.String"},
    [PM_JFR_THREAD] = {"java.lang.Thread", .fields = {{"osName", PM_JFR_STRING, PLAIN},
                                                      {"osThreadId", PM_JFR_LONG, PLAIN},
                                                      {"javaName", PM_JFR_STRING, PLAIN},
                                                      {"javaThreadId", PM_JFR_LONG, PLAIN},
                                                      {"group", PM_JFR_THREAD_GROUP, POOLED},
                                                      {"virtual", PM_JFR_BOOLEAN, PLAIN}}},
    [PM_JFR_THREAD_GROUP] = {"jdk.types.ThreadGroup",
                             .fields = {{"parent", PM_JFR_THREAD_GROUP, POOLED},
                                        {"name", PM_JFR_STRING, PLAIN}}},
    [PM_JFR_THREAD_STATE] = {"jdk.types.ThreadState", .fields = {{"name", PM_JFR_STRING, PLAIN}}},
    [PM_JFR_CLASS] = {"java.lang.Class", .fields = {{"classLoader", PM_JFR_CLASS_LOADER, POOLED},
                                                    SYMBOL_NAME,
                                                    {"package", PM_JFR_PACKAGE, POOLED},
                                                    {"modifiers", PM_JFR_INT, PLAIN}}},
    [PM_JFR_CLASS_LOADER] = {"jdk.types.ClassLoader",
                             .fields = {{"type", PM_JFR_CLASS, POOLED}, SYMBOL_NAME}},
    [PM_JFR_PACKAGE] = {"jdk.types.Package",
                        .fields = {SYMBOL_NAME, {"exported", PM_JFR_BOOLEAN, PLAIN}}},
    [PM_JFR_SYMBOL] = {"jdk.types.Symbol", .fields = {{"string", PM_JFR_STRING, PLAIN}}},
    [PM_JFR_METHOD] = {"jdk.types.Method", .fields = {{"type", PM_JFR_CLASS, POOLED},
                                                      SYMBOL_NAME,
                                                      {"descriptor", PM_JFR_SYMBOL, POOLED},
                                                      {"modifiers", PM_JFR_INT, PLAIN},
                                                      {"hidden", PM_JFR_BOOLEAN, PLAIN}}},
    [PM_JFR_FRAME_TYPE] = {"jdk.types.FrameType",
                           .fields = {{"description", PM_JFR_STRING, PLAIN}}},
    [PM_JFR_STACK_FRAME] = {"jdk.types.StackFrame",
                            .fields = {{"method", PM_JFR_METHOD, POOLED},
                                       {"lineNumber", PM_JFR_INT, PLAIN},
                                       {"bytecodeIndex", PM_JFR_INT, PLAIN},
                                       {"type", PM_JFR_FRAME_TYPE, POOLED}}},
    [PM_JFR_STACK_TRACE] = {"jdk.types.StackTrace",
                            .fields = {{"truncated", PM_JFR_BOOLEAN, PLAIN},
                                       {"frames", PM_JFR_STACK_FRAME, ARRAY}}},
    [PM_JFR_OLD_OBJECT] = {"jdk.types.OldObject",
                           .fields = {ADDRESS,
                                      {"type", PM_JFR_CLASS, POOLED},
                                      {"description", PM_JFR_STRING, PLAIN}}},

    [PM_JFR_CONTENT_TYPE] = {.name = "jdk.jfr.ContentType"},
    [PM_JFR_LABEL] = {"jdk.jfr.Label", .fields = {{"value", PM_JFR_STRING, PLAIN}}},
    [PM_JFR_CATEGORY] = {"jdk.jfr.Category", .fields = {{"value", PM_JFR_STRING, ARRAY}}},
    [PM_JFR_TIMESTAMP] = {"jdk.jfr.Timestamp", .fields = {{"value", PM_JFR_STRING, PLAIN}}},
    [PM_JFR_TIMESPAN] = {"jdk.jfr.Timespan", .fields = {{"value", PM_JFR_STRING, PLAIN}}},
    [PM_JFR_DATA_AMOUNT] = {"jdk.jfr.DataAmount", .fields = {{"value", PM_JFR_STRING, PLAIN}}},

    [PM_JFR_EXECUTION_SAMPLE] = {"jdk.ExecutionSample",
                                 .fields = {START, SAMPLED_THREAD, STACK, STATE},
                                 "Method Profiling Sample", "Java Virtual Machine"},
    [PM_JFR_WALL_CLOCK_SAMPLE] = {"profiler.WallClockSample",
                                  .fields = {START,
                                             SAMPLED_THREAD,
                                             STACK,
                                             STATE,
                                             {"samples", PM_JFR_INT, PLAIN},
                                             {"timeSpan", PM_JFR_LONG, SPAN}},
                                  "Wall Clock Sample", "Profiler"},
    [PM_JFR_MONITOR_ENTER] = {"jdk.JavaMonitorEnter",
                              .fields = {START,
                                         DURATION,
                                         THREAD,
                                         STACK,
                                         {"monitorClass", PM_JFR_CLASS, POOLED},
                                         {"previousOwner", PM_JFR_THREAD, POOLED},
                                         ADDRESS},
                              "Java Monitor Blocked", "Java Application"},
    [PM_JFR_THREAD_PARK] = {"jdk.ThreadPark",
                            .fields = {START,
                                       DURATION,
                                       THREAD,
                                       STACK,
                                       {"parkedClass", PM_JFR_CLASS, POOLED},
                                       {"timeout", PM_JFR_LONG, SPAN},
                                       {"until", PM_JFR_LONG, PLAIN},
                                       ADDRESS},
                            "Java Thread Park", "Java Application"},
    [PM_JFR_ALLOCATION_SAMPLE] = {"jdk.ObjectAllocationSample",
                                  .fields = {START,
                                             THREAD,
                                             STACK,
                                             {"objectClass", PM_JFR_CLASS, POOLED},
                                             {"weight", PM_JFR_LONG, BYTES}},
                                  "Object Allocation Sample", "Java Application"},
    [PM_JFR_OLD_OBJECT_SAMPLE] = {"jdk.OldObjectSample",
                                  .fields = {START,
                                             DURATION,
                                             THREAD,
                                             STACK,
                                             {"allocationTime", PM_JFR_LONG, MOMENT},
                                             {"objectSize", PM_JFR_LONG, BYTES},
                                             {"lastKnownHeapUsage", PM_JFR_LONG, BYTES},
                                             {"object", PM_JFR_OLD_OBJECT, POOLED}},
                                  "Old Object Sample", "Java Virtual Machine"},
    [PM_JFR_LIVE_OBJECT] = {"profiler.LiveObject",
                            .fields = {START,
                                       THREAD,
                                       STACK,
                                       {"objectClass", PM_JFR_CLASS, POOLED},
                                       {"allocationSize", PM_JFR_LONG, BYTES},
                                       {"allocationTime", PM_JFR_LONG, MOMENT}},
                            "Live Object", "Profiler"},
    [PM_JFR_MALLOC] = {"profiler.Malloc",
                       .fields = {START, THREAD, STACK, ADDRESS, {"size", PM_JFR_LONG, BYTES}},
                       "Native Allocation", "Profiler"},
    [PM_JFR_METHOD_TRACE] =
        {"jdk.MethodTrace",
         .fields = {START, DURATION, THREAD, STACK, {"method", PM_JFR_METHOD, POOLED}},
         "Method Trace", "Java Virtual Machine"},
    [PM_JFR_GC_PAUSE] = {"jdk.GCPhasePause",
                         .fields = {START,
                                    DURATION,
                                    THREAD,
                                    {"gcId", PM_JFR_INT, PLAIN},
                                    {"name", PM_JFR_STRING, PLAIN}},
                         "GC Phase Pause", "Java Virtual Machine"},
    [PM_JFR_OTHER_SAMPLE] = {"perfmap.Sample",
                             .fields = {START,
                                        THREAD,
                                        STACK,
                                        {"samples", PM_JFR_LONG, PLAIN},
                                        {"weight", PM_JFR_LONG, PLAIN},
                                        {"event", PM_JFR_SYMBOL, POOLED},
                                        {"unit", PM_JFR_SYMBOL, POOLED}},
                             "Sample", "Profiler"},
};

// As in LEB128, except that a ninth byte has eight bits.
void pm_jfr_put_number(GString *out, uint64_t number) {
    for (int i = 0; i < SEVEN_BIT_BYTES && number >= 0x80; i++, number >>= 7) {
        g_string_append_c(out, (char)(number | 0x80));
    }
    g_string_append_c(out, (char)number);
}

void pm_jfr_put_numbers(GString *out, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pm_jfr_put_number(out, numbers[i]);
    }
}

void pm_jfr_put_string(GString *out, const char *text) {
    g_string_append_c(out, UTF8_STRING);
    pm_jfr_put_number(out, strlen(text));
    g_string_append(out, text);
}

void pm_jfr_put_size(GString *out, size_t size) {
    size_t own = 1;
    while ((size + own) >> (7 * own) != 0) {
        own++;
    }
    pm_jfr_put_number(out, size + own);
}

// A tree of elements with attributes, whose texts are indices into a table that comes first.
typedef struct {
    GPtrArray *strings;
    GString *elements;
} metadata;

static void put_text(metadata *self, const char *text) {
    guint index = self->strings->len;
    if (!g_ptr_array_find_with_equal_func(self->strings, text, g_str_equal, &index)) {
        g_ptr_array_add(self->strings, g_strdup(text));
    }
    pm_jfr_put_number(self->elements, index);
}

// `attributes` has names and values in turn, and ends with a null name. The children must follow.
static void put_element(metadata *self, const char *name, const char *const *attributes,
                        size_t children) {
    size_t count = 0;
    while (attributes[2 * count] != NULL) {
        count++;
    }
    put_text(self, name);
    pm_jfr_put_number(self->elements, count);
    for (size_t i = 0; i < 2 * count; i++) {
        put_text(self, attributes[i]);
    }
    pm_jfr_put_number(self->elements, children);
}

// `value` is null for an annotation that has none.
static void put_annotation(metadata *self, pm_jfr_type annotation, const char *value) {
    g_autofree char *id = g_strdup_printf("%d", annotation);
    const char *key = types[annotation].fields[0].form == ARRAY ? "value-0" : "value";
    put_element(self, "annotation",
                (const char *[]){"class", id, value != NULL ? key : NULL, value, NULL}, 0);
}

static void put_field(metadata *self, const field *each) {
    static const struct {
        const char *attribute, *value;
        pm_jfr_type annotation;
        const char *unit;
    } forms[] = {
        [PLAIN] = {0},
        [POOLED] = {.attribute = "constantPool", "true"},
        [ARRAY] = {.attribute = "dimension", "1"},
        [MOMENT] = {.annotation = PM_JFR_TIMESTAMP, "TICKS"},
        [SPAN] = {.annotation = PM_JFR_TIMESPAN, "TICKS"},
        [BYTES] = {.annotation = PM_JFR_DATA_AMOUNT, "BYTES"},
    };
    g_autofree char *id = g_strdup_printf("%d", each->type);
    const char *attributes[] = {
        "name", each->name, "class", id, forms[each->form].attribute, forms[each->form].value,
        NULL};
    const char *unit = forms[each->form].unit;
    put_element(self, "field", attributes, unit != NULL ? 1 : 0);
    if (unit != NULL) {
        put_annotation(self, forms[each->form].annotation, unit);
    }
}

static void put_type(metadata *self, pm_jfr_type which) {
    const type *each = &types[which];
    size_t field_count = 0;
    while (each->fields[field_count].name != NULL) {
        field_count++;
    }
    g_autofree char *id = g_strdup_printf("%d", which);
    const char *attributes[] = {"name", each->name, "id", id, NULL, NULL, NULL};
    bool is_event = each->label != NULL;
    if (is_event || g_str_has_prefix(each->name, "jdk.jfr.")) {
        attributes[4] = "superType";
        attributes[5] = is_event ? "jdk.jfr.Event" : "java.lang.annotation.Annotation";
    } else if (field_count == 1) {
        attributes[4] = "simpleType";
        attributes[5] = "true";
    }
    bool is_content_type = which >= PM_JFR_TIMESTAMP && which <= PM_JFR_DATA_AMOUNT;
    put_element(self, "class", attributes, field_count + (is_event ? 2 : 0) + is_content_type);
    for (size_t i = 0; i < field_count; i++) {
        put_field(self, &each->fields[i]);
    }
    if (is_event) {
        put_annotation(self, PM_JFR_LABEL, each->label);
        put_annotation(self, PM_JFR_CATEGORY, each->category);
    } else if (is_content_type) {
        put_annotation(self, PM_JFR_CONTENT_TYPE, NULL);
    }
}

void pm_jfr_put_metadata(GString *out) {
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) elements = g_string_new(NULL);
    metadata self = {strings, elements};
    const char *const none[] = {NULL};
    put_element(&self, "root", none, 2);
    put_element(&self, "metadata", none, PM_JFR_TYPE_COUNT - PM_JFR_BOOLEAN);
    for (pm_jfr_type which = PM_JFR_BOOLEAN; which < PM_JFR_TYPE_COUNT; which++) {
        put_type(&self, which);
    }
    put_element(&self, "region", (const char *[]){"locale", "en_US", "gmtOffset", "0", NULL}, 0);

    g_autoptr(GString) event = g_string_new(NULL);
    // Its type, start, duration and id.
    const uint64_t head[] = {PM_JFR_METADATA, 0, 0, 1, strings->len};
    pm_jfr_put_numbers(event, head, G_N_ELEMENTS(head));
    for (guint i = 0; i < strings->len; i++) {
        pm_jfr_put_string(event, g_ptr_array_index(strings, i));
    }
    g_string_append_len(event, elements->str, (gssize)elements->len);
    pm_jfr_put_size(out, event->len);
    g_string_append_len(out, event->str, (gssize)event->len);
}
