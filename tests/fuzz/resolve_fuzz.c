// Recordings through the whole resolver, whose records may be sound one by one and still make no
// sense together.
#include "fuzz.h"
#include "no_files.h"
#include "resolve/resolver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pm_resolve_options options = fuzz_options(size);
    options.off_cpu = size % 7 == 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(pm_profile) profile =
        pm_resolve_path(fuzz_file("perf.data", data, size), &options, &error);
    g_assert((profile == NULL) == (error != NULL));
    return 0;
}
