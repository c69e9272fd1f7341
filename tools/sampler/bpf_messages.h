// Turns the BPF programs' messages into records.
#pragma once

#include "sampler/ledger.h"
#include "sampler/sorter.h"

G_BEGIN_DECLS

// Gives a sighting of a wait to `ledger`, and any other record to `sorter`. A mapping without a
// path says only that the process's libraries have changed.
void pm_bpf_message_deliver(const void *message, const pm_sampling_plan *plan,
                            pm_record_sorter *sorter, pm_wait_ledger *ledger);

G_END_DECLS
