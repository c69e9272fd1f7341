// perf's control pipe (its --control option), as one socket for commands and answers.
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

// perf answers a ping, and then empties its rings.
#define PM_CONTROL_PING "ping\n"
#define PM_CONTROL_STOP "stop\n"

static inline void pm_control_send(int control, const char *command) {
    send(control, command, strlen(command), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// False when there is no answer yet, or with `wait`, when perf has ended.
static inline bool pm_control_take_answer(int control, bool wait) {
    char answer[16];
    return recv(control, answer, sizeof answer, wait ? 0 : MSG_DONTWAIT) > 0;
}
