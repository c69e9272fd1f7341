#include "host/labels.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    pm_process_labels labels = pm_process_labels_parse(text);
    pm_process_labels_clear(&labels);
    return 0;
}
