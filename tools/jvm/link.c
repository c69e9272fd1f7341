#include "jvm/link.h"

#include "base/error.h"
#include "base/text.h"
#include "jvm/agent.h"
#include "jvm/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PHRASE = 512, MAX_ANCESTORS = 256 };

static char *new_socket_name(void) {
    return g_strdup_printf("perfmap-link-%08x%08x", g_random_int(), g_random_int());
}

static int listen_at(const char *name, GError **error) {
    struct sockaddr_un address;
    socklen_t size = pm_link_address(name, &address);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    // Linux gives the socket's mode to the file that bind makes.
    if (listener >= 0 && fchmod(listener, S_IRUSR | S_IWUSR) == 0 &&
        bind(listener, (struct sockaddr *)&address, size) == 0 &&
        listen(listener, SOMAXCONN) == 0) {
        return listener;
    }
    pm_fail_errno(error, "cannot make a socket for the agent");
    if (listener >= 0) {
        close(listener);
    }
    return -1;
}

static bool is_descendant(pid_t pid) {
    for (int depth = 0; depth < MAX_ANCESTORS && pid > 0 && pid != getpid(); depth++) {
        pid = pm_process_parent_of(pid);
    }
    return pid == getpid();
}

// With `only` 0, takes the tool's own user and whatever the command started.
static pm_agent_link *accept_from(int listener, pid_t only, GBytes *request) {
    int peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (peer < 0) {
        return NULL;
    }
    struct ucred who = {0};
    socklen_t who_size = sizeof who;
    size_t size = 0;
    const void *bytes = g_bytes_get_data(request, &size);
    if (getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &who_size) != 0 ||
        !(only != 0 ? who.pid == only : who.uid == geteuid() || is_descendant(who.pid))) {
        close(peer);
        return NULL;
    }
    // If the agent has given up already, its reason still waits to be received.
    (void)send(peer, bytes, size, MSG_NOSIGNAL);
    pm_agent_link link = {.socket = peer, .memory = -1, .pid = who.pid};
    g_autoptr(pm_process) process = pm_process_open(who.pid, NULL);
    g_strlcpy(link.name, process != NULL ? process->name : "java", sizeof link.name);
    return g_memdup2(&link, sizeof link);
}

// The JVM may have other network and mount namespaces, but it sees its own /tmp.
static int listen_in_tmp(const pm_process *process, const char *name, GError **error) {
    int directory = pm_process_open_directory(process, "/tmp", error);
    if (directory < 0) {
        return -1;
    }
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", directory, name);
    int listener = -1;
    if (pm_process_assume_identity(process)) {
        listener = listen_at(path, error);
        pm_process_restore_identity();
    } else {
        pm_fail_errno(error, "cannot act as its user");
    }
    close(directory);
    if (listener < 0) {
        g_prefix_error(error, "/tmp of JVM %d: ", process->pid);
    }
    return listener;
}

pm_agent_link *pm_agent_link_attach(pm_process *process, const char *option_name, GBytes *request,
                                    GError **error) {
    // Waiting for the JVM comes first, so that nothing is put into the /tmp of another process.
    g_autoptr(pm_jvm) jvm = pm_attach_await(process, error);
    if (jvm == NULL || !pm_attach_check(process, jvm, error)) {
        return NULL;
    }
    g_autofree char *name = new_socket_name();
    int listener = listen_in_tmp(process, name, error);
    if (listener < 0) {
        return NULL;
    }
    g_autofree char *option = g_strconcat(option_name, "=/tmp/", name, NULL);
    pm_attach_result result = PM_ATTACH_OK;
    bool loaded = pm_agent_load(process, option, &result, error);
    pm_process_remove_temporary(process, name);
    pm_agent_link *link = loaded ? accept_from(listener, process->pid, request) : NULL;
    close(listener);
    if (loaded && link == NULL && pm_agent_check(process, result, error)) {
        pm_fail(error, "the agent in JVM %d did not connect", process->pid);
    }
    return link;
}

int pm_agent_link_listen(const char *option_name, char **agent_option, GError **error) {
    g_autofree char *name = new_socket_name();
    g_autofree char *address = g_strconcat("@", name, NULL);
    *agent_option = g_strconcat(option_name, "=", address, NULL);
    return listen_at(address, error);
}

pm_agent_link *pm_agent_link_accept(int listener, GBytes *request) {
    return accept_from(listener, 0, request);
}

void pm_agent_link_free(pm_agent_link *link) {
    if (link == NULL) {
        return;
    }
    close(link->socket);
    if (link->memory >= 0) {
        close(link->memory);
    }
    g_free(link->note);
    g_free(link->failure);
    g_free(link);
}

// Only memory has seals, and reading it cannot block.
static void take_memory(pm_agent_link *link, int fd) {
    int seals = fcntl(fd, F_GET_SEALS);
    if (link->memory < 0 && seals >= 0 && (seals & F_SEAL_SHRINK) != 0) {
        link->memory = fd;
    } else {
        close(fd);
    }
}

bool pm_agent_link_receive(pm_agent_link *link) {
    char text[MAX_PHRASE + 1] = {0};
    int fd = -1;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {.bytes = {0}};
    struct iovec part = {text, MAX_PHRASE};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof fd)};
    ssize_t size = recvmsg(link->socket, &message, MSG_CMSG_CLOEXEC);
    if (size < 0) {
        // A reset is reported once, ahead of the messages that the agent had sent before it.
        return errno == EAGAIN || errno == EINTR || errno == ECONNRESET;
    }
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof fd)) {
        memcpy(&fd, control.bytes + CMSG_LEN(0), sizeof fd);
        take_memory(link, fd);
    }
    link->ready |= text[0] == PM_LINK_READY;
    if (text[0] == PM_LINK_NOTE) {
        g_free(link->note);
        link->note = pm_text_printable(text + 1);
    }
    link->detached |= text[0] == PM_LINK_DETACHED;
    if (text[0] == PM_LINK_FAILED && link->failure == NULL) {
        link->failure = pm_text_printable(text + 1);
    }
    return size > 0;
}

void pm_agent_link_stop(const pm_agent_link *link) {
    shutdown(link->socket, SHUT_WR);
}
