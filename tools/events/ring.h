// The tool's side of an agent's ring (perfmap/events.h). Nothing in it is trusted.
#pragma once

#include "events/message.h"

G_BEGIN_DECLS

typedef struct {
    pm_event_ring *shared;
    size_t size;   // of the messages' part
    uint64_t tail; // the tool's own copy
} pm_ring_reader;

// `memory` is borrowed, aligned, and longer than PM_EVENT_RING_OFFSET.
pm_ring_reader pm_ring_reader_of(void *memory, size_t size);
// Takes the messages that are complete, up to one ring's worth, and appends them to `messages`, a
// queue of pm_message. False when the ring is damaged.
bool pm_ring_reader_drain(pm_ring_reader *reader, GQueue *messages);

G_END_DECLS
