// Brings the records of all rings into time order.
#pragma once

#include "sampler/kept.h"
#include "sampler/plan.h"

G_BEGIN_DECLS

typedef struct pm_record_sorter pm_record_sorter;

pm_record_sorter *pm_record_sorter_new(const pm_sampling_plan *plan);
void pm_record_sorter_free(pm_record_sorter *sorter);

// Copies a record whose time is on the kernel's clock.
void pm_record_sorter_add(pm_record_sorter *sorter, const pm_record *record);
// Takes the records up to `time`, as pm_kept_record. Those of one time keep their order.
GPtrArray *pm_record_sorter_take(pm_record_sorter *sorter, uint64_t time);

G_END_DECLS
