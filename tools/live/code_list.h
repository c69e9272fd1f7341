// Names for a JVM that refuses agents, from its own Compiler.perfmap command (JDK 17 and later).
//
// That lists the code of one moment. So the lists of many moments go into one map, where an address
// that has had several owners shows as such, and a sample waits for the first list after it.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

typedef struct pm_code_list pm_code_list;

// Takes the first list. `process` must outlive the result.
pm_code_list *pm_code_list_new(pm_process *process, GError **error);
void pm_code_list_free(pm_code_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_code_list, pm_code_list_free)

// The map, as a descriptor that stays the list's.
int pm_code_list_map(const pm_code_list *list);
bool pm_code_list_has_frame_pointers(const pm_code_list *list);
// Takes another list, if the JVM gives one.
void pm_code_list_update(pm_code_list *list);
// The CLOCK_MONOTONIC time of the latest try.
uint64_t pm_code_list_taken(const pm_code_list *list);
// How long to wait after that, so that the JVM hardly notices.
uint64_t pm_code_list_pause(const pm_code_list *list);

G_END_DECLS
