#include "output/location.h"

#include "output/gzip.h"
#include "output/prefix_buffer.h"
#include "profile/pprof.h"

// The state after some of a stack's frames.
typedef struct {
    uint32_t chain; // the physical frame so far, with what is inlined in it: a node of `chains`
    size_t callers; // the size of the encoded locations before it
} level;

struct pm_location_encoder {
    const pm_labels *labels;
    pm_location_adder add;
    void *data;
    pm_tree chains;
    GArray *ids;    // uint32_t by chain; 0 until it is added
    GArray *frames; // uint32_t: the labels of the location being added
    GArray *levels;
    pm_prefix_buffer encoded;
};

pm_location_encoder *pm_location_encoder_new(const pm_labels *labels, pm_location_adder add,
                                             void *data) {
    pm_location_encoder *self = g_new(pm_location_encoder, 1);
    *self = (pm_location_encoder){.labels = labels,
                                  .add = add,
                                  .data = data,
                                  .ids = g_array_new(false, true, sizeof(uint32_t)),
                                  .frames = g_array_new(false, false, sizeof(uint32_t)),
                                  .levels = g_array_new(false, true, sizeof(level))};
    pm_tree_init(&self->chains);
    return self;
}

void pm_location_encoder_free(pm_location_encoder *encoder) {
    if (encoder == NULL) {
        return;
    }
    pm_tree_clear(&encoder->chains);
    g_array_unref(encoder->ids);
    g_array_unref(encoder->frames);
    g_array_unref(encoder->levels);
    pm_prefix_buffer_clear(&encoder->encoded);
    g_free(encoder);
}

static bool continues(const pm_location_encoder *self, uint32_t chain, pm_step step) {
    if (step.kind != PM_FRAME_INLINED || chain == PM_ROOT) {
        return false;
    }
    // Nothing is inlined in a process, a thread or `[truncated]`.
    const pm_label *caller = &self->labels->items[pm_tree_node(&self->chains, chain).frame];
    return caller->kind > PM_FRAME_THREAD &&
           (caller->mark != PM_MARK_NONE || pm_labels_string(self->labels, caller->name)[0] != '[');
}

static uint32_t add_location(pm_location_encoder *self, uint32_t chain) {
    g_array_set_size(self->frames, 0);
    while (chain != PM_ROOT) {
        pm_node node = pm_tree_node(&self->chains, chain);
        g_array_append_val(self->frames, node.frame);
        chain = node.parent;
    }
    return self->add(&g_array_index(self->frames, uint32_t, 0), self->frames->len, self->data);
}

// Encodes the level's location in front of its callers, and returns the size of them all.
static size_t encode_level(pm_location_encoder *self, level at) {
    if (at.chain == PM_ROOT) {
        return 0;
    }
    if (at.chain >= self->ids->len) {
        g_array_set_size(self->ids, self->chains.nodes->len * 2);
    }
    uint32_t *id = &g_array_index(self->ids, uint32_t, at.chain);
    if (*id == 0) {
        *id = add_location(self, at.chain);
    }
    size_t size = at.callers + (g_bit_storage(*id) + 6) / 7;
    pm_varint_put(pm_prefix_buffer_last(&self->encoded, size), *id);
    return size;
}

ProtobufCBinaryData pm_location_encode(pm_location_encoder *encoder, size_t shared,
                                       const pm_step *steps, size_t count) {
    if (shared + count >= encoder->levels->len) {
        g_array_set_size(encoder->levels, (guint)(shared + count + 1));
    }
    level *levels = &g_array_index(encoder->levels, level, shared);
    for (size_t i = 0; i < count; i++) {
        level next = levels[i];
        if (!continues(encoder, next.chain, steps[i])) {
            next = (level){PM_ROOT, encode_level(encoder, next)};
        }
        next.chain = pm_tree_child(&encoder->chains, next.chain, steps[i].label);
        levels[i + 1] = next;
    }
    size_t size = encode_level(encoder, levels[count]);
    return (ProtobufCBinaryData){size, pm_prefix_buffer_last(&encoder->encoded, size)};
}

const char *pm_location_module(const pm_labels *labels, const pm_label *label) {
    if (label->module != 0) {
        return pm_labels_string(labels, label->module);
    }
    if (label->kind == PM_FRAME_LABEL) {
        return PM_MODULE_LABEL;
    }
    if (label->mark == PM_MARK_NONE) {
        return PM_MODULE_OTHER;
    }
    return label->mark == PM_MARK_KERNEL ? PM_MODULE_KERNEL : PM_MODULE_JAVA;
}

char *pm_location_function(const pm_labels *labels, const pm_label *label, unsigned style) {
    return g_strconcat(pm_labels_string(labels, label->name),
                       style & PM_BY_TIER ? pm_mark_text(label->mark) : "", NULL);
}
