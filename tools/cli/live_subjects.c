#include "cli/live_subjects.h"

#include "base/error.h"
#include "cli/live_arguments.h"
#include "cli/terminal.h"
#include "host/family.h"
#include "host/signals.h"
#include "jvm/agent.h"
#include "jvm/jvm.h"
#include "live/code_list.h"
#include "live/perf.h"

#include <poll.h>

// A command's processes come and go, and one in a container must be seen while it lives.
enum { COMMAND_POLL_MILLISECONDS = 100, JVM_POLL_MILLISECONDS = 250 };

struct pm_subjects {
    GPtrArray *processes, *leases, *code_lists;
    pm_targets *targets;
    int signals;
    pm_command *command;
    pm_family *family;
    bool released;
};

// Then the agent's files are the user's to keep.
static bool asks_for_agent(char *const *command) {
    g_autofree char *words = g_strjoinv(" ", (char **)command);
    g_autofree char *all = g_strconcat(words, " ", g_getenv("JAVA_TOOL_OPTIONS"), NULL);
    return pm_jvm_options_load_agent(all);
}

static bool prepare_command(pm_subjects *subjects, char *const *command, GError **error) {
    subjects->processes = g_ptr_array_new_with_free_func((GDestroyNotify)pm_process_free);
    subjects->command = pm_command_new(command, NULL, error);
    if (subjects->command == NULL) {
        return false;
    }
    subjects->signals = pm_signals_catch();
    pid_t pid = pm_command_pid(subjects->command);
    subjects->family = pm_family_new(pid);
    pm_targets_note_process(subjects->targets, pid, 0, pm_system_now());
    g_ptr_array_add(subjects->processes, pm_process_open(pid, error));
    return subjects->processes->pdata[0] != NULL;
}

static bool fall_back(pm_subjects *subjects, pm_process *process, const GError *refusal,
                      GError **error) {
    g_autoptr(GError) failure = NULL;
    pm_code_list *list = pm_code_list_new(process, &failure);
    if (list == NULL) {
        return pm_fail(error, "%s (%s)", refusal->message, failure->message);
    }
    g_ptr_array_add(subjects->code_lists, list);
    pm_targets_add(subjects->targets, process, pm_code_list_map(list));
    pm_say("%s. Using its Compiler.perfmap instead, which has no inlined or interpreted methods, "
           "source lines or full thread names%s",
           refusal->message,
           pm_code_list_has_frame_pointers(list)
               ? ""
               : ", and without -XX:+PreserveFramePointer no callers of Java methods");
    return true;
}

static bool prepare_jvm(pm_subjects *subjects, pm_process *process, GError **error) {
    g_autoptr(GError) failure = NULL;
    pm_status("attaching to %d", process->pid);
    pm_lease *lease = pm_lease_take(process, NULL, &failure);
    if (lease != NULL) {
        g_ptr_array_add(subjects->leases, lease);
        pm_targets_add(subjects->targets, process, -1);
        return true;
    }
    if (failure->domain == PM_AGENT_REFUSED) {
        return fall_back(subjects, process, failure, error);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool prepare_jvms(pm_subjects *subjects, char *const *pids, GError **error) {
    subjects->processes = pm_arguments_processes(pids, error);
    subjects->signals = pm_signals_catch();
    for (guint i = 0; subjects->processes != NULL && i < subjects->processes->len; i++) {
        if (!prepare_jvm(subjects, subjects->processes->pdata[i], error)) {
            return false;
        }
    }
    return subjects->processes != NULL;
}

pm_subjects *pm_subjects_new(char *const *pids, char *const *command, bool keep_history,
                             GError **error) {
    pm_subjects *subjects = g_new0(pm_subjects, 1);
    subjects->leases = g_ptr_array_new();
    subjects->code_lists = g_ptr_array_new_with_free_func((GDestroyNotify)pm_code_list_free);
    subjects->targets = pm_targets_new(keep_history, command != NULL && !asks_for_agent(command));
    if (command != NULL ? !prepare_command(subjects, command, error)
                        : !prepare_jvms(subjects, pids, error)) {
        pm_subjects_end(subjects);
        return NULL;
    }
    // Each recorded process and binary takes a descriptor. The command keeps the user's limit.
    pm_file_allow_many();
    return subjects;
}

static int await_command(pm_subjects *subjects) {
    while (!pm_command_has_ended(subjects->command)) {
        poll(&(struct pollfd){subjects->signals, POLLIN, 0}, 1, COMMAND_POLL_MILLISECONDS);
        pm_subjects_poll(subjects);
    }
    return pm_command_wait(subjects->command);
}

int pm_subjects_end(pm_subjects *subjects) {
    if (subjects == NULL) {
        return 0;
    }
    int status = subjects->released ? await_command(subjects) : 0;
    pm_targets_clean_up(subjects->targets);
    for (guint i = 0; i < subjects->leases->len; i++) {
        g_autoptr(GError) error = NULL;
        if (!pm_lease_end(subjects->leases->pdata[i], &error)) {
            status = pm_say_error(error);
        }
    }
    pm_command_free(subjects->command);
    pm_family_free(subjects->family);
    pm_targets_free(subjects->targets);
    g_ptr_array_unref(subjects->code_lists);
    g_ptr_array_unref(subjects->leases);
    g_clear_pointer(&subjects->processes, g_ptr_array_unref);
    g_free(subjects);
    return status;
}

const GPtrArray *pm_subjects_processes(const pm_subjects *subjects) {
    return subjects->processes;
}

pm_targets *pm_subjects_targets(const pm_subjects *subjects) {
    return subjects->targets;
}

bool pm_subjects_prefer_frame_pointers(const pm_subjects *subjects) {
    guint count = 0;
    for (guint i = 0; i < subjects->code_lists->len; i++) {
        count += pm_code_list_has_frame_pointers(subjects->code_lists->pdata[i]);
    }
    return count == subjects->processes->len;
}

bool pm_subjects_release(pm_subjects *subjects, GError **error) {
    subjects->released = subjects->command != NULL;
    return !subjects->released || pm_command_start(subjects->command, error);
}

int pm_subjects_signals(const pm_subjects *subjects) {
    return subjects->signals;
}

static bool poll_command(pm_subjects *subjects) {
    g_autoptr(GArray) started = pm_family_poll(subjects->family);
    for (guint i = 0; i < started->len; i++) {
        pm_targets_note_process(subjects->targets, g_array_index(started, pid_t, i), 0,
                                pm_system_now());
    }
    return !pm_command_has_ended(subjects->command);
}

static bool poll_jvms(pm_subjects *subjects) {
    for (guint i = 0; i < subjects->processes->len; i++) {
        if (pm_process_is_running(subjects->processes->pdata[i])) {
            return true;
        }
    }
    return false;
}

bool pm_subjects_poll(pm_subjects *subjects) {
    bool interrupted = pm_signals_take(subjects->signals, subjects->command);
    bool running = subjects->command != NULL ? poll_command(subjects) : poll_jvms(subjects);
    pm_targets_poll(subjects->targets);
    return running && !interrupted;
}

uint64_t pm_subjects_poll_interval(const pm_subjects *subjects) {
    return UINT64_C(1000000) *
           (subjects->command != NULL ? COMMAND_POLL_MILLISECONDS : JVM_POLL_MILLISECONDS);
}

void pm_subjects_note(pm_subjects *subjects, const pm_record *record) {
    pid_t pid = (pid_t)record->pid;
    if (record->kind == PM_RECORD_FORK && record->pid == record->tid && !record->fork.synthesised) {
        pm_targets_note_process(subjects->targets, pid, (pid_t)record->fork.parent_pid,
                                record->time);
    } else if (record->kind == PM_RECORD_EXIT) {
        pm_targets_note_exit(subjects->targets, pid, (pid_t)record->tid);
    } else if (record->kind == PM_RECORD_MAPPING && record->mapping.executable &&
               record->mapping.inode != 0) {
        g_autofree char *path = g_strdup(record->mapping.path);
        pm_process_mapping mapping = {.start = record->mapping.start,
                                      .end = record->mapping.start + record->mapping.size,
                                      .path = path};
        pm_targets_note_mapping(subjects->targets, pid, &mapping);
    }
}

uint64_t pm_subjects_named_until(pm_subjects *subjects, bool last) {
    uint64_t time = UINT64_MAX;
    for (guint i = 0; i < subjects->code_lists->len; i++) {
        uint64_t listed = pm_code_list_update(subjects->code_lists->pdata[i], last);
        time = MIN(time, listed);
    }
    return time;
}
