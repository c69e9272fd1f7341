// Makes a profile from `perf script` text or folded stacks, told apart by their content.
#pragma once

#include "resolve/resolver.h"

G_BEGIN_DECLS

// Reads `head`, the bytes already taken from `fd`, and then the rest of `fd`, which stays the
// caller's. `options->files` must be set. An empty or foreign input is an error that says so.
pm_profile *pm_resolve_text(int fd, const uint8_t *head, size_t head_size, const char *name,
                            const pm_resolve_options *options, GError **error);

G_END_DECLS
