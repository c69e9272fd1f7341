#include "output/otlp_dictionary.h"

#include "output/location.h"
#include "profile/role.h"

#include <string.h>

// For an entry's tag and length, and for the id that it has in pprof.
#define ENTRY_OVERHEAD 8
#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

enum { MAPPINGS, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, TABLE_COUNT };

typedef struct {
    GArray *entries;     // ProtobufCBinaryData, which point into the keys of `indices`
    GHashTable *indices; // by GBytes
} table;

struct pm_otlp_dictionary {
    const pm_labels *labels;
    unsigned style;
    table tables[TABLE_COUNT];
    size_t size;
    pm_tree chains;
    pm_table location_of_chain;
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

GBytes *pm_otlp_pack(const ProtobufCMessage *message) {
    uint8_t *packed = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
    return g_bytes_new_take(packed, protobuf_c_message_pack(message, packed));
}

// Takes the entry.
static int32_t intern(pm_otlp_dictionary *self, int which, GBytes *entry) {
    table *into = &self->tables[which];
    void *index = NULL;
    if (g_hash_table_lookup_extended(into->indices, entry, NULL, &index)) {
        g_bytes_unref(entry);
        return GPOINTER_TO_INT(index);
    }
    ProtobufCBinaryData data = {0};
    data.data = (uint8_t *)g_bytes_get_data(entry, &data.len);
    g_hash_table_insert(into->indices, entry, GUINT_TO_POINTER(into->entries->len));
    g_array_append_val(into->entries, data);
    self->size += data.len + ENTRY_OVERHEAD;
    return (int32_t)into->entries->len - 1;
}

// The format prefers ids of the right length, all zero, to empty ones.
static GBytes *no_link(void) {
    uint8_t zeros[TRACE_ID_SIZE] = {0};
    Otlp__Link link = OTLP__LINK__INIT;
    link.trace_id = (ProtobufCBinaryData){TRACE_ID_SIZE, zeros};
    link.span_id = (ProtobufCBinaryData){SPAN_ID_SIZE, zeros};
    return pm_otlp_pack(&link.base);
}

pm_otlp_dictionary *pm_otlp_dictionary_new(const pm_labels *labels, unsigned style) {
    pm_otlp_dictionary *self = g_new0(pm_otlp_dictionary, 1);
    self->labels = labels;
    self->style = style;
    pm_tree_init(&self->chains);
    for (int i = 0; i < TABLE_COUNT; i++) {
        self->tables[i].entries = g_array_new(false, false, sizeof(ProtobufCBinaryData));
        self->tables[i].indices =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
        intern(self, i, i == LINKS ? no_link() : g_bytes_new_static("", 0));
    }
    return self;
}

void pm_otlp_dictionary_free(pm_otlp_dictionary *dictionary) {
    if (dictionary == NULL) {
        return;
    }
    for (int i = 0; i < TABLE_COUNT; i++) {
        g_array_unref(dictionary->tables[i].entries);
        g_hash_table_unref(dictionary->tables[i].indices);
    }
    pm_tree_clear(&dictionary->chains);
    pm_table_clear(&dictionary->location_of_chain);
    g_free(dictionary);
}

int32_t pm_otlp_dictionary_add_string(pm_otlp_dictionary *dictionary, const char *text) {
    return intern(dictionary, STRINGS, g_bytes_new(text, strlen(text)));
}

int32_t pm_otlp_dictionary_add_attribute(pm_otlp_dictionary *dictionary, const char *key,
                                         Otlp__Value value) {
    Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
    attribute.key = pm_otlp_dictionary_add_string(dictionary, key);
    attribute.value = &value;
    return intern(dictionary, ATTRIBUTES, pm_otlp_pack(&attribute.base));
}

static int32_t add_function(pm_otlp_dictionary *self, const pm_label *label) {
    g_autofree char *name = pm_location_function(self->labels, label, self->style);
    Otlp__Function function = OTLP__FUNCTION__INIT;
    function.name = pm_otlp_dictionary_add_string(self, name);
    function.file =
        pm_otlp_dictionary_add_string(self, pm_labels_string(self->labels, label->file));
    return intern(self, FUNCTIONS, pm_otlp_pack(&function.base));
}

static int32_t add_mapping(pm_otlp_dictionary *self, const pm_label *label) {
    Otlp__Mapping mapping = OTLP__MAPPING__INIT;
    mapping.file = pm_otlp_dictionary_add_string(self, pm_location_module(self->labels, label));
    return intern(self, MAPPINGS, pm_otlp_pack(&mapping.base));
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

static int32_t add_location(pm_otlp_dictionary *self, uint32_t chain) {
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    const pm_label *label = NULL;
    do {
        pm_node node = pm_tree_node(&self->chains, chain);
        label = &self->labels->items[node.frame];
        Otlp__Line line = OTLP__LINE__INIT;
        line.function = add_function(self, label);
        line.line = label->line;
        g_ptr_array_add(lines, g_memdup2(&line, sizeof line));
        chain = node.parent;
    } while (chain != PM_ROOT);

    Otlp__Location location = OTLP__LOCATION__INIT;
    location.mapping = add_mapping(self, label);
    location.n_lines = lines->len;
    location.lines = (Otlp__Line **)lines->pdata;
    const char *type = frame_type(label->kind);
    int32_t attribute = 0;
    if (type != NULL) {
        attribute =
            pm_otlp_dictionary_add_attribute(self, "profile.frame.type", pm_otlp_text(type));
        location.n_attributes = 1;
        location.attributes = &attribute;
    }
    return intern(self, LOCATIONS, pm_otlp_pack(&location.base));
}

static int32_t location_of(pm_otlp_dictionary *self, uint32_t chain) {
    uint32_t *index = pm_table_at(&self->location_of_chain, chain);
    if (*index == 0) {
        *index = (uint32_t)add_location(self, chain);
    }
    return (int32_t)*index;
}

int32_t pm_otlp_dictionary_add_stack(pm_otlp_dictionary *dictionary, const pm_step *steps,
                                     size_t count) {
    g_autofree int32_t *locations = g_new(int32_t, count + 1);
    size_t first = count;
    uint32_t chain = PM_ROOT;
    for (size_t i = 0; i < count; i++) {
        chain = pm_tree_child(&dictionary->chains, chain, steps[i].label);
        if (i + 1 == count ||
            !pm_location_continues(dictionary->labels, &dictionary->chains, chain, steps[i + 1])) {
            locations[--first] = location_of(dictionary, chain);
            chain = PM_ROOT;
        }
    }
    Otlp__Stack stack = OTLP__STACK__INIT;
    stack.n_locations = count - first;
    stack.locations = locations + first;
    return intern(dictionary, STACKS, pm_otlp_pack(&stack.base));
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
