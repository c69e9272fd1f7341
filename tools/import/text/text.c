#include "import/text/sources.h"

#include <inttypes.h>

bool pm_text_finish(pm_lines *lines, pm_recording *recording, GError **error) {
    if (lines->cut) {
        g_ptr_array_add(recording->warnings, g_strdup_printf("%s is cut short in line %" PRIu64
                                                             ", so its last sample is left out",
                                                             lines->name, lines->number));
    }
    if (lines->skipped > 0) {
        g_ptr_array_add(recording->warnings,
                        g_strdup_printf("%s has lines that are not part of a sample: %" PRIu64
                                        " skipped, the first being line %" PRIu64,
                                        lines->name, lines->skipped, lines->first_skipped));
    }
    return pm_lines_check(lines, error);
}

pm_record_source *pm_text_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                               const pm_text_options *options, GError **error) {
    g_autoptr(pm_lines) lines = pm_lines_new(fd, head, head_size, name, error);
    pm_text_kind kind;
    if (lines == NULL || !pm_text_identify(lines, &kind, error)) {
        return NULL;
    }
    return kind.folded ? pm_folded_source_new(g_steal_pointer(&lines), options, error)
                       : pm_script_source_new(g_steal_pointer(&lines), kind, options);
}
