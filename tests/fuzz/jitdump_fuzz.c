// The seeds in seeds/jitdump lead to that kind's reader.
#include "jit/jit.h"
#include "jit_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_jit_file(data, size);
    return 0;
}
