// The way from a live recording's sources to its profiles: the resolver, with what it must be told
// about the targets, and the saved folder.
#pragma once

#include "live/sources.h"
#include "live/targets.h"
#include "resolve/resolver.h"

G_BEGIN_DECLS

typedef struct pm_feed pm_feed;

// All is borrowed. `saved` may be null.
pm_feed *pm_feed_new(pm_sources *sources, pm_targets *targets, pm_saved *saved,
                     const pm_resolve_options *options);
void pm_feed_free(pm_feed *feed);

// Gives the resolver a record that no source has, such as a mapping that was read from /proc.
// It is a pm_snapshot_visitor.
void pm_feed_describe(const pm_record *record, void *feed);
// The sources have started, at this time of CLOCK_MONOTONIC.
void pm_feed_start(pm_feed *feed, uint64_t time);
// Resolves a batch of the records up to `horizon`. PM_READ_RECORD means that more may be due.
pm_read_status pm_feed_read(pm_feed *feed, uint64_t horizon, GError **error);
// How many samples it has read.
uint64_t pm_feed_samples(const pm_feed *feed);
// The profile since the last call, once the records up to its `end` have been read.
pm_profile *pm_feed_take(pm_feed *feed, uint64_t end, GError **error);
// After the last profile: completes the saved folder.
bool pm_feed_finish(pm_feed *feed, GError **error);

G_END_DECLS
