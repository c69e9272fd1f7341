#include "host/command.h"

#include "base/error.h"
#include "host/signals.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128 };

struct pm_command {
    char *program;
    pid_t pid;
    int gate; // one byte out lets the process run; an errno comes back if it cannot. -1 once used
    bool ended;
    int status;
};

G_GNUC_NORETURN static void run_when_released(int gate, char *const *argv,
                                              char *const *environment) {
    char release = 0;
    if (TEMP_FAILURE_RETRY(read(gate, &release, 1)) != 1) {
        _exit(STATUS_CANNOT_RUN);
    }
    execvpe(argv[0], argv, environment);
    int cause = errno;
    send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

pm_command *pm_command_hold(char *const *argv, char *const *environment, GError **error) {
    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0) {
        pm_fail_errno(error, "cannot run %s", argv[0]);
        return NULL;
    }
    pid_t pid = fork();
    if (pid == 0) {
        pm_signals_restore();
        close(gate[0]);
        run_when_released(gate[1], argv, environment);
    }
    close(gate[1]);
    if (pid < 0) {
        pm_fail_errno(error, "cannot run %s", argv[0]);
        close(gate[0]);
        return NULL;
    }
    pm_command *command = g_new(pm_command, 1);
    *command = (pm_command){.program = g_strdup(argv[0]), .pid = pid, .gate = gate[0]};
    return command;
}

void pm_command_free(pm_command *command) {
    if (command == NULL) {
        return;
    }
    if (command->gate >= 0) {
        shutdown(command->gate, SHUT_RDWR);
        close(command->gate);
        pm_command_wait(command);
    }
    g_free(command->program);
    g_free(command);
}

pid_t pm_command_pid(const pm_command *command) {
    return command->pid;
}

bool pm_command_start(pm_command *command, GError **error) {
    int cause = 0;
    send(command->gate, "", 1, MSG_NOSIGNAL);
    bool failed = TEMP_FAILURE_RETRY(read(command->gate, &cause, sizeof cause)) == sizeof cause;
    close(command->gate);
    command->gate = -1;
    errno = cause;
    return !failed || pm_fail_errno(error, "cannot run %s", command->program);
}

static void reap(pm_command *command, int flags) {
    int status = 0;
    if (!command->ended && TEMP_FAILURE_RETRY(waitpid(command->pid, &status, flags)) != 0) {
        command->ended = true;
        command->status =
            WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    }
}

bool pm_command_has_ended(pm_command *command) {
    reap(command, WNOHANG);
    return command->ended;
}

int pm_command_wait(pm_command *command) {
    reap(command, 0);
    return command->status;
}
