// What the fuzz targets share.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// A directory of this process's own, below TMPDIR, which `tools/dev fuzz` clears after a run.
static inline const char *fuzz_directory(void) {
    static char *directory;
    if (!directory) {
        directory = g_dir_make_tmp("perfmap-fuzz-XXXXXX", NULL);
    }
    return directory;
}

// Writes the input to the file `name` in that directory. The path is valid until the next call.
static inline const char *fuzz_file(const char *name, const uint8_t *data, size_t size) {
    static char path[4096];
    g_snprintf(path, sizeof path, "%s/%s", fuzz_directory(), name);
    if (!g_file_set_contents_full(path, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
                                  0600, NULL)) {
        abort();
    }
    return path;
}
