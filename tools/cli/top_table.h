// The hottest methods of the last few seconds.
#pragma once

#include "profile/profile.h"

typedef struct pm_top_table pm_top_table;

pm_top_table *pm_top_table_new(void);
void pm_top_table_free(pm_top_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_top_table, pm_top_table_free)

// Adds one event of a profile, with the pm_label_style of its rows. Earlier ones keep the share
// `fade` of their weight, and methods that have faded away are dropped.
void pm_top_table_add(pm_top_table *table, const pm_profile *profile, uint32_t event,
                      unsigned style, double fade);
// Appends a heading and at most `rows` methods, as lines.
void pm_top_table_format(const pm_top_table *table, bool by_total, unsigned rows, GString *text);
