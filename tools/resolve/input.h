// Makes one profile of the inputs that a user names.
#pragma once

#include "resolve/resolver.h"

G_BEGIN_DECLS

typedef enum {
    PM_NAMES_AS_WRITTEN, // folded text keeps its signatures, so that it reads back unchanged
    PM_NAMES_COMPARABLE, // every input has them only if the options ask for them
} pm_input_names;

// The null-terminated `given`, with each folder of files to add up replaced by those files.
GPtrArray *pm_resolve_list_inputs(const char *const *given, GError **error);
// Adds up the null-terminated `paths`. Each is a file, a recording's directory, a folder of files
// to add up, or "-" for standard input.
pm_profile *pm_resolve_inputs(const char *const *paths, const pm_resolve_options *options,
                              pm_input_names names, GError **error);

G_END_DECLS
