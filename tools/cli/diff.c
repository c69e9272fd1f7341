// perfmap diff: what changed between two profiles.
#include "base/error.h"
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/profile_options.h"
#include "cli/terminal.h"
#include "output/output.h"
#include "profile/kinds.h"
#include "profile/measure.h"
#include "resolve/input.h"

#include <string.h>
#include <unistd.h>

static pm_profile *read_input(pm_profile_options *options, const char *path, GError **error) {
    pm_profile_options_resolve(options)->progress = pm_status_reading;
    g_autoptr(pm_profile) profile =
        pm_resolve_inputs((const char *[]){path, NULL}, pm_profile_options_resolve(options),
                          PM_NAMES_COMPARABLE, error);
    pm_status_clear();
    if (!profile) {
        return NULL;
    }
    pm_profile_options_filter(options, profile);
    if (pm_profile_weight(profile) == 0) {
        pm_fail(error, "%s has no samples to compare%s", path,
                pm_profile_options_filters(options) ? " after filtering" : "");
        return NULL;
    }
    return g_steal_pointer(&profile);
}

static void note_other_event(const pm_profile *before, pm_profile *after) {
    g_autoptr(GArray) pairs = pm_report_events(&(pm_report){.profile = after, .baseline = before});
    pm_report_event pair = g_array_index(pairs, pm_report_event, 0);
    const pm_profile_event *old = pm_profile_event_at(before, pair.of[PM_SIDE_BASELINE]);
    const pm_profile_event *new = pm_profile_event_at(after, pair.of[PM_SIDE_PROFILE]);
    if (*old->name && *new->name && !pm_measure_is_same(old, new)) {
        pm_profile_note(
            after,
            "These are samples of %s, and those before of %s. That alone may change the shares.",
            new->name, old->name);
    }
}

static bool diff(int argc, char **argv, GError **error) {
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "BEFORE AFTER",
        "Compares two profiles by their shares. Each is anything that `perfmap resolve` reads.\n"
        "The result is html, svg, text (the default on a terminal) or folded with two counts.",
        NULL);
    g_autoptr(pm_profile_options) options = pm_profile_options_new(context);
    if (!pm_arguments_parse(context, &argc, &argv, 2, error)) {
        return false;
    }
    if (argc != 3) {
        return pm_fail_usage(error, "two profiles are needed: perfmap diff BEFORE AFTER");
    }
    if (strcmp(argv[1], "-") == 0 && strcmp(argv[2], "-") == 0) {
        return pm_fail_usage(error, "only one of the inputs can be standard input");
    }
    bool for_terminal = !pm_profile_options_output(options) && isatty(STDOUT_FILENO);
    if (!pm_profile_options_check_comparison(options, for_terminal ? "text" : "folded", error) ||
        !pm_profile_options_spare(options, (const char *[]){argv[1], argv[2], NULL}, error)) {
        return false;
    }
    g_autoptr(pm_profile) before = read_input(options, argv[1], error);
    g_autoptr(pm_profile) after = before ? read_input(options, argv[2], error) : NULL;
    if (!after) {
        return false;
    }
    pm_profile_borrow_kinds(before, after);
    pm_profile_borrow_kinds(after, before);
    note_other_event(before, after);
    return pm_profile_options_write_comparison(options, before, argv[1], after, argv[2], error);
}

int pm_command_diff(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    return diff(argc, argv, &error) ? 0 : pm_say_error(error);
}
