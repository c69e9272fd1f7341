// Samples native memory as it is allocated, and tells the tools when a sampled piece is given back.
//
// A sample is a copy of the stack, which the tool walks. So the JVM is never called, and nothing
// here takes a lock, allocates or changes errno: any thread may call it in any state.
#pragma once

#include "perfmap/events.h"

#include <stddef.h>

// Starts or changes the sampling. `gap` is the interval, and 0 stops it. One thread at a time.
void pm_blocks_sample(uint64_t gap);
// Stops following the blocks that all tools have reported. One thread at a time.
void pm_blocks_forget_reported(void);

// Call these after the memory has been allocated. `caller` is the state of the code that asked.
void pm_blocks_allocated(const void *block, size_t size, const pm_event_registers *caller);
void pm_blocks_mapped(const void *start, size_t size, const pm_event_registers *caller);
// Call these before it is given back, so that no other thread can have it yet.
void pm_blocks_freed(const void *block);
void pm_blocks_unmapped(const void *start, size_t size);
