// Describes native and kernel addresses as frames, and notes in a profile why a name is missing.
#pragma once

#include "native/kernel.h"
#include "profile/profile.h"
#include "resolve/kernel_code.h"

G_BEGIN_DECLS

typedef struct pm_names pm_names;

// All arguments are borrowed.
pm_names *pm_names_new(pm_profile *profile, pm_kernel *kernel, const pm_kernel_code *kernel_code);
void pm_names_free(pm_names *names);

// The texts of these frames last as long as `names`.
// `symbol` is from pm_module_symbol, and may be null.
pm_frame_spec pm_names_of_native(pm_names *names, const pm_module *module, const char *symbol);
pm_frame_spec pm_names_of_kernel(pm_names *names, uint64_t address);
// A copy that lasts as long too, and has one address for equal texts. Null stays null.
const char *pm_names_keep(pm_names *names, const char *text);

// Notes why something has no name, unless `problem` is null.
void pm_names_note(pm_names *names, const char *problem);
// Notes how many problems were too many to list.
void pm_names_finish(pm_names *names);

G_END_DECLS
