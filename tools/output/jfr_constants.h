// The constant pools of a Flight Recorder file, which its events refer to by id. Id 0 is null.
#pragma once

#include "output/jfr_stacks.h"

typedef struct pm_jfr_constants pm_jfr_constants;

typedef enum { PM_JFR_ON_CPU = 1, PM_JFR_RUNNABLE, PM_JFR_SLEEPING } pm_jfr_state;

// Borrows the stacks, whose labels are PM_BY_ALL.
pm_jfr_constants *pm_jfr_constants_new(const pm_stacks *stacks);
void pm_jfr_constants_free(pm_jfr_constants *constants);

// Each returns the id.
uint32_t pm_jfr_constants_add_symbol(pm_jfr_constants *constants, const char *text);
// Of an index into pm_stacks_threads.
uint32_t pm_jfr_constants_add_thread(pm_jfr_constants *constants, uint32_t thread);
// The name is as in Java's source: `a.B` or `byte[]`.
uint32_t pm_jfr_constants_add_class(pm_jfr_constants *constants, const char *name);
uint32_t pm_jfr_constants_add_method(pm_jfr_constants *constants, uint32_t label);
// This one does not look for an equal one.
uint32_t pm_jfr_constants_add_object(pm_jfr_constants *constants, uint32_t class_id);

// Appends the frame's fields, for a pm_jfr_frame_encoder.
void pm_jfr_constants_put_frame(uint32_t label, GString *out, void *constants);
// Appends the event that holds all pools, but for its end: the entries of `stacks` must follow.
void pm_jfr_constants_put(const pm_jfr_constants *constants, const pm_jfr_stacks *stacks,
                          GString *out);
