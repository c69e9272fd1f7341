// The tables that the profiles of one OTLP request share. As the format asks, each starts with its
// zero value, has no entry twice, and holds only what was asked for.
#pragma once

#include "otlp.pb-c.h"
#include "profile/stacks.h"

typedef struct pm_otlp_dictionary pm_otlp_dictionary;

// Borrows the labels, which are PM_BY_ALL. `style` is the report's.
pm_otlp_dictionary *pm_otlp_dictionary_new(const pm_labels *labels, unsigned style);
void pm_otlp_dictionary_free(pm_otlp_dictionary *dictionary);

// Each returns the index in its table.
int32_t pm_otlp_dictionary_add_string(pm_otlp_dictionary *dictionary, const char *text);
int32_t pm_otlp_dictionary_add_attribute(pm_otlp_dictionary *dictionary, const char *key,
                                         Otlp__Value value);
// The steps are outermost first. The first `shared` are those of the last stack, if there was one.
int32_t pm_otlp_dictionary_add_stack(pm_otlp_dictionary *dictionary, const pm_step *steps,
                                     size_t count, size_t shared);

// About its packed size.
size_t pm_otlp_dictionary_size(const pm_otlp_dictionary *dictionary);
// Valid until the dictionary changes.
Otlp__Dictionary pm_otlp_dictionary_message(const pm_otlp_dictionary *dictionary);

// The value borrows the text.
Otlp__Value pm_otlp_text(const char *text);
Otlp__Value pm_otlp_number(int64_t number);
// Replaces the content of `out`, and returns it.
GString *pm_otlp_pack(const ProtobufCMessage *message, GString *out);
