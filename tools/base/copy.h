// Copying between files.
#pragma once

#include <glib.h>
#include <stdbool.h>

G_BEGIN_DECLS

// Writes all of the file `from`, whose position it leaves alone, to `to`. A failure sets errno.
bool pm_copy_content(int from, int to);

G_END_DECLS
