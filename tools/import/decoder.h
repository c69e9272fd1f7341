// Undoes what was done to a file as a whole: gzip, or UTF-16. It works on a thread of its own, and
// gives the plain bytes through a pipe, so that every reader can take them.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct pm_decoder pm_decoder;

// Whether `head`, the first bytes of an input, starts something to decode.
bool pm_decoder_recognises(const uint8_t *head, size_t size);
// `head` holds the bytes already taken from `fd`, which stays the caller's.
pm_decoder *pm_decoder_new(int fd, const uint8_t *head, size_t head_size, const char *name,
                           GError **error);
void pm_decoder_free(pm_decoder *decoder);

// The pipe to read, which stays the decoder's.
int pm_decoder_output(const pm_decoder *decoder);
// Stops it, once every copy of the pipe's descriptor is closed. Fails if the input was damaged, and
// sets `cut` if it only ended too early.
bool pm_decoder_finish(pm_decoder *decoder, bool *cut, GError **error);

G_END_DECLS
