#include "resolve/text_input.h"

#include "base/error.h"
#include "resolve/text_kinds.h"

#include <inttypes.h>

static void note_damage(const pm_lines *lines, pm_profile *profile) {
    if (lines->cut) {
        pm_profile_note(profile,
                        "%s is cut short in line %" PRIu64 ", so its last sample is left out",
                        lines->name, lines->number);
    }
    if (lines->skipped > 0) {
        pm_profile_note(profile,
                        "%s has lines that are not part of a sample: %" PRIu64
                        " skipped, the first being line %" PRIu64,
                        lines->name, lines->skipped, lines->first_skipped);
    }
}

pm_profile *pm_resolve_text(int fd, const uint8_t *head, size_t head_size, const char *name,
                            const pm_resolve_options *options, GError **error) {
    g_autoptr(pm_lines) lines = pm_lines_new(fd, head, head_size, name, error);
    pm_text_kind kind;
    if (lines == NULL || !pm_text_identify(lines, &kind, error)) {
        return NULL;
    }
    if (options->off_cpu) {
        pm_fail(error, "%s is text, which does not say how long threads waited", name);
        return NULL;
    }
    g_autoptr(pm_tally) tally = pm_tally_new(options);
    g_autoptr(pm_profile) profile = pm_profile_new(options->detail);
    bool read = kind.folded ? pm_text_add_folded(lines, options, tally, profile, error)
                            : pm_text_add_script(lines, kind, options, tally, profile, error);
    if (!read || !pm_tally_finish(tally, profile, error)) {
        return NULL;
    }
    note_damage(lines, profile);
    return g_steal_pointer(&profile);
}
