// Makes a profile of `perf script` text or folded stacks, also in gzip or UTF-16.
#include "fuzz.h"
#include "no_files.h"
#include "resolve/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_resolve(data, size, fuzz_options(size));
    return 0;
}
