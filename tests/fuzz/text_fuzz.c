// Makes a profile of `perf script` text or folded stacks.
#include "base/error.h"
#include "resolve/text_input.h"

#include "fuzz.h"

#include <fcntl.h>

static int open_nothing(G_GNUC_UNUSED pm_files *files, G_GNUC_UNUSED uint32_t pid, const char *path,
                        G_GNUC_UNUSED pm_open_mode mode, GError **error) {
    pm_fail(error, "%s is not at hand", path);
    return -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int empty = -1;
    empty = empty < 0 ? open("/dev/null", O_RDONLY) : empty;
    pm_files files = {open_nothing};
    // The size picks the detail, so that seeds stay plain text.
    pm_resolve_options options = {.detail = (unsigned)(size * 2654435761U) >> 22, .files = &files};
    g_autoptr(GError) error = NULL;
    g_autoptr(pm_profile) profile = pm_resolve_text(empty, data, size, "input", &options, &error);
    g_assert((profile == NULL) == (error != NULL));
    return 0;
}
