#include "import/pprof/owners.h"

#include <string.h>

void pm_pprof_owners_init(pm_pprof_owners *owners, const Pprof__Profile *message) {
    *owners = (pm_pprof_owners){.message = message,
                                .key = g_string_new(NULL),
                                .owners = g_array_new(FALSE, FALSE, sizeof(pm_pprof_owner))};
    pm_interner_init(&owners->keys);
}

void pm_pprof_owners_clear(pm_pprof_owners *owners) {
    g_string_free(owners->key, TRUE);
    pm_interner_clear(&owners->keys);
    g_array_unref(owners->owners);
}

static void apply_label(pm_pprof_owner *owner, const Pprof__Profile *message,
                        const Pprof__Label *label) {
    const char *key = pm_pprof_string(message, label->key);
    if (label->text == 0) {
        owner->pid = strcmp(key, "pid") == 0 ? (uint32_t)label->number : owner->pid;
        owner->tid = strcmp(key, "tid") == 0 ? (uint32_t)label->number : owner->tid;
        owner->is_virtual |= strcmp(key, "virtual") == 0;
        return;
    }
    const struct {
        const char *key, **text;
    } texts[] = {{"process", &owner->process},        {"thread", &owner->thread},
                 {"service", &owner->labels.service}, {"container", &owner->labels.container},
                 {"pod", &owner->labels.pod},         {"unit", &owner->labels.unit}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (strcmp(key, texts[i].key) == 0) {
            *texts[i].text = pm_pprof_string(message, label->text);
        }
    }
}

static bool add_owner(pm_pprof_owners *owners, const Pprof__Sample *sample) {
    pm_pprof_owner owner = {0};
    for (size_t i = 0; i < sample->n_labels; i++) {
        Pprof__Label *label =
            pprof__label__unpack(NULL, sample->labels[i].len, sample->labels[i].data);
        if (label == NULL) {
            return false;
        }
        apply_label(&owner, owners->message, label);
        pprof__label__free_unpacked(label, NULL);
    }
    g_array_append_val(owners->owners, owner);
    return true;
}

const pm_pprof_owner *pm_pprof_owners_find(pm_pprof_owners *owners, const Pprof__Sample *sample) {
    GString *key = g_string_truncate(owners->key, 0);
    for (size_t i = 0; i < sample->n_labels; i++) {
        const ProtobufCBinaryData *label = &sample->labels[i];
        uint32_t size = (uint32_t)label->len;
        g_string_append_len(key, (const char *)&size, sizeof size);
        g_string_append_len(key, (const char *)label->data, size);
    }
    uint32_t number = pm_interner_find(&owners->keys, key->str, key->len);
    if (number == PM_INTERNER_ABSENT) {
        if (!add_owner(owners, sample)) {
            return NULL;
        }
        number = pm_interner_add(&owners->keys, key->str, key->len);
    }
    return &g_array_index(owners->owners, pm_pprof_owner, number);
}
