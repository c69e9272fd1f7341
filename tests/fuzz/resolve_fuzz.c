// Recordings through the whole resolver, whose records may be sound one by one and still make no
// sense together.
#include "fuzz.h"
#include "no_files.h"
#include "resolve/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pm_resolve_options options = fuzz_options(size);
    options.off_cpu = size % 7 == 0;
    fuzz_resolve(data, size, options);
    return 0;
}
