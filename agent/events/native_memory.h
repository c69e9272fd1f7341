// `native-memory`: intercepts malloc's family and the mapping of anonymous memory.
#pragma once

#include "demand.h"

// Starts, changes or stops the sampling. One thread at a time may call these two.
void pm_native_memory_serve(pm_demand demand);
// Does the upkeep, and returns when that is next due.
uint64_t pm_native_memory_poll(void);

// Takes in the libraries that have been loaded since the last call. Any thread may call it.
void pm_native_memory_catch_up(void);
