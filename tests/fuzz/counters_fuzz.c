#include "jvm/counters.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_hash_table_unref(pm_counters_parse(data, size));
    return 0;
}
