#include "jvm/recompile.h"

#include "base/error.h"
#include "jvm/agent.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    LOOK_MICROSECONDS = 100 * 1000,
    LOOK_LIMIT = 100,
    // The compilers are taken to be done when the journal has grown this little over some looks.
    QUIET_LOOKS = 7,
    QUIET_BYTES = 4096,
};

static void await_quiet(const pm_process *process, int journal, const int *stop) {
    off_t size = 0;
    unsigned quiet = 0;
    for (unsigned look = 0; look < LOOK_LIMIT && quiet < QUIET_LOOKS; look++) {
        struct stat status;
        if ((stop != NULL && g_atomic_int_get(stop)) || !pm_process_is_running(process) ||
            fstat(journal, &status) != 0) {
            return;
        }
        quiet++;
        if (status.st_size - size > QUIET_BYTES) {
            size = status.st_size;
            quiet = 0;
        }
        g_usleep(LOOK_MICROSECONDS);
    }
}

bool pm_jvm_recompile(pm_process *process, const int *stop, GError **error) {
    pm_attach_result result = PM_ATTACH_OK;
    if (!pm_agent_load(process, PM_OPTION_RECOMPILE, &result, error)) {
        return false;
    }
    if (result == PM_ATTACH_BAD_OPTION) {
        return pm_fail(error,
                       "JVM %d has loaded an older perfmap agent, which cannot recompile; record "
                       "without --recompile, or restart the JVM",
                       process->pid);
    }
    if (!pm_agent_check(process, result, error)) {
        return false;
    }
    g_autofree char *path = g_strdup_printf(PM_JOURNAL_PATH, (unsigned)process->inner_pid);
    int journal = pm_process_open_own(process, path, error);
    if (journal < 0) {
        return false;
    }
    await_quiet(process, journal, stop);
    close(journal);
    return true;
}
