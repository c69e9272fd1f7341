// Finds the mounted virtual thread and its frozen frames, as perfmap/virtual_threads.h describes.
// Every function gives 0 for what is null, stale or unreadable.
#pragma once

#include "perfmap/virtual_threads.h"
#include "sampler/bpf/kernel.bpf.h"

enum { FORWARDED = 3, CHUNK_METADATA = 16 };

typedef struct {
    __u64 thread; // its java.lang.Thread
    __u64 next_chunk, room;
    __u64 chunk_bytes;
    pm_bpf_range chunks[PM_BPF_CHUNKS]; // an empty one has size 0; after the last, address 0
} frozen_frames;

// A failed read leaves zeros.
static __always_inline __u64 read_number(user_memory memory, __u64 address, __u64 size) {
    __u64 number = 0;
    read_user(memory, &number, size, address);
    return number;
}

static __always_inline __u64 to_object(user_memory memory, const pm_virtual_layout *layout,
                                       __u64 word) {
    if (word != 0 && layout->bad_mask != 0) {
        __u64 shift = layout->colour_shift != 0 ? read_number(memory, layout->colour_shift, 8) : 0;
        return (word & read_number(memory, layout->bad_mask, 8)) == 0 ? word >> (shift & 63) : 0;
    }
    if (word != 0 && layout->forwards) {
        __u64 mark = read_number(memory, word, 8);
        return (mark & FORWARDED) == FORWARDED ? mark - FORWARDED : word;
    }
    return word;
}

static __always_inline __u64 read_field(user_memory memory, const pm_virtual_layout *layout,
                                        __u64 object, __u32 offset) {
    if (object == 0) {
        return 0;
    }
    __u64 word = read_number(memory, object + offset, layout->compressed ? 4 : 8);
    if (word != 0 && layout->compressed) {
        word = layout->heap_base + (word << (layout->heap_shift & 63));
    }
    return to_object(memory, layout, word);
}

static __always_inline __u64 read_root(user_memory memory, const pm_virtual_layout *layout,
                                       __u64 handle) {
    return to_object(memory, layout, read_number(memory, read_number(memory, handle, 8), 8));
}

static __always_inline __u64 read_bottom(user_memory memory, const pm_virtual_layout *layout,
                                         __u64 chunk) {
    __u64 arguments =
        layout->arguments != 0 ? read_number(memory, chunk + layout->arguments, 4) : 0;
    __u64 bottom = read_number(memory, chunk + layout->bottom, 4);
    return bottom > arguments ? bottom - arguments : 0;
}

// Takes whole chunks, as long as they fit into the room.
static __always_inline void find_chunks(user_memory memory, const pm_virtual_layout *layout,
                                        frozen_frames *found) {
    for (int i = 0; i < PM_BPF_CHUNKS && found->next_chunk != 0; i++) {
        __u64 chunk = found->next_chunk;
        __u64 sp = read_number(memory, chunk + layout->sp, 4);
        __u64 bottom = read_bottom(memory, layout, chunk);
        __u64 size = sp < bottom ? 8 * (bottom - sp) + CHUNK_METADATA : 0;
        if (found->chunk_bytes + size > found->room) {
            return;
        }
        found->chunks[i] = (pm_bpf_range){chunk + layout->frames + 8 * sp - CHUNK_METADATA, size};
        found->chunk_bytes += size;
        found->next_chunk = read_field(memory, layout, chunk, layout->parent);
        FORGET(*found);
    }
}

static __always_inline void find_frozen_frames(user_memory memory, const pm_virtual_layout *layout,
                                               frozen_frames *found) {
    __u64 table = read_number(memory, thread_pointer(memory.task) + layout->key_table, 8);
    __u64 java_thread = table != 0 ? read_number(memory, table + layout->key_slot, 8) : 0;
    __u64 carrier = java_thread != 0 ? read_root(memory, layout, java_thread + layout->carrier) : 0;
    if (carrier == 0) {
        return;
    }
    __u64 mounted = read_root(memory, layout, java_thread + layout->mounted);
    found->thread = mounted != carrier ? mounted : 0;
    __u64 continuation = read_field(memory, layout, carrier, layout->continuation);
    found->next_chunk = read_field(memory, layout, continuation, layout->tail);
    FORGET(*found);
    find_chunks(memory, layout, found);
}

static __always_inline void name_virtual_thread(user_memory memory, const pm_virtual_layout *layout,
                                                __u64 thread, pm_bpf_stack_message *message) {
    message->virtual_thread = read_number(memory, thread + layout->id, 8);
    __u64 name = read_field(memory, layout, thread, layout->name);
    __u64 bytes = read_field(memory, layout, name, layout->value);
    __u64 size = bytes != 0 ? read_number(memory, bytes + layout->length, 4) : 0;
    barrier_var(size);
    if (size > sizeof message->name) {
        size = sizeof message->name;
    }
    if (size > 0 && read_user(memory, message->name, size, bytes + layout->elements)) {
        message->name_size = size;
        message->name_is_utf16 = read_number(memory, name + layout->coder, 1);
    }
}
