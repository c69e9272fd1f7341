#include "output/output.h"

#include "output/summary.h"

static const pm_format formats[] = {
    {.name = "folded",
     .extensions = {".folded", ".collapsed"},
     .compares = true,
     .write = pm_write_folded},
    {.name = "html",
     .extensions = {".html", ".htm"},
     .detail = PM_DETAIL_KINDS | PM_DETAIL_LEAF_LINES | PM_DETAIL_SOURCES | PM_DETAIL_OWNERS |
               PM_DETAIL_TIME,
     .compares = true,
     .write = pm_write_html},
    {.name = "svg",
     .extensions = {".svg"},
     .detail = PM_DETAIL_KINDS,
     .compares = true,
     .write = pm_write_svg},
    {.name = "pprof",
     .extensions = {".pb.gz", ".pprof", ".pprof.gz"},
     .detail = PM_DETAIL_LINES | PM_DETAIL_SOURCES | PM_DETAIL_OWNERS,
     .binary = true,
     .write = pm_write_pprof},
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

char *pm_report_headline(const pm_report *report, int side) {
    if (!report->baseline) {
        return pm_summary_headline(report->profile);
    }
    bool before = side == PM_SIDE_BASELINE;
    g_autofree char *headline = pm_summary_headline(before ? report->baseline : report->profile);
    return g_strdup_printf("%s %s: %s", before ? "before:" : "after: ", report->names[side],
                           headline);
}
