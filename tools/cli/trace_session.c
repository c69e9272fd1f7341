#include "cli/trace_session.h"

#include "cli/terminal.h"
#include "host/signals.h"

#include <poll.h>
#include <unistd.h>

enum { TICK_MILLISECONDS = 1000, RESTORE_SECONDS = 10, FIXED_DESCRIPTORS = 2 };

pm_trace_session *pm_trace_session_new(GBytes *request, pm_trace_results *results,
                                       pm_command *command, int listener) {
    pm_trace_session session = {
        request,
        results,
        command,
        listener,
        pm_signals_catch(),
        .links = g_ptr_array_new_with_free_func((GDestroyNotify)pm_agent_link_free),
    };
    return g_memdup2(&session, sizeof session);
}

static void stop_listening(pm_trace_session *session) {
    if (session->listener >= 0) {
        close(session->listener);
        session->listener = -1;
    }
}

void pm_trace_session_free(pm_trace_session *session) {
    if (session != NULL) {
        stop_listening(session);
        g_ptr_array_unref(session->links);
        pm_command_free(session->command);
        pm_trace_results_free(session->results);
        g_bytes_unref(session->request);
        g_free(session);
    }
}

static void end_link(pm_trace_session *session, guint index) {
    const pm_agent_link *link = g_ptr_array_index(session->links, index);
    g_autoptr(GError) error = NULL;
    if (link->failure != NULL) {
        pm_say("%s JVM %d: %s", link->ready ? "after tracing" : "cannot trace", link->pid,
               link->failure);
    } else if (link->detached) {
        pm_say("the agent was detached from JVM %d, which ends its trace", link->pid);
    }
    if (!pm_trace_results_read(session->results, link, &error)) {
        pm_say("%s", error->message);
    }
    session->failed |= link->failure != NULL || error != NULL;
    session->served += link->memory >= 0;
    g_ptr_array_remove_index(session->links, index);
}

// Handles what happens next, before `deadline` and within a tick.
static void serve(pm_trace_session *session, int64_t deadline) {
    guint count = session->links->len;
    g_autofree struct pollfd *watched = g_new0(struct pollfd, count + FIXED_DESCRIPTORS);
    for (guint i = 0; i < count; i++) {
        const pm_agent_link *link = g_ptr_array_index(session->links, i);
        watched[i] = (struct pollfd){link->socket, POLLIN, 0};
    }
    watched[count] = (struct pollfd){session->signals, POLLIN, 0};
    watched[count + 1] = (struct pollfd){session->listener, POLLIN, 0};
    int64_t left = (deadline - g_get_monotonic_time()) / 1000 + 1;
    poll(watched, count + FIXED_DESCRIPTORS, (int)CLAMP(left, 0, TICK_MILLISECONDS));

    for (guint i = count; i-- > 0;) {
        if (watched[i].revents != 0 &&
            !pm_agent_link_receive(g_ptr_array_index(session->links, i))) {
            end_link(session, i);
        }
    }
    session->interrupted |= pm_signals_take(session->signals, session->command);
    pm_agent_link *link = watched[count + 1].revents != 0
                              ? pm_agent_link_accept(session->listener, session->request)
                              : NULL;
    if (link != NULL) {
        g_ptr_array_add(session->links, link);
    }
}

static const pm_agent_link *first_unready(const pm_trace_session *session) {
    for (guint i = 0; i < session->links->len; i++) {
        const pm_agent_link *link = g_ptr_array_index(session->links, i);
        if (!link->ready && link->failure == NULL) {
            return link;
        }
    }
    return NULL;
}

void pm_trace_session_await_ready(pm_trace_session *session) {
    const pm_agent_link *link = NULL;
    while ((link = first_unready(session)) != NULL && !session->interrupted) {
        pm_status("JVM %d is rewriting classes", link->pid);
        serve(session, G_MAXINT64);
    }
    for (guint i = session->links->len; i-- > 0;) {
        link = g_ptr_array_index(session->links, i);
        if (link->failure != NULL) {
            end_link(session, i);
        }
    }
}

static bool has_targets(pm_trace_session *session) {
    return session->command != NULL ? !pm_command_has_ended(session->command)
                                    : session->links->len > 0;
}

void pm_trace_session_run(pm_trace_session *session, uint64_t nanoseconds) {
    int64_t began = session->start = g_get_monotonic_time();
    int64_t deadline = nanoseconds > 0 ? began + (int64_t)(nanoseconds / 1000) : G_MAXINT64;
    for (int64_t now = began; now < deadline && !session->interrupted && has_targets(session);
         now = g_get_monotonic_time()) {
        // A command writes to the terminal itself.
        if (session->command == NULL) {
            pm_status("tracing for %d s; Ctrl-C ends it", (int)((now - began) / G_USEC_PER_SEC));
        }
        serve(session, deadline);
    }
}

void pm_trace_session_stop(pm_trace_session *session) {
    stop_listening(session);
    for (guint i = 0; i < session->links->len; i++) {
        pm_agent_link_stop(g_ptr_array_index(session->links, i));
    }
    session->interrupted = false;
    int64_t deadline = g_get_monotonic_time() + RESTORE_SECONDS * G_TIME_SPAN_SECOND;
    while (session->links->len > 0 && !session->interrupted && g_get_monotonic_time() < deadline) {
        serve(session, deadline);
    }
    while (session->links->len > 0) {
        const pm_agent_link *link = g_ptr_array_index(session->links, 0);
        pm_say("JVM %d has not restored its classes yet; it will by itself", link->pid);
        end_link(session, 0);
    }
}

int pm_trace_session_await_command(pm_trace_session *session) {
    while (has_targets(session)) {
        serve(session, G_MAXINT64);
    }
    return pm_command_wait(session->command);
}
