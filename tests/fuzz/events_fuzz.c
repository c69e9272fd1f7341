// The messages that an agent puts into its ring, and the memory that they say is held.
#include "events/ledger.h"
#include "events/ring.h"
#include "fuzz.h"

#include <string.h>

enum { LEDGER_LIMIT = 1024 };

static void decode_all(GQueue *samples) {
    pm_message_decoder *decoder = pm_message_decoder_new();
    for (GList *link = samples->head; link != NULL; link = link->next) {
        pm_message_decode(decoder, link->data);
    }
    pm_message_decoder_free(decoder);
    g_queue_clear_full(samples, g_free);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree uint8_t *memory = g_malloc0(PM_EVENT_RING_OFFSET + size);
    memcpy(memory + PM_EVENT_RING_OFFSET, data, size);
    pm_ring_reader reader = pm_ring_reader_of(memory, PM_EVENT_RING_OFFSET + size);
    GQueue messages = G_QUEUE_INIT;
    pm_ring_reader_drain(&reader, &messages);

    GQueue samples = G_QUEUE_INIT;
    pm_ledger *ledger = pm_ledger_new(LEDGER_LIMIT);
    for (pm_message *message = NULL; (message = g_queue_pop_head(&messages)) != NULL;) {
        if (pm_ledger_wants(message)) {
            pm_ledger_apply(ledger, message);
        } else if (pm_message_is_sample(message)) {
            g_queue_push_tail(&samples, message);
        } else {
            g_free(message);
        }
    }
    pm_ledger_report(ledger, &samples);
    pm_ledger_free(ledger);
    decode_all(&samples);
    return 0;
}
