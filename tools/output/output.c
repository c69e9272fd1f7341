#include "output/output.h"

static const pm_format formats[] = {
    {.name = "folded",
     .extensions = {".folded", ".collapsed"},
     .compares = true,
     .write = pm_write_folded},
    {.name = "text", .extensions = {".txt"}, .compares = true, .write = pm_write_text},
};

const pm_format *pm_format_named(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (g_ascii_strcasecmp(formats[i].name, name) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

const pm_format *pm_format_of_path(const char *path) {
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        for (const char *const *extension = formats[i].extensions; *extension; extension++) {
            if (g_str_has_suffix(lower, *extension)) {
                return &formats[i];
            }
        }
    }
    return NULL;
}
