#include "sampler/outbox.h"

// At the default rate, a busy CPU fills this in several minutes.
#define MAX_BYTES ((size_t)192 << 20)

typedef struct {
    GList link;
    pm_kept_record *kept;
    pm_sample_use use; // of any other record, only the time
} entry;

struct pm_outbox {
    const pm_recording *recording;
    GMutex lock;
    GQueue queues[PM_OUTBOX_QUEUES];
    entry *lent[PM_OUTBOX_QUEUES]; // the taker's
    bool keeps_changes;
    size_t bytes; // of the samples, counting a shared stack each time
    uint64_t dropped;
};

pm_outbox *pm_outbox_new(const pm_recording *recording) {
    pm_outbox *outbox = g_new0(pm_outbox, 1);
    outbox->recording = recording;
    g_mutex_init(&outbox->lock);
    return outbox;
}

static void free_entry(entry *item) {
    if (item != NULL) {
        pm_kept_record_unref(item->kept);
        g_free(item);
    }
}

void pm_outbox_free(pm_outbox *outbox) {
    if (outbox == NULL) {
        return;
    }
    for (int queue = 0; queue < PM_OUTBOX_QUEUES; queue++) {
        free_entry(outbox->lent[queue]);
        while (!g_queue_is_empty(&outbox->queues[queue])) {
            free_entry(g_queue_pop_head_link(&outbox->queues[queue])->data);
        }
    }
    g_mutex_clear(&outbox->lock);
    g_free(outbox);
}

void pm_outbox_keep_changes(pm_outbox *outbox) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    outbox->keeps_changes = true;
}

static void append(GQueue *queue, pm_kept_record *kept, pm_sample_use use) {
    entry *item = g_new(entry, 1);
    *item = (entry){.link = {.data = item}, .kept = g_atomic_rc_box_acquire(kept), .use = use};
    g_queue_push_tail_link(queue, &item->link);
}

void pm_outbox_put(pm_outbox *outbox, pm_kept_record *kept) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    pm_sample_use use = {.time = kept->record->time};
    append(&outbox->queues[PM_OUTBOX_ALL], kept, use);
    if (outbox->keeps_changes) {
        append(&outbox->queues[PM_OUTBOX_CHANGES], kept, use);
    }
}

void pm_outbox_put_sample(pm_outbox *outbox, pm_kept_record *kept, pm_sample_use use) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    if (outbox->bytes + kept->size > MAX_BYTES) {
        outbox->dropped++;
        return;
    }
    outbox->bytes += kept->size;
    append(&outbox->queues[PM_OUTBOX_ALL], kept, use);
}

void pm_outbox_put_copy(pm_outbox *outbox, const pm_record *record) {
    g_autoptr(pm_kept_record) kept = pm_kept_record_new(record, outbox->recording);
    pm_outbox_put(outbox, kept);
}

uint64_t pm_outbox_take_dropped(pm_outbox *outbox) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    uint64_t dropped = outbox->dropped;
    outbox->dropped = 0;
    return dropped;
}

bool pm_outbox_take(pm_outbox *outbox, pm_outbox_queue queue, uint64_t horizon, pm_record *record) {
    g_clear_pointer(&outbox->lent[queue], free_entry);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    entry *item = g_queue_peek_head(&outbox->queues[queue]);
    if (item == NULL || item->use.time > horizon) {
        return false;
    }
    g_queue_pop_head_link(&outbox->queues[queue]);
    outbox->lent[queue] = item;
    *record = *item->kept->record;
    if (record->kind == PM_RECORD_SAMPLE) {
        outbox->bytes -= item->kept->size;
        record->time = item->use.time;
        record->sample.event = item->use.event;
        record->sample.period = item->use.period;
        record->sample.labels.state = item->use.state;
    }
    return true;
}

bool pm_outbox_is_empty(pm_outbox *outbox, pm_outbox_queue queue) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
    return g_queue_is_empty(&outbox->queues[queue]);
}
