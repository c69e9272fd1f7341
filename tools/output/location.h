// Locations, as pprof and OTLP have them: one for each physical frame, with what is inlined in it.
#pragma once

#include "profile/stacks.h"

#include <protobuf-c/protobuf-c.h>

G_BEGIN_DECLS

// Gives a new location its id, which is not 0. `labels` are its frames, innermost first.
typedef uint32_t (*pm_location_adder)(const uint32_t *labels, size_t count, void *data);

// Turns stacks into lists of location ids. The callers that a stack shares with the one before are
// neither looked up nor encoded again.
typedef struct pm_location_encoder pm_location_encoder;

// Borrows the labels, which are PM_BY_ALL.
pm_location_encoder *pm_location_encoder_new(const pm_labels *labels, pm_location_adder add,
                                             void *data);
void pm_location_encoder_free(pm_location_encoder *encoder);

// The ids as packed varints, innermost first, valid until the next call. The stack is the first
// `shared` frames of the last one, and then `steps`.
ProtobufCBinaryData pm_location_encode(pm_location_encoder *encoder, size_t shared,
                                       const pm_step *steps, size_t count);

// The binary's path, or `[java]`, `[kernel]`, `[label]` or `[other]`.
const char *pm_location_module(const pm_labels *labels, const pm_label *label);
// The name, with its mark where the report's `style` keeps tiers apart. The caller frees it.
char *pm_location_function(const pm_labels *labels, const pm_label *label, unsigned style);

G_END_DECLS
