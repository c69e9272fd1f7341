// A bounded queue of batches from one thread to another. The batches are reused: the producer fills
// one and sends it, and the consumer hands it back by asking for the next.
#pragma once

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

typedef struct pm_batches pm_batches;

// `count` batches of `size` bytes, all zero at first. `clear`, which may be null, is called on each
// when the queue is freed, whether it was used or not.
pm_batches *pm_batches_new(unsigned count, size_t size, GDestroyNotify clear);
// Neither thread may be using it any more.
void pm_batches_free(pm_batches *batches);

// For the producer. Waits for a batch to fill, which is as the consumer left it. Null once the
// consumer has stopped.
void *pm_batches_reserve(pm_batches *batches);
// Sends the batch that was reserved.
void pm_batches_send(pm_batches *batches);
// Waits until the consumer has handed back the first `count` batches, which must have been sent.
void pm_batches_await(pm_batches *batches, size_t count);
// Says that no more will be sent.
void pm_batches_close(pm_batches *batches);

// For the consumer. Hands the last batch back and waits for the next. Null after the last of all.
void *pm_batches_receive(pm_batches *batches);
// Says that no more will be received.
void pm_batches_stop(pm_batches *batches);

G_END_DECLS
