// Options for a resolver that must open no file that its input names.
#pragma once

#include "base/error.h"
#include "fuzz.h"
#include "resolve/input.h"

static int open_nothing(G_GNUC_UNUSED pm_files *files, G_GNUC_UNUSED uint32_t pid, const char *path,
                        GError **error) {
    pm_fail(error, "%s is not at hand", path);
    return -1;
}

static uint32_t no_inner_tid(G_GNUC_UNUSED pm_files *files, G_GNUC_UNUSED uint32_t pid,
                             G_GNUC_UNUSED uint32_t tid) {
    return 0;
}

// The input's size picks the detail, so that seeds stay plain files.
static inline pm_resolve_options fuzz_options(size_t size) {
    static pm_files files = {
        .open_path = open_nothing, .open_jit = open_nothing, .inner_tid = no_inner_tid};
    return (pm_resolve_options){
        .detail = (unsigned)(size * 2654435761U) >> 22, .kallsyms = "/dev/null", .files = &files};
}

static inline void fuzz_resolve(const uint8_t *data, size_t size, pm_resolve_options options) {
    const char *paths[] = {fuzz_file("input", data, size), NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(pm_profile) profile = pm_resolve_inputs(paths, &options, PM_NAMES_AS_WRITTEN, &error);
    g_assert((profile == NULL) == (error != NULL));
}
