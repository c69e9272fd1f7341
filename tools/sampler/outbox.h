// The records that wait for the sampler's caller. One thread may put while another takes.
#pragma once

#include "sampler/kept.h"

G_BEGIN_DECLS

typedef enum {
    PM_OUTBOX_ALL,
    PM_OUTBOX_CHANGES, // all but the samples, once pm_outbox_keep_changes has been called
    PM_OUTBOX_QUEUES,
} pm_outbox_queue;

// What differs between the samples that share one stack.
typedef struct {
    uint64_t time, period;
    uint32_t event;
    pm_thread_state state;
} pm_sample_use;

typedef struct pm_outbox pm_outbox;

// `recording` has the events of the samples that are put.
pm_outbox *pm_outbox_new(const pm_recording *recording);
void pm_outbox_free(pm_outbox *outbox);
void pm_outbox_keep_changes(pm_outbox *outbox);

// These two take a reference. The first is for any record but a sample.
void pm_outbox_put(pm_outbox *outbox, pm_kept_record *kept);
// Drops the sample, and counts it, when too many bytes wait.
void pm_outbox_put_sample(pm_outbox *outbox, pm_kept_record *kept, pm_sample_use use);
// As pm_outbox_put, for a record that is not kept yet.
void pm_outbox_put_copy(pm_outbox *outbox, const pm_record *record);
// The number of samples dropped since the last call.
uint64_t pm_outbox_take_dropped(pm_outbox *outbox);

// The record that was put first, unless it is later than `horizon`. It is valid until the next
// call for this queue.
bool pm_outbox_take(pm_outbox *outbox, pm_outbox_queue queue, uint64_t horizon, pm_record *record);
bool pm_outbox_is_empty(pm_outbox *outbox, pm_outbox_queue queue);

G_END_DECLS
