#include "events/ring.h"

#include <string.h>

pm_ring_reader pm_ring_reader_of(void *memory, size_t size) {
    size_t usable = (size - PM_EVENT_RING_OFFSET) / PM_EVENT_ALIGNMENT * PM_EVENT_ALIGNMENT;
    return (pm_ring_reader){.shared = memory, .size = usable};
}

bool pm_ring_reader_drain(pm_ring_reader *reader, GQueue *messages) {
    for (uint64_t end = reader->tail + reader->size; reader->tail < end;) {
        size_t offset = reader->tail % reader->size;
        uint8_t *bytes = (uint8_t *)reader->shared + PM_EVENT_RING_OFFSET + offset;
        uint32_t size = __atomic_load_n((const uint32_t *)bytes, __ATOMIC_ACQUIRE);
        if (size == 0) {
            return true;
        }
        if (size % PM_EVENT_ALIGNMENT != 0 || size > reader->size - offset) {
            return false;
        }
        if (bytes[offsetof(pm_event_message, kind)] != PM_MESSAGE_PADDING) {
            pm_message *message = pm_message_new(bytes, size);
            if (message == NULL) {
                return false;
            }
            g_queue_push_tail(messages, message);
        }
        memset(bytes, 0, size);
        reader->tail += size;
        __atomic_store_n(&reader->shared->tail, reader->tail, __ATOMIC_RELEASE);
    }
    return true;
}
