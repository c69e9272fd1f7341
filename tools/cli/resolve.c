// perfmap resolve: a recording, or a text profile, to a profile in any format.
#include "base/error.h"
#include "cli/commands.h"
#include "cli/profile_options.h"
#include "cli/terminal.h"

static bool resolve(int argc, char **argv, GError **error) {
    g_autofree char *input = NULL;
    gboolean off_cpu = FALSE;
    const GOptionEntry entries[] = {
        {"input", 'i', 0, G_OPTION_ARG_FILENAME, &input,
         "A recording, a directory, perf script or folded text, or - for standard input (default: "
         "perf.data)",
         "FILE"},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &off_cpu,
         "Weigh context switches by the time until the thread runs again", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Turns a perf recording into a mixed-mode profile.");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(pm_profile_options) options = pm_profile_options_new(context);
    if (!g_option_context_parse(context, &argc, &argv, error)) {
        return false;
    }
    if (argc > 1) {
        return pm_fail_usage(error, "unexpected argument '%s'; name the input with -i", argv[1]);
    }
    const char *path = input != NULL ? input : "perf.data";
    if (!pm_profile_options_check(options, "folded", error) ||
        !pm_profile_options_spare(options, path, error)) {
        return false;
    }
    pm_profile_options_resolve(options)->off_cpu = off_cpu;
    pm_profile_options_resolve(options)->progress = pm_status_reading;
    g_autoptr(pm_profile) profile =
        pm_resolve_path(path, pm_profile_options_resolve(options), error);
    pm_status_clear();
    return profile != NULL &&
           pm_profile_options_write(options, profile, pm_profile_options_output(options), error);
}

int pm_command_resolve(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    return resolve(argc, argv, &error) ? 0 : pm_say_error(error);
}
