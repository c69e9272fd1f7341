// Finds a module's binary and its debug file, and accepts only the recorded ones.
#pragma once

#include "native/binary.h"
#include "native/module.h"

G_BEGIN_DECLS

typedef struct {
    pm_files *files;
    const pm_origin *origin;
    pm_module_key key;
    uint32_t pid;
    // Several files had this path while recording. perf reads build ids by path when the recording
    // ends, so the key's may be another file's.
    bool contested;
    bool saved_apart; // the binary was found under the name that a saved recording has for this key
    bool from_mapping; // the binary is the one that the process has mapped
} pm_search;

// The error says why there is none, with the remedy.
pm_binary *pm_search_binary(pm_search *search, GError **error);
// Whether a binary that was found still counts as the recorded one, once its path is contested.
bool pm_search_confirm(const pm_search *search, const pm_binary *binary, GError **error);
// A file with the full symbol table of `binary`, or null.
pm_binary *pm_search_debug_file(const pm_search *search, const pm_binary *binary);
// The symbol table that `binary` holds compressed (MiniDebugInfo), or null.
pm_binary *pm_search_embedded_symbols(const pm_binary *binary);

// The absolute paths under --symfs at which these searches will find a copy. Free with g_free.
char *pm_search_saved_binary_path(const pm_search *search);
char *pm_search_saved_debug_path(const pm_search *search);

G_END_DECLS
