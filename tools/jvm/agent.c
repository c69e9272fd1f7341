#include "jvm/agent.h"

#include "base/error.h"
#include "jvm/attach.h"
#include "jvm/library.h"

#include <sys/file.h>
#include <unistd.h>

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

void pm_agent_remove_files(const pm_process *process) {
    if (has_file(process, PM_JOURNAL_PATH)) { // else a map is another runtime's
        remove_file(process, PM_MAP_PATH);
        remove_file(process, PM_JOURNAL_PATH);
    }
}

// Holders of a temporary agent share a lock on /proc/PID, which leaves no file behind and ends
// with its holder.
static bool is_only_holder(const pm_process *process) {
    bool alone = flock(process->directory, LOCK_EX | LOCK_NB) == 0;
    flock(process->directory, LOCK_UN);
    return alone;
}

pm_lease *pm_lease_take(pm_process *process, const char *options, GError **error) {
    g_autoptr(pm_jvm) jvm = pm_attach_await(process, error);
    if (jvm == NULL) {
        return NULL;
    }
    pm_lease lease = {.process = process, .temporary = !is_only_holder(process)};
    lease.had_map = !lease.temporary && has_file(process, PM_MAP_PATH);
    lease.had_journal = !lease.temporary && has_file(process, PM_JOURNAL_PATH);
    bool optional = options == NULL && lease.had_journal && jvm->agent_from_start;
    pm_attach_result result = PM_ATTACH_ALREADY;
    if ((!load(process, jvm, options, &result, optional ? NULL : error) && !optional) ||
        !pm_agent_check(process, result, error)) {
        return NULL;
    }
    lease.temporary = lease.temporary || result == PM_ATTACH_OK;
    if (lease.temporary) {
        flock(process->directory, LOCK_SH | LOCK_NB);
    }
    return g_memdup2(&lease, sizeof lease);
}

bool pm_lease_end(pm_lease *lease, GError **error) {
    g_autofree pm_lease *ended = lease;
    if (ended == NULL || !ended->temporary || !is_only_holder(ended->process)) {
        return true;
    }
    g_autoptr(GError) failure = NULL;
    pm_attach_result result = PM_ATTACH_OK;
    if (!stop(ended->process, PM_OPTION_DETACH_RECORDING, &result, &failure) &&
        pm_process_refresh(ended->process)) {
        return pm_fail(error, "%s. The agent stays attached until 'perfmap detach %d'",
                       failure->message, ended->process->pid);
    }
    if (!ended->had_map) {
        remove_file(ended->process, PM_MAP_PATH);
    }
    if (!ended->had_journal) {
        remove_file(ended->process, PM_JOURNAL_PATH);
    }
    return true;
}
