// Text that came from outside.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

// A copy that is valid UTF-8, with `?` for each control character, so that it can neither break a
// line nor drive a terminal.
char *pm_text_printable(const char *text);

G_END_DECLS
