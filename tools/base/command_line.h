// Command lines as profiles show them. People share profiles, and arguments often hold secrets.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

// The words with spaces between them, and `***` for a URL's user and password, and for the value of
// any option, variable or parameter whose name suggests a secret. Nothing tells where such a value
// ends inside a word, so the rest of that word goes too. The caller frees the result.
char *pm_command_line_show(char *const *words);

G_END_DECLS
