// The text of /proc/kallsyms: `ADDRESS TYPE NAME`, and `[MODULE]` outside the kernel proper.
// A copy that we saved starts with `# build-id HEX`.
#pragma once

#include "native/symbols.h"

G_BEGIN_DECLS

#define PM_KALLSYMS_MAX_SIZE (256U << 20)

typedef struct {
    GString *text;        // that the names point into
    const char *build_id; // in hex, or null
    pm_symbols *kernel;
    GHashTable *modules; // name to pm_symbols *
    // The addresses of `_text`, `_stext`, `_etext` and `_edata`; 0 when not listed.
    uint64_t text_start, first_code, code_end, data_end;
    size_t lines;  // that were understood
    bool readable; // not every address is 0, as it is for users without the right to see them
} pm_kallsyms;

// Takes over `text`. Lines that make no sense are passed over.
pm_kallsyms *pm_kallsyms_parse(GString *text);
// Also fails for a file without symbols or without addresses. `path` may name a pipe.
pm_kallsyms *pm_kallsyms_read(const char *path, GError **error);
void pm_kallsyms_free(pm_kallsyms *kallsyms);

// Writes a copy that only its owner can read, because addresses undo KASLR. `build_id` may be "".
bool pm_kallsyms_write(const pm_kallsyms *kallsyms, const char *build_id, const char *path,
                       GError **error);

G_END_DECLS
