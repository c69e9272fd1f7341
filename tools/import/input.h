// Opens an input of any kind, which it tells from the content, as a source of records.
#pragma once

#include "import/text/text.h"
#include "profile/profile.h"

G_BEGIN_DECLS

typedef enum { PM_INPUT_RECORDING, PM_INPUT_TEXT, PM_INPUT_PPROF } pm_input_kind;

typedef struct {
    pm_input_kind kind;
    pm_record_source *source;
    const char *name;
    GPtrArray *decoders; // outermost first
} pm_input;

// `fd` is a file, a pipe or a recording's directory, and stays the caller's. The other arguments
// are borrowed. `detail` is the pm_detail that is wanted.
pm_input *pm_input_open(int fd, const char *name, unsigned detail, const pm_text_options *options,
                        GError **error);
// Frees the input, and completes the profile that was made of it. That is null if making it failed.
// Damage to the input's wrapping is the likelier cause of any failure, so it replaces `*error`.
bool pm_input_close(pm_input *input, pm_profile *profile, GError **error);

G_END_DECLS
