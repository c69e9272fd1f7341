// Text inside HTML and SVG.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

// Appends printable UTF-8 so that it stays text, in an element or in a quoted attribute.
void pm_markup_append(GString *markup, const char *text);
// Appends <TAG>text</TAG> and a newline.
void pm_markup_append_element(GString *markup, const char *tag, const char *text);

G_END_DECLS
