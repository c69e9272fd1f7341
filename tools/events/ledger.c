#include "events/ledger.h"

enum { FIRST_THRESHOLD = 4096, MAX_LIBRARIES = 8192 };

typedef struct {
    pm_message *sample;
    uint64_t mapped; // the bytes of a mapping that are left
    bool survived;
    GList link; // in the ledger's `entries`
} entry;

// A part of a mapping.
typedef struct {
    uint64_t start, end;
    entry *mapping;
} piece;

struct pm_ledger {
    GQueue entries;               // oldest first
    GHashTable *objects, *blocks; // from the id to the entry
    GTree *pieces;                // keys only, in the order of their addresses
    GArray *libraries;            // pm_mapping without its path; those that were last at an address
    size_t bytes, limit;
    uint64_t threshold; // 0 until it has been full
};

static int compare_pieces(const void *left, const void *right, void *data) {
    (void)data;
    uint64_t one = ((const piece *)left)->start;
    uint64_t other = ((const piece *)right)->start;
    return (one > other) - (one < other);
}

pm_ledger *pm_ledger_new(size_t limit) {
    pm_ledger *ledger = g_new0(pm_ledger, 1);
    ledger->objects = g_hash_table_new(g_int64_hash, g_int64_equal);
    ledger->blocks = g_hash_table_new(g_int64_hash, g_int64_equal);
    ledger->pieces = g_tree_new_full(compare_pieces, NULL, g_free, NULL);
    ledger->libraries = g_array_new(FALSE, FALSE, sizeof(pm_mapping));
    ledger->limit = limit;
    return ledger;
}

static GHashTable *table_of(const pm_ledger *ledger, const pm_event_message *header) {
    return header->event == PM_AGENT_LIVE ? ledger->objects : ledger->blocks;
}

// Returns its sample. The pieces of a mapping must be gone.
static pm_message *take_entry(pm_ledger *ledger, entry *taken) {
    pm_message *sample = taken->sample;
    if (sample->header.length == 0) {
        g_hash_table_remove(table_of(ledger, &sample->header), &sample->header.id);
    }
    g_queue_unlink(&ledger->entries, &taken->link);
    ledger->bytes -= sample->header.size;
    g_free(taken);
    return sample;
}

void pm_ledger_clear(pm_ledger *ledger) {
    g_tree_remove_all(ledger->pieces);
    while (ledger->entries.head != NULL) {
        g_free(take_entry(ledger, ledger->entries.head->data));
    }
    ledger->threshold = 0;
}

void pm_ledger_free(pm_ledger *ledger) {
    if (ledger == NULL) {
        return;
    }
    pm_ledger_clear(ledger);
    g_array_unref(ledger->libraries);
    g_hash_table_unref(ledger->objects);
    g_hash_table_unref(ledger->blocks);
    g_tree_unref(ledger->pieces);
    g_free(ledger);
}

bool pm_ledger_wants(const pm_message *message) {
    return message->header.kind != PM_MESSAGE_CODE &&
           (message->header.event & (PM_AGENT_LIVE | PM_AGENT_NATIVE_MEMORY)) != 0;
}

static void add_piece(pm_ledger *ledger, piece added) {
    if (added.start < added.end) {
        g_tree_insert(ledger->pieces, g_memdup2(&added, sizeof added), NULL);
    }
}

// The first piece that ends after `address`, or null.
static const piece *find_piece(const pm_ledger *ledger, uint64_t address) {
    GTreeNode *after = g_tree_upper_bound(ledger->pieces, &(piece){.start = address});
    GTreeNode *before =
        after != NULL ? g_tree_node_previous(after) : g_tree_node_last(ledger->pieces);
    if (before != NULL && ((const piece *)g_tree_node_key(before))->end > address) {
        return g_tree_node_key(before);
    }
    return after != NULL ? g_tree_node_key(after) : NULL;
}

// Cuts the range out of all mappings, or out of `only`.
static void unmap(pm_ledger *ledger, uint64_t start, uint64_t end, const entry *only) {
    const piece *found = NULL;
    while (start < end && (found = find_piece(ledger, start)) != NULL && found->start < end) {
        piece old = *found;
        uint64_t cut_start = MAX(old.start, start);
        start = MIN(old.end, end);
        if (only != NULL && old.mapping != only) {
            continue;
        }
        g_tree_remove(ledger->pieces, &old);
        add_piece(ledger, (piece){old.start, cut_start, old.mapping});
        add_piece(ledger, (piece){start, old.end, old.mapping});
        old.mapping->mapped -= start - cut_start;
        if (old.mapping->mapped == 0) {
            g_free(take_entry(ledger, old.mapping));
            if (only != NULL) {
                return;
            }
        }
    }
}

static void drop_entry(pm_ledger *ledger, entry *dropped) {
    const pm_event_message *header = &dropped->sample->header;
    if (header->length > 0) {
        unmap(ledger, header->id, header->id + header->length, dropped);
    } else {
        g_free(take_entry(ledger, dropped));
    }
}

// A lighter sample is kept with the probability of its weight over the threshold, and then weighs
// that much. So no total changes on average.
static void apply_threshold(pm_ledger *ledger, entry *held) {
    uint64_t *weight = &held->sample->header.weight;
    if (ledger->threshold > INT64_MAX ||
        g_random_double() * (double)ledger->threshold > (double)*weight) {
        drop_entry(ledger, held);
    } else {
        *weight = MAX(*weight, ledger->threshold);
    }
}

static void thin_out(pm_ledger *ledger) {
    ledger->threshold = MAX(FIRST_THRESHOLD, 2 * ledger->threshold);
    for (GList *link = ledger->entries.head, *next = NULL; link != NULL; link = next) {
        next = link->next;
        apply_threshold(ledger, link->data);
    }
}

static void add_sample(pm_ledger *ledger, pm_message *sample) {
    pm_event_message *header = &sample->header;
    entry *added = g_new0(entry, 1);
    *added = (entry){.sample = sample, .mapped = header->length, .link.data = added};
    if (header->length > 0) {
        unmap(ledger, header->id, header->id + header->length, NULL);
        add_piece(ledger, (piece){header->id, header->id + header->length, added});
    } else {
        entry *replaced = g_hash_table_lookup(table_of(ledger, header), &header->id);
        if (replaced != NULL) {
            drop_entry(ledger, replaced);
        }
        g_hash_table_insert(table_of(ledger, header), &header->id, added);
    }
    g_queue_push_tail_link(&ledger->entries, &added->link);
    ledger->bytes += header->size;
    apply_threshold(ledger, added);
    while (ledger->bytes > ledger->limit) {
        thin_out(ledger);
    }
}

void pm_ledger_apply(pm_ledger *ledger, pm_message *message) {
    if (pm_message_is_sample(message)) {
        add_sample(ledger, message);
        return;
    }
    const pm_event_message *header = &message->header;
    entry *held = g_hash_table_lookup(table_of(ledger, header), &header->id);
    if (header->kind == PM_MESSAGE_UNMAPPED) {
        unmap(ledger, header->id, header->id + header->length, NULL);
    } else if (held != NULL && header->kind == PM_MESSAGE_SURVIVED) {
        held->survived = true;
    } else if (held != NULL) {
        drop_entry(ledger, held);
    }
    g_free(message);
}

static bool is_same_code(const pm_mapping *one, const pm_mapping *other) {
    return one->inode == other->inode && one->major == other->major && one->minor == other->minor &&
           one->start - one->offset == other->start - other->offset;
}

// All of the earlier library is gone, and a later one may take any part of its place.
static void forget_library(pm_ledger *ledger, const pm_mapping *gone) {
    for (GList *link = ledger->entries.head; link != NULL; link = link->next) {
        pm_message_erase_addresses(((entry *)link->data)->sample, gone->start,
                                   gone->start + gone->size);
    }
}

void pm_ledger_note_code(pm_ledger *ledger, const pm_mapping *code) {
    for (guint i = ledger->libraries->len; i-- > 0;) {
        const pm_mapping *known = &g_array_index(ledger->libraries, pm_mapping, i);
        if (known->start >= code->start + code->size || code->start >= known->start + known->size) {
            continue;
        }
        if (!is_same_code(known, code)) {
            forget_library(ledger, known);
        }
        g_array_remove_index_fast(ledger->libraries, i);
    }
    if (ledger->libraries->len < MAX_LIBRARIES) {
        pm_mapping kept = *code;
        kept.path = NULL;
        g_array_append_val(ledger->libraries, kept);
    }
}

void pm_ledger_report(pm_ledger *ledger, GQueue *samples) {
    g_tree_remove_all(ledger->pieces);
    for (GList *link = ledger->entries.head, *next = NULL; link != NULL; link = next) {
        next = link->next;
        entry *held = link->data;
        pm_event_message *header = &held->sample->header;
        if (held->mapped < header->length) {
            double share = (double)held->mapped / (double)header->length;
            header->weight = (uint64_t)((double)header->weight * share);
        }
        if (header->event != PM_AGENT_LIVE || held->survived) {
            g_queue_push_tail(samples, take_entry(ledger, held));
        }
    }
    ledger->threshold = 0;
}
