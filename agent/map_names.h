// The lines of /tmp/perf-PID.map: `START SIZE NAME`, in the spelling of perf-map-agent, which the
// scripts around perf know. Each line is whole, and no name can hold a control character.
#pragma once

#include "buffer.h"
#include "compiled.h"
#include "options.h"

// Appends lines that cover the code without overlap: one, or with an unfold option one for each
// run of code that has one name. Unfolding looks methods up, so hold no lock.
void pm_map_names_add_method(pm_buffer *lines, const pm_map_style *style,
                             const pm_compiled *compiled);
// Appends the line of a stub, or of a part of one.
void pm_map_names_add_stub(pm_buffer *lines, const char *name, uint64_t start, uint64_t size);

// Appends a string of the JVM's as UTF-8, with `?` for control characters and no terminator.
void pm_map_names_add_text(pm_buffer *buffer, const char *text);
