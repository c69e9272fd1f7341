#include "tool.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 10 };

// Anyone can listen under an abstract name once the tool has gone, and commands pass the name on in
// their environment. A path is told to one JVM only, while the tool listens.
static bool is_trusted(int tool, const char *address) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (address[0] != '@' || (getsockopt(tool, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                              (peer.uid == 0 || peer.uid == geteuid()))) {
        return true;
    }
    errno = EPERM;
    return false;
}

int pm_tool_connect(const char *address) {
    struct sockaddr_un place;
    socklen_t size = pm_trace_address(address, &place);
    int tool = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (tool < 0) {
        return -1;
    }
    struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    setsockopt(tool, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout); // also bounds connect
    setsockopt(tool, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(tool, (struct sockaddr *)&place, size) != 0 || !is_trusted(tool, address)) {
        int cause = errno;
        close(tool);
        errno = cause;
        return -1;
    }
    return tool;
}

static const char *parse_request(const char *message, size_t size, pm_trace_request *request,
                                 pm_patterns *patterns) {
    if (size <= sizeof *request || message[size - 1] != '\0') {
        return "no request arrived";
    }
    memcpy(request, message, sizeof *request);
    if (request->version != PM_TRACE_VERSION) {
        return "it has loaded the agent of another version of perfmap";
    }
    size_t count = 0;
    for (size_t at = sizeof *request; at < size; at += strlen(message + at) + 1) {
        if (++count > PM_TRACE_MAX_PATTERNS || !pm_patterns_add(patterns, message + at)) {
            return "the patterns were not understood";
        }
    }
    return NULL;
}

const char *pm_tool_read_request(int tool, pm_trace_request *request, pm_patterns *patterns) {
    char *message = malloc(PM_TRACE_MAX_MESSAGE);
    if (message == NULL) {
        return "it is out of memory";
    }
    ssize_t size = TEMP_FAILURE_RETRY(recv(tool, message, PM_TRACE_MAX_MESSAGE, 0));
    const char *problem = parse_request(message, size > 0 ? (size_t)size : 0, request, patterns);
    free(message);
    return problem;
}

void pm_tool_send(int tool, pm_trace_message kind, const char *text, int fd) {
    char first = (char)kind;
    struct iovec parts[] = {{&first, 1}, {(char *)text, strlen(text)}};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    if (fd >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    (void)TEMP_FAILURE_RETRY(sendmsg(tool, &message, MSG_NOSIGNAL | MSG_DONTWAIT));
}

void pm_tool_await_end(int tool) {
    struct pollfd end = {.fd = tool, .events = POLLRDHUP};
    (void)TEMP_FAILURE_RETRY(poll(&end, 1, -1));
}
