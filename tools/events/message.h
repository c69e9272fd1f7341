// A message of the agent (perfmap/events.h), copied out of its ring and checked.
#pragma once

#include "perfmap/events.h"
#include "record/record.h"

#include <sys/types.h>

G_BEGIN_DECLS

// One block, for g_free.
typedef struct {
    pm_event_message header;
    pid_t tid; // in the tool's namespace, once a subscription has set it
    const char *type, *virtual_name;
    const uint8_t *stack; // header.stack_size bytes
} pm_message;

// Copies `size` bytes, which the JVM may be changing. Null when they are no message.
pm_message *pm_message_new(const void *bytes, size_t size);
bool pm_message_is_sample(const pm_message *message);
// In a copy of a stack, replaces each address from `start` up to `end` by one that has no name.
void pm_message_erase_addresses(pm_message *message, uint64_t start, uint64_t end);

// The registers of a sample with a copy of its stack, by PERF_REG_* bit.
uint64_t pm_message_register_mask(void);

// Holds what a record points to, apart from its message.
typedef struct pm_message_decoder pm_message_decoder;

pm_message_decoder *pm_message_decoder_new(void);
void pm_message_decoder_free(pm_message_decoder *decoder);
// All of a sample but its event's index. Valid until the next call, and while `message` is.
pm_sample pm_message_decode(pm_message_decoder *decoder, const pm_message *message);

G_END_DECLS
