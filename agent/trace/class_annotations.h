// Stepping over annotations (JVMS 4.7.16).
#pragma once

#include "class_bytes.h"

// Skips an `annotation` structure and returns the pool index of its type.
uint32_t pm_annotation_skip(pm_class_reader *reader);
