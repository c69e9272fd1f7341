#include "output/otlp_dictionary.h"

#include "base/interner.h"
#include "output/location.h"
#include "profile/role.h"

#include <string.h>

// For an entry's tag and length, and for the id that it has in pprof.
#define ENTRY_OVERHEAD 8
#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

enum { MAPPINGS, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, TABLE_COUNT };

typedef struct {
    GArray *entries; // ProtobufCBinaryData, which point into `indices`
    pm_interner indices;
} table;

struct pm_otlp_dictionary {
    const pm_labels *labels;
    unsigned style;
    table tables[TABLE_COUNT];
    size_t size;
    GString *packed; // the message being added
    pm_location_encoder *locations;
    size_t last_depth;          // of the last stack
    int32_t *function_of_label; // 0 until it is added
};

Otlp__Value pm_otlp_text(const char *text) {
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_TEXT;
    value.text = (char *)text;
    return value;
}

Otlp__Value pm_otlp_number(int64_t number) {
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_NUMBER;
    value.number = number;
    return value;
}

GString *pm_otlp_pack(const ProtobufCMessage *message, GString *out) {
    g_string_set_size(out, protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, (uint8_t *)out->str);
    return out;
}

static int32_t intern(pm_otlp_dictionary *self, int which, const char *bytes, size_t size) {
    table *into = &self->tables[which];
    uint32_t index = pm_interner_add(&into->indices, bytes, size);
    if (index == into->entries->len) {
        ProtobufCBinaryData entry = {size, (uint8_t *)pm_interner_text(&into->indices, index)};
        g_array_append_val(into->entries, entry);
        self->size += size + ENTRY_OVERHEAD;
    }
    return (int32_t)index;
}

static int32_t add_message(pm_otlp_dictionary *self, int which, const ProtobufCMessage *message) {
    const GString *packed = pm_otlp_pack(message, self->packed);
    return intern(self, which, packed->str, packed->len);
}

// The format prefers ids of the right length, all zero, to empty ones.
static void add_no_link(pm_otlp_dictionary *self) {
    uint8_t zeros[TRACE_ID_SIZE] = {0};
    Otlp__Link link = OTLP__LINK__INIT;
    link.trace_id = (ProtobufCBinaryData){TRACE_ID_SIZE, zeros};
    link.span_id = (ProtobufCBinaryData){SPAN_ID_SIZE, zeros};
    add_message(self, LINKS, &link.base);
}

int32_t pm_otlp_dictionary_add_string(pm_otlp_dictionary *dictionary, const char *text) {
    return intern(dictionary, STRINGS, text, strlen(text));
}

int32_t pm_otlp_dictionary_add_attribute(pm_otlp_dictionary *dictionary, const char *key,
                                         Otlp__Value value) {
    Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
    attribute.key = pm_otlp_dictionary_add_string(dictionary, key);
    attribute.value = &value;
    return add_message(dictionary, ATTRIBUTES, &attribute.base);
}

static int32_t add_function(pm_otlp_dictionary *self, const pm_label *label) {
    g_autofree char *name = pm_location_function(self->labels, label, self->style);
    Otlp__Function function = OTLP__FUNCTION__INIT;
    function.name = pm_otlp_dictionary_add_string(self, name);
    function.file =
        pm_otlp_dictionary_add_string(self, pm_labels_string(self->labels, label->file));
    return add_message(self, FUNCTIONS, &function.base);
}

static int32_t add_mapping(pm_otlp_dictionary *self, const pm_label *label) {
    Otlp__Mapping mapping = OTLP__MAPPING__INIT;
    mapping.file = pm_otlp_dictionary_add_string(self, pm_location_module(self->labels, label));
    return add_message(self, MAPPINGS, &mapping.base);
}

// In the words of OpenTelemetry's semantic conventions; null for what is no code.
static const char *frame_type(pm_frame_kind kind) {
    if (pm_is_java(kind)) {
        return "jvm";
    }
    if (kind == PM_FRAME_NATIVE || kind == PM_FRAME_JVM) {
        return "native";
    }
    return kind == PM_FRAME_KERNEL ? "kernel" : NULL;
}

static uint32_t add_location(const uint32_t *labels, size_t count, void *data) {
    pm_otlp_dictionary *self = data;
    g_autofree Otlp__Line *lines = g_new(Otlp__Line, count);
    g_autofree Otlp__Line **list = g_new(Otlp__Line *, count);
    for (size_t i = 0; i < count; i++) {
        const pm_label *frame = &self->labels->items[labels[i]];
        if (self->function_of_label[labels[i]] == 0) {
            self->function_of_label[labels[i]] = add_function(self, frame);
        }
        lines[i] = (Otlp__Line)OTLP__LINE__INIT;
        lines[i].function = self->function_of_label[labels[i]];
        lines[i].line = frame->line;
        list[i] = &lines[i];
    }

    const pm_label *label = &self->labels->items[labels[count - 1]];
    Otlp__Location location = OTLP__LOCATION__INIT;
    location.mapping = add_mapping(self, label);
    location.n_lines = count;
    location.lines = list;
    const char *type = frame_type(label->kind);
    int32_t attribute = 0;
    if (type != NULL) {
        attribute =
            pm_otlp_dictionary_add_attribute(self, "profile.frame.type", pm_otlp_text(type));
        location.n_attributes = 1;
        location.attributes = &attribute;
    }
    return (uint32_t)add_message(self, LOCATIONS, &location.base);
}

pm_otlp_dictionary *pm_otlp_dictionary_new(const pm_labels *labels, unsigned style) {
    pm_otlp_dictionary *self = g_new0(pm_otlp_dictionary, 1);
    self->labels = labels;
    self->style = style;
    self->packed = g_string_new(NULL);
    self->locations = pm_location_encoder_new(labels, add_location, self);
    self->function_of_label = g_new0(int32_t, labels->count);
    for (int i = 0; i < TABLE_COUNT; i++) {
        self->tables[i].entries = g_array_new(false, false, sizeof(ProtobufCBinaryData));
        pm_interner_init(&self->tables[i].indices);
        if (i == LINKS) {
            add_no_link(self);
        } else {
            intern(self, i, "", 0);
        }
    }
    return self;
}

void pm_otlp_dictionary_free(pm_otlp_dictionary *dictionary) {
    if (dictionary == NULL) {
        return;
    }
    for (int i = 0; i < TABLE_COUNT; i++) {
        g_array_unref(dictionary->tables[i].entries);
        pm_interner_clear(&dictionary->tables[i].indices);
    }
    g_string_free(dictionary->packed, true);
    pm_location_encoder_free(dictionary->locations);
    g_free(dictionary->function_of_label);
    g_free(dictionary);
}

int32_t pm_otlp_dictionary_add_stack(pm_otlp_dictionary *dictionary, const pm_step *steps,
                                     size_t count, size_t shared) {
    shared = MIN(shared, dictionary->last_depth);
    dictionary->last_depth = count;
    Otlp__Stack stack = OTLP__STACK__INIT;
    stack.locations =
        pm_location_encode(dictionary->locations, shared, steps + shared, count - shared);
    return add_message(dictionary, STACKS, &stack.base);
}

size_t pm_otlp_dictionary_size(const pm_otlp_dictionary *dictionary) {
    return dictionary->size;
}

static ProtobufCBinaryData *entries_of(const pm_otlp_dictionary *self, int which, size_t *count) {
    *count = self->tables[which].entries->len;
    return &g_array_index(self->tables[which].entries, ProtobufCBinaryData, 0);
}

Otlp__Dictionary pm_otlp_dictionary_message(const pm_otlp_dictionary *dictionary) {
    Otlp__Dictionary message = OTLP__DICTIONARY__INIT;
    message.mappings = entries_of(dictionary, MAPPINGS, &message.n_mappings);
    message.locations = entries_of(dictionary, LOCATIONS, &message.n_locations);
    message.functions = entries_of(dictionary, FUNCTIONS, &message.n_functions);
    message.links = entries_of(dictionary, LINKS, &message.n_links);
    message.strings = entries_of(dictionary, STRINGS, &message.n_strings);
    message.attributes = entries_of(dictionary, ATTRIBUTES, &message.n_attributes);
    message.stacks = entries_of(dictionary, STACKS, &message.n_stacks);
    return message;
}
