#include "host/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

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
    sigprocmask(SIG_BLOCK, &caught, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL); // ignored, it would discard the exit statuses
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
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
