#include "output/markup.h"

void pm_markup_append(GString *markup, const char *text) {
    g_autoptr(GString) allowed = g_string_new(text);
    // These are valid UTF-8, but XML has no way to write them.
    g_string_replace(allowed, "\xef\xbf\xbe", "?", 0);
    g_string_replace(allowed, "\xef\xbf\xbf", "?", 0);
    g_autofree char *escaped = g_markup_escape_text(allowed->str, -1);
    g_string_append(markup, escaped);
}

void pm_markup_append_element(GString *markup, const char *tag, const char *text) {
    g_string_append_printf(markup, "<%s>", tag);
    pm_markup_append(markup, text);
    g_string_append_printf(markup, "</%s>\n", tag);
}
