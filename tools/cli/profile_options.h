// The options of every command that makes a profile, and the writing of its result.
#pragma once

#include "resolve/resolver.h"

typedef struct pm_profile_options pm_profile_options;

// Adds -o and the profile options to `context`, which must not be parsed after they are freed.
pm_profile_options *pm_profile_options_new(GOptionContext *context);
void pm_profile_options_free(pm_profile_options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_profile_options, pm_profile_options_free)

// Checks the parsed values. `default_format` applies when neither --format nor -o names one.
bool pm_profile_options_check(pm_profile_options *options, const char *default_format,
                              GError **error);
// After the check: what to give the resolver. A command may change it.
pm_resolve_options *pm_profile_options_resolve(pm_profile_options *options);
// The value of -o, or null.
const char *pm_profile_options_output(const pm_profile_options *options);
// Applies --include and --exclude, writes the profile to `path` (null for stdout), and prints the
// quality summary.
bool pm_profile_options_write(const pm_profile_options *options, pm_profile *profile,
                              const char *path, GError **error);
