// GLib aborts when memory runs out, with a message about its own source.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

// From now on `report` is called instead. It must be safe in a signal handler, and must not return.
void pm_out_of_memory_catch(void (*report)(void));

G_END_DECLS
