// perfmap attach PID [OPTIONS]
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/terminal.h"
#include "jvm/agent.h"

static bool attach(const char *pid, const char *options, GError **error) {
    g_autoptr(pm_process) process = pm_arguments_process(pid, error);
    pm_attach_result result = PM_ATTACH_OK;
    if (process == NULL || !pm_agent_load(process, options, &result, error) ||
        !pm_agent_check(process, result, error)) {
        return false;
    }
    if (result == PM_ATTACH_ALREADY) {
        pm_say("the agent already runs in JVM %d", process->pid);
    } else {
        pm_say("attached to JVM %d; 'perfmap detach %d' stops the agent", process->pid,
               process->pid);
    }
    return true;
}

int pm_command_attach(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "PID [OPTIONS]",
        "Loads the agent into a running JVM. OPTIONS are the agent's, separated by commas.", NULL);
    if (!pm_arguments_parse(context, &argc, &argv, 2, &error) ||
        !attach(argv[1], argc > 2 ? argv[2] : NULL, &error)) {
        return pm_say_error(error);
    }
    return 0;
}
