#include "host/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

// What the tool inherited, and so what a command must inherit.
static struct {
    bool changed;
    sigset_t blocked;
    sighandler_t on_broken_pipe, on_child;
} inherited;

int pm_signals_catch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        sigaddset(&caught, numbers[i]);
    }
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler == SIG_IGN) {
        sigdelset(&caught, SIGHUP); // under nohup
    }
    inherited.changed = true;
    sigprocmask(SIG_BLOCK, &caught, &inherited.blocked);
    inherited.on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    inherited.on_child = signal(SIGCHLD, SIG_DFL); // ignored, it would discard the exit statuses
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

void pm_signals_restore(void) {
    if (inherited.changed) {
        (void)signal(SIGPIPE, inherited.on_broken_pipe);
        (void)signal(SIGCHLD, inherited.on_child);
        sigprocmask(SIG_SETMASK, &inherited.blocked, NULL);
    }
}

bool pm_signals_take(int signals, pm_command *command) {
    bool stop = false;
    struct signalfd_siginfo received;
    while (read(signals, &received, sizeof received) == sizeof received) {
        int number = (int)received.ssi_signo;
        if (number == SIGCHLD) {
            continue;
        }
        // To a JVM on the terminal, Ctrl-\ asks for a thread dump.
        stop = stop || number != SIGQUIT || command == NULL;
        if (command != NULL && received.ssi_code != SI_KERNEL && !pm_command_has_ended(command)) {
            kill(pm_command_pid(command), number);
        }
    }
    return stop;
}
