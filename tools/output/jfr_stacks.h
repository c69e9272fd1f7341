// The pool of stack traces, which is nearly all of a Flight Recorder file. The format repeats every
// caller, so only what each stack adds to the one before is kept, until the pool is written.
#pragma once

#include "output/sink.h"
#include "profile/stacks.h"

typedef struct pm_jfr_stacks pm_jfr_stacks;

// Appends the fields of a label's frame. It is called once for each label.
typedef void (*pm_jfr_frame_encoder)(uint32_t label, GString *out, void *data);

// Borrows the labels.
pm_jfr_stacks *pm_jfr_stacks_new(const pm_labels *labels, pm_jfr_frame_encoder encode, void *data);
void pm_jfr_stacks_free(pm_jfr_stacks *stacks);

// Returns the id. The steps are outermost first. It does not look for an equal one.
uint32_t pm_jfr_stacks_add(pm_jfr_stacks *stacks, const pm_step *steps, size_t count);

uint32_t pm_jfr_stacks_count(const pm_jfr_stacks *stacks);
// The bytes of the pool's entries.
uint64_t pm_jfr_stacks_size(const pm_jfr_stacks *stacks);
void pm_jfr_stacks_write(const pm_jfr_stacks *stacks, pm_sink *sink);
