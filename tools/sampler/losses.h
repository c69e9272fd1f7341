// What the kernel could not hand over.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t lost, throttled;
    bool mappings_lost; // among them; whoever makes up for it resets it
} pm_sampler_losses;
