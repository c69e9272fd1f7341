// Where a result goes. A regular file is replaced only when the result is complete; standard
// output, a device or a FIFO is written in place. A sink belongs to one thread.
#pragma once

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

typedef struct pm_sink pm_sink;

// Says now whether `path` can be written later. It changes nothing and does not open a FIFO.
bool pm_sink_check(const char *path, GError **error);

// `path` is null or "-" for standard output.
pm_sink *pm_sink_open(const char *path, GError **error);
// Drops a file that was not committed, leaving the old one as it was.
void pm_sink_free(pm_sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_sink, pm_sink_free)

bool pm_sink_is_terminal(const pm_sink *sink);
// Writes at once, so pass large blocks. False means that more writing is useless: an error, which
// pm_sink_commit reports, or a reader that has gone, which is no error.
bool pm_sink_write(pm_sink *sink, const void *data, size_t size);
bool pm_sink_commit(pm_sink *sink, GError **error);

G_END_DECLS
