// Options for a resolver that must open no file that its input names.
#pragma once

#include "base/error.h"
#include "resolve/resolver.h"

static int open_nothing(G_GNUC_UNUSED pm_files *files, G_GNUC_UNUSED uint32_t pid, const char *path,
                        G_GNUC_UNUSED pm_open_mode mode, GError **error) {
    pm_fail(error, "%s is not at hand", path);
    return -1;
}

// The input's size picks the detail, so that seeds stay plain files.
static inline pm_resolve_options fuzz_options(size_t size) {
    static pm_files files = {open_nothing};
    return (pm_resolve_options){
        .detail = (unsigned)(size * 2654435761U) >> 22, .kallsyms = "/dev/null", .files = &files};
}
