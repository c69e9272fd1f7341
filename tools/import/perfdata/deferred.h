// Joins samples with their deferred call chains. Since Linux 6.19, a sample taken in the kernel may
// hold a cookie in place of its user chain. The chain follows when the thread leaves the kernel,
// once for all samples with that cookie. Until then they are held here, and with them the thread's
// context switches, so that each thread's records stay in order.
#pragma once

#include "import/perfdata/reader.h"

typedef struct {
    const pm_recording *recording;
    GHashTable *threads; // those that wait for a chain, by tid
    GQueue ready;
    void *current;    // the held record that was given out last
    size_t held_size; // bytes in `threads` and `ready`
    uint64_t orphans; // samples whose chain never came
} pm_deferred;

void pm_deferred_init(pm_deferred *deferred, const pm_recording *recording);
void pm_deferred_clear(pm_deferred *deferred);

// Holds a copy of a sample until the chain for `cookie` comes.
void pm_deferred_hold(pm_deferred *deferred, const pm_record *sample, uint64_t cookie);
// Takes a record with a deferred chain in `sample.user`.
void pm_deferred_join(pm_deferred *deferred, const pm_record *chain, uint64_t cookie);
// Shows any other record. Returns whether it must come after held ones, and is now held too.
bool pm_deferred_intercept(pm_deferred *deferred, const pm_record *record);
// Gives up waiting for any chain.
void pm_deferred_flush(pm_deferred *deferred);
// Takes a record that need wait no longer. It is valid until the next call.
bool pm_deferred_next(pm_deferred *deferred, pm_record *record);

static inline bool pm_deferred_is_idle(const pm_deferred *deferred) {
    return deferred->held_size == 0;
}
