// A pprof profile, with its gzip wrapper taken off, as a source of named stacks. Ours keeps its
// event, threads and labels. Each value of another tool's samples is an event.
#pragma once

#include "profile/profile.h"
#include "record/source.h"

G_BEGIN_DECLS

// Whether `head`, the first 16 bytes or more of an input, can start one.
bool pm_pprof_recognises(const uint8_t *head, size_t size);
// Reads `head`, the bytes already taken from `fd`, and then the rest of `fd`, which stays the
// caller's. `detail` is the pm_detail that is wanted, and `name` is borrowed.
pm_record_source *pm_pprof_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                                unsigned detail, GError **error);
// Gives the profile that was made of the source its time and its facts, which no record carries.
void pm_pprof_describe(const pm_record_source *source, pm_profile *profile);

G_END_DECLS
