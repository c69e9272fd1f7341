// The rings through which tools get the events (perfmap/events.h).
//
// Any thread may send, also from inside malloc: sending takes no lock, allocates nothing and never
// waits. Only one thread at a time may call the functions that open and close.
#pragma once

#include "perfmap/events.h"

#include <stdbool.h>
#include <stddef.h>

enum { PM_MAX_CHANNELS = 8 };

typedef struct pm_channel pm_channel;

// Null, with the cause in errno, which is EBUSY when too many tools listen.
pm_channel *pm_channel_open(unsigned events);
// The descriptor of its memory, which stays the channel's.
int pm_channel_memory(const pm_channel *channel);
// Waits for the threads that are sending. `channel` may be null.
void pm_channel_close(pm_channel *channel);

// What follows a sample's header.
typedef struct {
    const char *type, *virtual_name; // null for none
    const void *stack;
    uint32_t stack_size;
    // Bytes to append to the stack, as far as they can be read.
    uintptr_t copy_from;
    uint32_t copy_size;
} pm_message_body;

// Sends to the tools that want `message.event`, and fills in the sizes and the time. `body` is null
// for a release.
void pm_channels_send(pm_event_message message, const pm_message_body *body);
// Counts a sample that could not be taken.
void pm_channels_count_loss(pm_agent_event event);
// Tells the tools that want any of `events`.
void pm_channels_report_lack(unsigned events, pm_event_lack lack);
void pm_channels_report_collection(void);

// How many times the interval must be doubled, so that the fullest ring that wants any of `events`
// does not overflow.
unsigned pm_channels_pressure(unsigned events);
// The time up to which all tools have reported the memory that is held.
uint64_t pm_channels_reported_until(pm_agent_event event);
