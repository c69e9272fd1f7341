// Makes a profile of `perf script` text or folded stacks.
#include "no_files.h"
#include "resolve/text_input.h"

#include "fuzz.h"

#include <fcntl.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int empty = -1;
    empty = empty < 0 ? open("/dev/null", O_RDONLY) : empty;
    pm_resolve_options options = fuzz_options(size);
    g_autoptr(GError) error = NULL;
    g_autoptr(pm_profile) profile = pm_resolve_text(empty, data, size, "input", &options, &error);
    g_assert((profile == NULL) == (error != NULL));
    return 0;
}
