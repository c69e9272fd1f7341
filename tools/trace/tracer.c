#include "trace/tracer.h"

#include "base/error.h"

#include <poll.h>
#include <unistd.h>

static GBytes *encode_request(const pm_trace_settings *settings, GError **error) {
    pm_trace_request request = {PM_TRACE_VERSION, settings->flags, settings->threshold};
    g_autoptr(GString) message = g_string_new_len((const char *)&request, sizeof request);
    size_t count = 0;
    for (; settings->patterns[count] != NULL; count++) {
        const char *pattern = settings->patterns[count];
        size_t class_size = 0;
        if (pm_trace_pattern_split(pattern, &class_size) == NULL ||
            !g_utf8_validate(pattern, -1, NULL)) {
            pm_fail_usage(error, "'%s' is no pattern: " PM_TRACE_PATTERN_FORM, pattern);
            return NULL;
        }
        g_string_append_len(message, pattern, (gssize)strlen(pattern) + 1);
    }
    if (count > PM_TRACE_MAX_PATTERNS || message->len > PM_TRACE_MAX_MESSAGE) {
        pm_fail_usage(error, "the limit is %d patterns, of %d KiB in all", PM_TRACE_MAX_PATTERNS,
                      PM_TRACE_MAX_MESSAGE / 1024);
        return NULL;
    }
    return g_bytes_new(message->str, message->len);
}

pm_tracer *pm_tracer_new(const pm_trace_settings *settings, GError **error) {
    GBytes *request = encode_request(settings, error);
    if (request == NULL) {
        return NULL;
    }
    bool wants_callers = (settings->flags & PM_TRACE_CALLERS) != 0;
    pm_tracer tracer = {
        .patterns = g_strdupv((char **)settings->patterns),
        .request = request,
        .signatures = settings->signatures,
        .results =
            pm_trace_results_new(wants_callers ? pm_traced_calls_new(settings->signatures) : NULL),
        .listener = -1,
        .links = g_ptr_array_new_with_free_func((GDestroyNotify)pm_agent_link_free),
        .notes = g_ptr_array_new(),
        .noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return g_memdup2(&tracer, sizeof tracer);
}

static void stop_listening(pm_tracer *tracer) {
    if (tracer->listener >= 0) {
        close(tracer->listener);
        tracer->listener = -1;
    }
}

void pm_tracer_free(pm_tracer *tracer) {
    if (tracer == NULL) {
        return;
    }
    stop_listening(tracer);
    g_ptr_array_unref(tracer->links);
    g_ptr_array_unref(tracer->notes);
    g_hash_table_unref(tracer->noted);
    pm_trace_results_free(tracer->results);
    g_bytes_unref(tracer->request);
    g_strfreev(tracer->patterns);
    g_free(tracer);
}

char *pm_tracer_listen(pm_tracer *tracer, GError **error) {
    g_autofree char *option = NULL;
    tracer->listener = pm_agent_link_listen(PM_OPTION_TRACE_SOCKET, &option, error);
    return tracer->listener >= 0 ? g_steal_pointer(&option) : NULL;
}

pm_agent_link *pm_tracer_connect(const pm_tracer *tracer, pm_process *process, GError **error) {
    return pm_agent_link_attach(process, PM_OPTION_TRACE_SOCKET, tracer->request, error);
}

void pm_tracer_note(pm_tracer *tracer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_hash_table_contains(tracer->noted, sentence)) {
        g_ptr_array_add(tracer->notes, sentence);
        g_hash_table_add(tracer->noted, g_steal_pointer(&sentence));
    }
}

GStrv pm_tracer_take_notes(pm_tracer *tracer) {
    g_ptr_array_add(tracer->notes, NULL);
    GStrv notes = g_strdupv((char **)tracer->notes->pdata);
    g_ptr_array_set_size(tracer->notes, 0);
    return notes;
}

void pm_tracer_collect_note(pm_tracer *tracer, pm_agent_link *link) {
    g_autofree char *note = g_steal_pointer(&link->note);
    if (note != NULL) {
        pm_tracer_note(tracer, "JVM %d: %s", link->pid, note);
    }
}

static void end_link(pm_tracer *tracer, guint index) {
    const pm_agent_link *link = g_ptr_array_index(tracer->links, index);
    g_autoptr(GError) error = NULL;
    if (link->failure != NULL) {
        pm_tracer_note(tracer, "%s JVM %d: %s", link->ready ? "after tracing" : "cannot trace",
                       link->pid, link->failure);
    } else if (link->detached) {
        pm_tracer_note(tracer, "the agent was detached from JVM %d, which ends its trace",
                       link->pid);
    }
    if (!pm_trace_results_read(tracer->results, link, &error)) {
        pm_tracer_note(tracer, "%s", error->message);
    }
    tracer->failed |= link->failure != NULL || error != NULL;
    tracer->served += link->memory >= 0;
    g_ptr_array_remove_index(tracer->links, index);
}

static void serve_link(pm_tracer *tracer, guint index) {
    pm_agent_link *link = g_ptr_array_index(tracer->links, index);
    bool is_open = pm_agent_link_receive(link);
    bool could_not_start = link->failure != NULL && !link->ready;
    pm_tracer_collect_note(tracer, link);
    if (!is_open || could_not_start) {
        end_link(tracer, index);
    }
}

bool pm_tracer_serve(pm_tracer *tracer, int also, int milliseconds) {
    guint count = tracer->links->len;
    g_autofree struct pollfd *watched = g_new0(struct pollfd, count + 2);
    for (guint i = 0; i < count; i++) {
        const pm_agent_link *link = g_ptr_array_index(tracer->links, i);
        watched[i] = (struct pollfd){link->socket, POLLIN, 0};
    }
    watched[count] = (struct pollfd){tracer->listener, POLLIN, 0};
    watched[count + 1] = (struct pollfd){also, POLLIN, 0};
    poll(watched, count + 2, milliseconds);

    bool served = false;
    for (guint i = count; i-- > 0;) {
        if (watched[i].revents != 0) {
            serve_link(tracer, i);
            served = true;
        }
    }
    pm_agent_link *link = watched[count].revents != 0
                              ? pm_agent_link_accept(tracer->listener, tracer->request)
                              : NULL;
    if (link != NULL) {
        g_ptr_array_add(tracer->links, link);
    }
    return served || link != NULL;
}

const pm_agent_link *pm_tracer_find_unready(const pm_tracer *tracer) {
    for (guint i = 0; i < tracer->links->len; i++) {
        const pm_agent_link *link = g_ptr_array_index(tracer->links, i);
        if (!link->ready) {
            return link;
        }
    }
    return NULL;
}

void pm_tracer_stop(pm_tracer *tracer) {
    stop_listening(tracer);
    for (guint i = 0; i < tracer->links->len; i++) {
        pm_agent_link_stop(g_ptr_array_index(tracer->links, i));
    }
}

void pm_tracer_abandon(pm_tracer *tracer) {
    while (tracer->links->len > 0) {
        const pm_agent_link *link = g_ptr_array_index(tracer->links, 0);
        pm_tracer_note(tracer, "JVM %d has not restored its classes yet; it will by itself",
                       link->pid);
        end_link(tracer, 0);
    }
}
