// Writes pieces of a recording in the pipe format, for what a live recording knows and perf does
// not say. They join perf's own bytes, so that a saved copy reads as the live one did.
#pragma once

#include "import/perfdata/reader.h"

G_BEGIN_DECLS

// Turns the header of a file that perf is still writing, on this machine with CLOCK_MONOTONIC,
// into the start of a pipe. `names` are those of its events, or null. `data_start` is where the
// file's records begin.
bool pm_compose_pipe_head(int fd, char *const *names, GByteArray *head, uint64_t *data_start,
                          GError **error);
// Where the records of such a file end; 0 until perf has finished it.
uint64_t pm_compose_data_end(int fd);

typedef struct pm_composer pm_composer;

// Makes records of the first event in `head`, the start of a pipe. Null when it declares none.
pm_composer *pm_composer_new(GByteArray *head);
void pm_composer_free(pm_composer *composer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_composer, pm_composer_free)

// Puts a sample into `head`, from a record's ids, time and stack copy. Of the registers, only `pc`
// and `sp` are known; with `pc` 0 the sample has no frames.
void pm_composer_add_sample(pm_composer *composer, const pm_record *record, uint64_t pc,
                            uint64_t sp);
// Ends the changes to `head`.
void pm_composer_commit(pm_composer *composer);
// A record that says only that the recording lasts until `time`.
GByteArray *pm_composer_end_mark(const pm_composer *composer, uint64_t time);

G_END_DECLS
