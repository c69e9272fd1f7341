#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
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
    socklen_t size = pm_link_address(address, &place);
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

size_t pm_tool_receive(int tool, void *request, size_t capacity) {
    ssize_t size = TEMP_FAILURE_RETRY(recv(tool, request, capacity, 0));
    return size > 0 ? (size_t)size : 0;
}

void pm_tool_send(int tool, pm_link_message kind, const char *text, int fd) {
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

// musl's default stack of 128 KiB is smaller than HotSpot's guard and shadow zones can be.
bool pm_tool_start_thread(void *(*serve)(void *), void *argument) {
    enum { STACK_SIZE = 1 << 20 };
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, serve, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

// Passing the limit on file sizes would raise SIGXFSZ, which a starting JVM does not survive.
static bool set_size(int fd, size_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return false;
    }
    // Without the seal, whoever holds the descriptor could make the JVM die of SIGBUS.
    return ftruncate(fd, (off_t)size) == 0 &&
           fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

int pm_tool_make_memory(const char *name, size_t size, void **memory) {
    int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0) {
        return -1;
    }
    *memory = set_size(fd, size) ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                                 : MAP_FAILED;
    if (*memory == MAP_FAILED) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}
