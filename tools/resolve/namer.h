// Turns places into a profile's frames and threads, and defines their locations to a builder.
#pragma once

#include "resolve/builder.h"
#include "resolve/place.h"

G_BEGIN_DECLS

typedef struct pm_namer pm_namer;

// Both arguments are borrowed.
pm_namer *pm_namer_new(pm_profile *profile, pm_builder *builder);
void pm_namer_free(pm_namer *namer);

void pm_namer_define(pm_namer *namer, const pm_place *place);
// The profile's thread for the location of a PM_PLACE_OWNER; 0 for any other.
uint32_t pm_namer_thread(const pm_namer *namer, uint32_t location);

G_END_DECLS
