// Makes the outline of a method's bytecode (perfmap/outline.h).
#pragma once

#include "buffer.h"

// Appends the outline of `size` bytes of bytecode, up to the first malformed instruction.
void pm_outline_encode(const uint8_t *bytecodes, size_t size, pm_buffer *out);
