// The options of every command that makes a profile, and the writing of its result.
#pragma once

#include "profile/labels.h"
#include "resolve/resolver.h"

typedef struct pm_profile_options pm_profile_options;

// Adds -o and the profile options to `context`, which must not be parsed after they are freed.
pm_profile_options *pm_profile_options_new(GOptionContext *context);
void pm_profile_options_free(pm_profile_options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_profile_options, pm_profile_options_free)

// Checks the parsed values. `default_format` applies when neither --format nor -o names one.
bool pm_profile_options_check(pm_profile_options *options, const char *default_format,
                              GError **error);
// The same for `perfmap diff`, whose formats need less detail.
bool pm_profile_options_check_comparison(pm_profile_options *options, const char *default_format,
                                         GError **error);
// Refuses an -o that would replace one of the null-terminated `inputs`, or a file of a folder among
// them.
bool pm_profile_options_spare(const pm_profile_options *options, const char *const *inputs,
                              GError **error);
// Call this before the check if the command writes a profile for each interval. It makes their
// names from -o, which may then be a directory. It is left to the command to try them with
// pm_sink_check (output/sink.h).
void pm_profile_options_set_series(pm_profile_options *options);
// After the check: the usual extension of the chosen format, such as ".pb.gz".
const char *pm_profile_options_extension(const pm_profile_options *options);
// After the check: what to give the resolver. A command may change it.
pm_resolve_options *pm_profile_options_resolve(pm_profile_options *options);
// The value of -o, or null.
const char *pm_profile_options_output(const pm_profile_options *options);
// Applies --include and --exclude, writes the profile to `path` (null for stdout), and prints the
// quality summary.
bool pm_profile_options_write(const pm_profile_options *options, pm_profile *profile,
                              const char *path, GError **error);
// Prints the quality summary, with `prefix` before each line.
void pm_say_summary(const char *prefix, const pm_profile *profile);
// Applies --include and --exclude alone, for a command that shows the profile in its own way.
void pm_profile_options_filter(const pm_profile_options *options, pm_profile *profile);
// Whether some option leaves samples out.
bool pm_profile_options_filters(const pm_profile_options *options);
// The value of --top, where 0 is all, or `otherwise` if it was not given.
unsigned pm_profile_options_rows(const pm_profile_options *options, unsigned otherwise);
// The pm_label_style that --lines and --tiers ask for.
unsigned pm_profile_options_style(const pm_profile_options *options);
// Writes the comparison of two filtered profiles to -o, and prints both quality summaries.
bool pm_profile_options_write_comparison(const pm_profile_options *options,
                                         const pm_profile *before, const char *before_input,
                                         const pm_profile *after, const char *after_input,
                                         GError **error);
