#include "host/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    g_array_unref(pm_maps_parse(text, "/jail"));
    return 0;
}
