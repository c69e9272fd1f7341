// Makes an ELF file of a 64-bit binary as a running process has it in memory.
//
// It has the code, the unwind tables, the build id and the exported symbols. It lacks the full
// symbol table, which is never loaded, and the writable segments, which hold the program's data.
#pragma once

#include "host/process.h"

G_BEGIN_DECLS

// `start` is the address of the binary's ELF header, and `name` is for messages. Returns a file in
// memory, dated 1970, or -1.
int pm_loaded_image_copy(const pm_process *process, uint64_t start, const char *name,
                         GError **error);

G_END_DECLS
