#include "cli/live_arguments.h"

#include "base/error.h"

GOptionContext *pm_arguments_context(const char *parameters, const char *summary,
                                     const GOptionEntry *entries) {
    GOptionContext *context = g_option_context_new(parameters);
    g_option_context_set_summary(context, summary);
    if (entries != NULL) {
        g_option_context_add_main_entries(context, entries, NULL);
    }
    return context;
}

bool pm_arguments_parse(GOptionContext *context, int *argc, char ***argv, int most,
                        GError **error) {
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(context, argc, argv, &cause)) {
        return pm_fail_usage(error, "%s", cause->message);
    }
    return *argc - 1 <= most || pm_fail_usage(error, "unexpected argument '%s'", (*argv)[most + 1]);
}

pm_process *pm_arguments_process(const char *pid, GError **error) {
    if (pid == NULL) {
        pm_fail_usage(error, "a process id is needed");
        return NULL;
    }
    pid_t number = 0;
    return pm_process_parse_pid(pid, &number, error) ? pm_process_open(number, error) : NULL;
}

static gboolean is_same_process(const void *first, const void *second) {
    return ((const pm_process *)first)->pid == ((const pm_process *)second)->pid;
}

GPtrArray *pm_arguments_processes(char *const *values, GError **error) {
    g_autoptr(GPtrArray) processes =
        g_ptr_array_new_with_free_func((GDestroyNotify)pm_process_free);
    // White space separates too, for -p "$(pgrep java)".
    g_autofree char *all = g_strjoinv(",", (char **)values);
    g_auto(GStrv) pids = g_strsplit_set(all, ", \t\n", 0);
    for (char **pid = pids; *pid != NULL; pid++) {
        if (**pid == '\0') {
            continue;
        }
        g_autoptr(pm_process) process = pm_arguments_process(*pid, error);
        if (process == NULL) {
            return NULL;
        }
        if (!g_ptr_array_find_with_equal_func(processes, process, is_same_process, NULL)) {
            g_ptr_array_add(processes, g_steal_pointer(&process));
        }
    }
    if (processes->len == 0) {
        pm_fail_usage(error, "-p names no process");
        return NULL;
    }
    return g_steal_pointer(&processes);
}

char **pm_arguments_take_command(int *argc, char **argv) {
    for (int i = 1; i < *argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            argv[i] = NULL;
            *argc = i;
            return argv + i + 1;
        }
    }
    return NULL;
}
