#include "fuzz.h"
#include "native/kernel.h"

static void check_names(pm_kernel *kernel, uint64_t start) {
    for (uint64_t address = start; address < start + 0x400; address += 0x40) {
        const char *name = pm_kernel_symbol(kernel, address);
        if (name != NULL && !g_utf8_validate(name, -1, NULL)) {
            abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint64_t text = 0xffffffff81000000;
    const uint64_t module = 0xffffffffc0000000;
    pm_origin origin = {0};
    pm_kernel *kernel = pm_kernel_new(fuzz_file("kallsyms", data, size), &origin);
    pm_kernel_add_mapping(kernel, "[kernel.kallsyms]_text", text, UINT64_MAX - text, text, NULL);
    pm_kernel_add_mapping(kernel, "[ext4]", module, 0x1000, 0, NULL);
    check_names(kernel, text);
    check_names(kernel, module);
    pm_kernel_free(kernel);
    return 0;
}
