// Where a mounted virtual thread's frozen frames are, for a sampler that reads the JVM's memory
// from outside. The agent stores this structure in the journal as it is, so only add fields at its
// end. BPF programs include this file.
//
// From a thread to its frames:
//
//   table    = word at (thread pointer + key_table)   the pointer is fsbase, or tpidr_el0
//   thread   = word at (table + key_slot)             HotSpot's JavaThread; 0 on other threads
//   carrier  = root at (word at (thread + carrier))   the java.lang.Thread of the platform thread
//   mounted  = root at (word at (thread + mounted))   differs from it while a virtual thread runs
//   chunk    = field `tail` of field `continuation` of the carrier, and then each one's `parent`
//
// A root is a word, and a field is a word too unless `compressed`. Zero is null. Otherwise:
//
//   compressed field    object = heap_base + (32 bits << heap_shift)
//   bad_mask != 0       ZGC. If the word & (word at bad_mask) is not 0, it is stale: read no
//   further.
//                       Else object = word >> (word at colour_shift, or 0 if that is 0).
//   forwards            Shenandoah. If the low two bits of the object's first word are both set,
//                       the rest of that word is the object's present address.
//
// A chunk whose `sp` is not below its `bottom` is empty. Of any other, the walker needs the bytes
// from (chunk + frames + 8 * sp - 16) up to (chunk + frames + 8 * bottom).
#pragma once

#include <linux/types.h>

typedef struct {
    __u64 heap_base;
    __u64 bad_mask, colour_shift; // addresses of words that change with each collection; or 0
    __s32 key_table;
    __u32 key_slot;
    __u32 compressed, heap_shift, forwards;
    // The rest are offsets. In a JavaThread:
    __u32 carrier, mounted;
    // In a java.lang.Thread; `id` has 64 bits, and `name` is a String:
    __u32 continuation, id, name;
    // In a Continuation:
    __u32 tail;
    // In a StackChunk; `sp` and `bottom` have 32 bits:
    __u32 parent, sp, bottom, frames;
    // In a String; `coder` is a byte, 0 for Latin-1 and 1 for UTF-16, and `value` a byte array:
    __u32 coder, value;
    // In a byte array; `length` has 32 bits:
    __u32 length, elements;
    // In a StackChunk of the first updates of JDK 21, else 0: 32 bits to take off `bottom`.
    __u32 arguments;
} pm_virtual_layout;
