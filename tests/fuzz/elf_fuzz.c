#include "fuzz.h"
#include "native/module.h"

#include <fcntl.h>

static const char *input;

// The input stands in for the binary and for every debug file that it names.
static int open_input(G_GNUC_UNUSED pm_files *files, G_GNUC_UNUSED uint32_t pid,
                      G_GNUC_UNUSED const char *path, GError **error) {
    return pm_file_open(AT_FDCWD, input, PM_OPEN_FOLLOW, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_unsetenv("DEBUGINFOD_URLS");
    input = fuzz_file("library.so", data, size);
    pm_files files = {.open_path = open_input};
    pm_origin origin = {.vouched = true};
    pm_modules *modules = pm_modules_new(&files, &origin);
    pm_module *module = pm_modules_get(modules, 1, &(pm_module_key){.path = "/library.so"});
    for (uint64_t offset = 0; offset < MIN(size, 0x800); offset += 12) {
        const char *name = pm_module_symbol(module, offset);
        if (name != NULL && !g_utf8_validate(name, -1, NULL)) {
            abort();
        }
    }
    pm_modules_free(modules);
    return 0;
}
