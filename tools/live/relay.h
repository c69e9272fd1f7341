// A thread that keeps perf's pipe empty. Loading symbols or writing a profile can hold the resolver
// up for longer than perf's rings last, and the relay keeps the bytes in memory meanwhile.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct pm_relay pm_relay;

// Passes on `head`, which it takes over, and then what comes from the non-blocking pipe `input`.
// It writes the same to the file `copy`, unless that is -1. Both stay the caller's.
pm_relay *pm_relay_new(GByteArray *head, int input, int copy, GError **error);
void pm_relay_free(pm_relay *relay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_relay, pm_relay_free)

// The pipe to read. It ends after the input has.
int pm_relay_output(const pm_relay *relay);
// Takes over bytes to pass on after the input's end.
void pm_relay_set_tail(pm_relay *relay, GByteArray *tail);
// A mark for all that is in the input by now, and whether that much has reached the output.
uint64_t pm_relay_mark(pm_relay *relay);
bool pm_relay_has_passed(pm_relay *relay, uint64_t mark);
// The errno with which writing the copy failed, or 0.
int pm_relay_copy_error(pm_relay *relay);

G_END_DECLS
