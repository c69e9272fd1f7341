// perfmap detach PID
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/terminal.h"
#include "jvm/agent.h"

static bool detach(const char *pid, GError **error) {
    g_autoptr(pm_process) process = pm_arguments_process(pid, error);
    pm_attach_result result = PM_ATTACH_OK;
    if (process == NULL || !pm_agent_detach(process, &result, error) ||
        !pm_agent_check(process, result, error)) {
        return false;
    }
    pm_say(result == PM_ATTACH_OK ? "detached from JVM %d" : "no agent runs in JVM %d",
           process->pid);
    return true;
}

int pm_command_detach(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "PID", "Stops the agent in a running JVM. Its files stay, for earlier recordings.", NULL);
    if (!pm_arguments_parse(context, &argc, &argv, 1, &error) || !detach(argv[1], &error)) {
        return pm_say_error(error);
    }
    return 0;
}
