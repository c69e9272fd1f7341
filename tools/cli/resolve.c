// perfmap resolve: a recording, or a text profile, to a profile in any format.
#include "base/error.h"
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/profile_options.h"
#include "cli/terminal.h"
#include "resolve/input.h"

#include <string.h>

// The shell turns `-i shop-14*.pb.gz` into one value and further arguments.
static const char **list_inputs(char **values, char **arguments, GError **error) {
    if (values == NULL && *arguments != NULL) {
        pm_fail_usage(error, "unexpected argument '%s'; name the input with -i", *arguments);
        return NULL;
    }
    g_autoptr(GPtrArray) paths = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    unsigned standard_inputs = 0;
    char **lists[] = {values != NULL ? values : (char *[]){"perf.data", NULL}, arguments};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (char **path = lists[i]; *path != NULL; path++) {
            standard_inputs += strcmp(*path, "-") == 0;
            g_ptr_array_add(paths, *path);
        }
    }
    if (standard_inputs > 1) {
        pm_fail_usage(error, "only one of the inputs can be standard input");
        return NULL;
    }
    return (const char **)g_ptr_array_free(g_steal_pointer(&paths), FALSE);
}

static bool resolve(int argc, char **argv, GError **error) {
    g_auto(GStrv) inputs = NULL;
    gboolean off_cpu = FALSE;
    const GOptionEntry entries[] = {
        {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &inputs,
         "A recording, perf script or folded text, pprof, a folder of those, or - for standard "
         "input. Several are added up (default: perf.data)",
         "FILE"},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &off_cpu,
         "Weigh context switches by the time until the thread runs again", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context =
        pm_arguments_context(NULL, "Turns a perf recording into a mixed-mode profile.", entries);
    g_autoptr(pm_profile_options) options = pm_profile_options_new(context);
    if (!g_option_context_parse(context, &argc, &argv, error)) {
        return false;
    }
    g_autofree const char **paths = list_inputs(inputs, argv + 1, error);
    if (paths == NULL || !pm_profile_options_check(options, "folded", error) ||
        !pm_profile_options_spare(options, paths, error)) {
        return false;
    }
    pm_profile_options_resolve(options)->off_cpu = off_cpu;
    pm_profile_options_resolve(options)->progress = pm_status_reading;
    g_autoptr(pm_profile) profile =
        pm_resolve_inputs(paths, pm_profile_options_resolve(options), PM_NAMES_AS_WRITTEN, error);
    pm_status_clear();
    return profile != NULL &&
           pm_profile_options_write(options, profile, pm_profile_options_output(options), error);
}

int pm_command_resolve(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    return resolve(argc, argv, &error) ? 0 : pm_say_error(error);
}
