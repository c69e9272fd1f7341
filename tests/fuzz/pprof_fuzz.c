// Makes a profile of a pprof profile without its gzip wrapper.
#include "fuzz.h"
#include "import/pprof/pprof.h"
#include "no_files.h"
#include "resolve/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!pm_pprof_recognises(data, MIN(size, 16))) {
        return -1;
    }
    fuzz_resolve(data, size, fuzz_options(size));
    return 0;
}
