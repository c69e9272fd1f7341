// The sampled memory that one JVM still holds: objects, blocks and mappings.
#pragma once

#include "events/message.h"

G_BEGIN_DECLS

typedef struct pm_ledger pm_ledger;

// When its samples take more than `limit` bytes, it keeps fewer, and each stands for more.
pm_ledger *pm_ledger_new(size_t limit);
void pm_ledger_free(pm_ledger *ledger);

// Whether the message is about memory that may be held.
bool pm_ledger_wants(const pm_message *message);
// Takes over such a message.
void pm_ledger_apply(pm_ledger *ledger, pm_message *message);
// The JVM has this library's code mapped. Samples are named only when they are reported, so those
// that are held lose their frames in any other library that was there before.
void pm_ledger_note_code(pm_ledger *ledger, const pm_mapping *code);
// Forgets all samples.
void pm_ledger_clear(pm_ledger *ledger);
// Moves the samples of what is held to `samples`, a queue of pm_message, in the order of their
// times. Objects that no collection has dealt with yet stay.
void pm_ledger_report(pm_ledger *ledger, GQueue *samples);

G_END_DECLS
