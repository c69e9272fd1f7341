// Turns native and kernel addresses into a profile's frames, and notes in the profile why a name is
// missing.
#pragma once

#include "native/kernel.h"
#include "profile/profile.h"
#include "resolve/kernel_code.h"

G_BEGIN_DECLS

typedef struct pm_names pm_names;

// All arguments are borrowed.
pm_names *pm_names_new(pm_profile *profile, pm_kernel *kernel, const pm_kernel_code *kernel_code);
void pm_names_free(pm_names *names);

// Each of these returns a frame.
uint32_t pm_names_of_native(pm_names *names, pm_module *module, uint64_t offset);
uint32_t pm_names_of_kernel(pm_names *names, uint64_t address);
// `name` is a string constant.
uint32_t pm_names_of_mark(pm_names *names, const char *name);

// Notes why something has no name, unless `problem` is null.
void pm_names_note(pm_names *names, const char *problem);
// Notes how many problems were too many to list.
void pm_names_finish(pm_names *names);

G_END_DECLS
