#include "jvm/agent.h"

#include "base/error.h"
#include "jvm/attach.h"
#include "jvm/library.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    TURN_SECONDS = 60, // longer than any attach
    EXIT_SECONDS = 2,
    TURN_PAUSE = 10000, // microseconds
};

struct pm_lease {
    pm_process *process;
    bool temporary; // a lease started the agent
    bool had_map, had_journal;
};

GQuark pm_agent_refused_quark(void) {
    return g_quark_from_static_string("perfmap-agent-refused");
}

// JDK 8 answers with the bare code and later ones with "return code: ". Any other answer is a
// failure, whatever the status says.
static bool parse_answer(const pm_process *process, int status, const char *answer,
                         pm_attach_result *result, GError **error) {
    static const char label[] = "return code: ";
    const char *number = g_str_has_prefix(answer, label) ? answer + strlen(label) : answer;
    gint64 code = 0;
    if (status == 0 && g_ascii_string_to_signed(number, 10, 0, G_MAXUINT8, &code, NULL)) {
        *result = (pm_attach_result)code;
        return true;
    }
    if (strstr(answer, "EnableDynamicAgentLoading") != NULL) {
        g_set_error(error, PM_AGENT_REFUSED, 0,
                    "JVM %d refuses to load agents; restart it with -agentpath:libperfmap.so or "
                    "-XX:+EnableDynamicAgentLoading",
                    process->pid);
        return false;
    }
    g_autofree char *reason = g_strdelimit(g_strdup(answer), "\n", ' ');
    return pm_fail(error, "JVM %d could not load the agent: %s", process->pid,
                   *reason != '\0' ? reason : "it gives no reason");
}

static bool load_from(pm_process *process, const pm_jvm *jvm, const char *path, const char *options,
                      pm_attach_result *result, GError **error) {
    int status = 0;
    const char *arguments[] = {path, "true", options}; // "true": the path is absolute
    g_autofree char *answer = pm_attach_run(process, jvm, "load", arguments, &status, error);
    return answer != NULL && parse_answer(process, status, answer, result, error);
}

static bool load(pm_process *process, const pm_jvm *jvm, const char *options,
                 pm_attach_result *result, GError **error) {
    g_autofree char *library = pm_library_find(error);
    if (library == NULL || !pm_attach_check(process, jvm, error)) {
        return false;
    }
    if (pm_library_is_visible(process, library)) {
        return load_from(process, jvm, library, options, result, error);
    }
    // glibc finds a loaded library by its path even when the file is gone, which saves the JVM
    // from holding one more copy after each use.
    if (jvm->agent != NULL && pm_library_is_copy(jvm->agent)) {
        g_autofree char *path = g_strndup(jvm->agent, strcspn(jvm->agent, " "));
        if (load_from(process, jvm, path, options, result, NULL)) {
            return true;
        }
    }
    g_autoptr(pm_library_copy) copy = pm_library_copy_new(process, library, error);
    return copy != NULL &&
           load_from(process, jvm, pm_library_copy_path(copy), options, result, error);
}

bool pm_agent_load(pm_process *process, const char *options, pm_attach_result *result,
                   GError **error) {
    g_autoptr(pm_jvm) jvm = pm_attach_await(process, error);
    return jvm != NULL && load(process, jvm, options, result, error);
}

static bool stop(pm_process *process, const char *option, pm_attach_result *result,
                 GError **error) {
    g_autoptr(pm_jvm) jvm = pm_attach_await(process, error);
    *result = PM_ATTACH_NOT_RECORDING;
    return jvm != NULL && (jvm->agent == NULL || load(process, jvm, option, result, error));
}

bool pm_agent_detach(pm_process *process, pm_attach_result *result, GError **error) {
    return stop(process, PM_OPTION_DETACH, result, error);
}

bool pm_agent_check(const pm_process *process, pm_attach_result result, GError **error) {
    switch (result) {
    case PM_ATTACH_OK:
    case PM_ATTACH_ALREADY:
    case PM_ATTACH_NOT_RECORDING:
        return true;
    case PM_ATTACH_BAD_OPTION:
        return pm_fail_usage(error, "the agent refused an option; the stderr of JVM %d names it",
                             process->pid);
    case PM_ATTACH_NO_FILES:
        return pm_fail(error,
                       "the agent cannot write " PM_JOURNAL_PATH " in JVM %d; make room in its "
                       "/tmp, or remove what is in the way",
                       process->inner_pid, process->pid);
    case PM_ATTACH_TRACE_FAILED:
        return pm_fail(error, "the agent could not start tracing; the stderr of JVM %d says why",
                       process->pid);
    default:
        return pm_fail(error, "JVM %d is exiting, or lacks the JVMTI support that the agent needs",
                       process->pid);
    }
}

static bool has_file(const pm_process *process, const char *format) {
    g_autofree char *path = g_strdup_printf(format, process->inner_pid);
    int fd = pm_process_open_own(process, path, NULL);
    return fd >= 0 && close(fd) == 0;
}

static void remove_file(const pm_process *process, const char *format) {
    g_autofree char *path = g_strdup_printf(format, process->inner_pid);
    if (has_file(process, format)) {
        pm_process_remove_temporary(process, strrchr(path, '/') + 1);
    }
}

// The files of a JVM that has ended are replaced by those of the next one with its PID.
static bool has_successor(const pm_process *process) {
    if (pm_process_is_running(process)) {
        return false;
    }
    g_autoptr(pm_process) next = pm_process_open(process->pid, NULL);
    g_autoptr(pm_jvm) jvm = next != NULL ? pm_jvm_inspect(next, NULL) : NULL;
    return jvm != NULL && jvm->agent != NULL && next->inner_pid == process->inner_pid;
}

void pm_agent_remove_files(const pm_process *process) {
    // Without a journal, a map is another runtime's.
    if (has_file(process, PM_JOURNAL_PATH) && !has_successor(process)) {
        remove_file(process, PM_MAP_PATH);
        remove_file(process, PM_JOURNAL_PATH);
    }
}

static void remove_new_files(const pm_lease *lease) {
    if (has_successor(lease->process)) {
        return;
    }
    if (!lease->had_map) {
        remove_file(lease->process, PM_MAP_PATH);
    }
    if (!lease->had_journal) {
        remove_file(lease->process, PM_JOURNAL_PATH);
    }
}

// Tools agree through two locks in /proc, which leave no file behind and end with their holder.
// Holders of a temporary agent share one on /proc/PID.
static bool is_only_holder(const pm_process *process) {
    bool alone = flock(process->directory, LOCK_EX | LOCK_NB) == 0;
    flock(process->directory, LOCK_UN);
    return alone;
}

// The other, on /proc/PID/ns, lets one tool at a time take or end a lease. The JVM can hold it, so
// the wait is bounded. `turn` is closed to give it up, and is -1 for a process that has ended.
static bool await_turn(const pm_process *process, int *turn, GError **error) {
    *turn = openat(process->directory, "ns", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int64_t deadline = g_get_monotonic_time() + TURN_SECONDS * G_TIME_SPAN_SECOND;
    while (*turn >= 0 && flock(*turn, LOCK_EX | LOCK_NB) != 0) {
        if (g_get_monotonic_time() >= deadline) {
            close(*turn);
            return pm_fail(error, "another perfmap has been attaching to JVM %d for %d s",
                           process->pid, TURN_SECONDS);
        }
        g_usleep(TURN_PAUSE);
    }
    return true;
}

static void end_turn(int turn) {
    if (turn >= 0) {
        close(turn);
    }
}

static bool begin_lease(pm_lease *lease, const pm_jvm *jvm, const char *options, GError **error) {
    pm_process *process = lease->process;
    bool shared = !is_only_holder(process);
    lease->had_map = !shared && has_file(process, PM_MAP_PATH);
    lease->had_journal = !shared && has_file(process, PM_JOURNAL_PATH);
    bool optional = options == NULL && lease->had_journal && jvm->agent_from_start;
    pm_attach_result result = PM_ATTACH_ALREADY;
    bool answered = load(process, jvm, options, &result, optional ? NULL : error) || optional;
    if (answered && pm_agent_check(process, result, error)) {
        lease->temporary = shared || result == PM_ATTACH_OK;
        if (lease->temporary) {
            flock(process->directory, LOCK_SH | LOCK_NB);
        }
        return true;
    }
    // A JVM that gave no answer may still start the agent.
    if (!shared && (answered || !pm_process_is_running(process))) {
        remove_new_files(lease);
    }
    return false;
}

pm_lease *pm_lease_take(pm_process *process, const char *options, GError **error) {
    g_autoptr(pm_jvm) jvm = pm_attach_await(process, error);
    int turn = -1;
    if (jvm == NULL || !await_turn(process, &turn, error)) {
        return NULL;
    }
    pm_lease lease = {.process = process};
    bool begun = begin_lease(&lease, jvm, options, error);
    end_turn(turn);
    return begun ? g_memdup2(&lease, sizeof lease) : NULL;
}

// A JVM that is exiting answers no more, and takes its agent along.
static bool exits_soon(const pm_process *process) {
    int64_t deadline = g_get_monotonic_time() + EXIT_SECONDS * G_TIME_SPAN_SECOND;
    while (pm_process_is_running(process) && g_get_monotonic_time() < deadline) {
        g_usleep(TURN_PAUSE);
    }
    return !pm_process_is_running(process);
}

static bool end_lease(const pm_lease *lease, GError **error) {
    if (!is_only_holder(lease->process)) {
        return true;
    }
    pm_attach_result result = PM_ATTACH_OK;
    g_autoptr(GError) failure = NULL;
    if (!stop(lease->process, PM_OPTION_DETACH_RECORDING, &result, &failure) &&
        !exits_soon(lease->process)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    remove_new_files(lease);
    return true;
}

bool pm_lease_end(pm_lease *lease, GError **error) {
    g_autofree pm_lease *ended = lease;
    if (ended == NULL || !ended->temporary) {
        return true;
    }
    g_autoptr(GError) failure = NULL;
    int turn = -1;
    if (await_turn(ended->process, &turn, &failure)) {
        end_lease(ended, &failure);
        end_turn(turn);
    }
    return failure == NULL ||
           pm_fail(error, "%s. The agent stays attached until 'perfmap detach %d'",
                   failure->message, ended->process->pid);
}
