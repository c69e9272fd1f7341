#include "control.h"

#include "callbacks.h"
#include "clock_thread.h"
#include "events/sessions.h"
#include "hotspot/hotspot.h"
#include "jitdump.h"
#include "keeper.h"
#include "log.h"
#include "probes.h"
#include "recompile.h"
#include "recording.h"
#include "trace/trace.h"

#include <pthread.h>

// Puts attaches, VMInit and VMDeath in a row. It is the one lock that is held while the JVM is
// called, which is safe because no other event and no thread of the agent ever takes it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jvmtiEnv *environment; // made once: each one would get every event again
static enum { IDLE, LAUNCHING, RECORDING, DEAD } state;
static pm_options settings; // without strings
static pm_keeper *keeper;

static void stop(JNIEnv *jni, pm_stop_cause cause) {
    bool ours = pm_keeper_stop(keeper);
    keeper = NULL;
    pm_agent_recording *recording = pm_agent_recording_acquire();
    // Events that are still queued will not come, and the code that they would replace would keep
    // its addresses until the stop.
    if (ours) {
        pm_agent_recording_replay_code(recording);
    }
    if (cause != PM_STOP_EXIT) {
        pm_callbacks_stop(environment);
        pm_sessions_leave_probes(jni);
    }
    pm_agent_recording_release(pm_agent_recording_make_current(NULL));
    if (ours) {
        pm_agent_recording_close(recording, jni, cause);
    } else {
        pm_journal_close(recording->journal, cause);
    }
    pm_jitdump_stop();
    pm_clock_thread_stop();
    pm_agent_recording_release(recording);
    state = IDLE;
}

// The part of a start that needs no live JVM.
static pm_attach_result begin(JavaVM *vm, pm_start_cause cause) {
    pm_log_reset();
    pm_agent_recording *recording = pm_agent_recording_new(environment, vm, cause, &settings);
    // At launch a broken journal is kept: the probes work, and the keeper tries again.
    if (recording == NULL ||
        (cause != PM_START_LAUNCH && pm_journal_check(recording->journal).broken)) {
        pm_agent_recording_release(recording);
        return PM_ATTACH_NO_FILES;
    }
    if (settings.jitdump) {
        pm_jitdump_start();
    }
    pm_agent_recording_make_current(recording);
    pm_clock_thread_start();
    pm_callbacks_follow_code(environment);
    state = LAUNCHING;
    return PM_ATTACH_OK;
}

static bool has_journal(void) {
    pm_agent_recording *recording = pm_agent_recording_acquire();
    bool broken = pm_journal_check(recording->journal).broken;
    pm_agent_recording_release(recording);
    return !broken;
}

// An attach returns with everything replayed. A launch leaves that to the keeper, so that the
// program starts sooner.
static pm_attach_result go_live(JNIEnv *jni, bool at_launch) {
    pm_callbacks_prepare(environment);
    const char *loss = pm_hotspot_start(environment, jni);
    if (loss != NULL) {
        pm_log("%s", loss);
    }
    pm_callbacks_follow_program(environment);
    if (!at_launch) {
        pm_agent_recording *recording = pm_agent_recording_acquire();
        pm_agent_recording_replay(recording, jni, NULL);
        pm_agent_recording_release(recording);
        if (!has_journal()) {
            stop(jni, PM_STOP_DETACH);
            return PM_ATTACH_NO_FILES;
        }
    }
    state = RECORDING;
    pm_sessions_follow_probes(jni);
    keeper = pm_keeper_start(environment, jni, &settings, at_launch);
    if (keeper == NULL) {
        pm_log("cannot start a thread, so nothing more is recorded");
        stop(jni, PM_STOP_DETACH);
        return PM_ATTACH_UNSUPPORTED;
    }
    return PM_ATTACH_OK;
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)thread;
    pm_probe_vm_init();
    pthread_mutex_lock(&lock);
    if (state == LAUNCHING) {
        go_live(jni, true);
    }
    pthread_mutex_unlock(&lock);
    pm_sessions_begin(jni);
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni) {
    (void)jvmti;
    pm_probe_vm_death();
    pm_sessions_finish(jni);
    pthread_mutex_lock(&lock);
    if (state == LAUNCHING || state == RECORDING) {
        stop(jni, PM_STOP_EXIT);
    }
    state = DEAD;
    pthread_mutex_unlock(&lock);
}

static bool make_environment(JavaVM *vm) {
    if (environment == NULL) {
        pm_hotspot_init(vm);
        environment = pm_callbacks_connect(vm, on_vm_init, on_vm_death);
    }
    return environment != NULL;
}

// A second -agentpath is common: one comes from JAVA_TOOL_OPTIONS. No event has come yet.
static pm_attach_result launch(JavaVM *vm, const pm_options *options) {
    if (state == LAUNCHING) {
        pm_options_merge(&settings, options);
        pm_agent_recording *recording = pm_agent_recording_acquire();
        recording->style = settings.map;
        pm_agent_recording_release(recording);
        if (settings.jitdump) {
            pm_jitdump_start();
        }
        return PM_ATTACH_ALREADY;
    }
    if (!make_environment(vm)) {
        return PM_ATTACH_UNSUPPORTED;
    }
    pm_hotspot_enable_frame_pointers();
    settings = PM_DEFAULT_OPTIONS;
    pm_options_merge(&settings, options);
    return begin(vm, PM_START_LAUNCH);
}

static pm_attach_result attach(JavaVM *vm, JNIEnv *jni, const pm_options *options) {
    if (state == DEAD || !make_environment(vm)) {
        return PM_ATTACH_UNSUPPORTED;
    }
    bool already = state != IDLE;
    if (!already) {
        settings = PM_DEFAULT_OPTIONS;
    }
    bool changed = pm_options_merge(&settings, options);
    if (already) {
        if (!changed) {
            return has_journal() ? PM_ATTACH_ALREADY : PM_ATTACH_NO_FILES;
        }
        stop(jni, PM_STOP_DETACH); // the new options apply to the existing code too
    }
    pm_attach_result result = begin(vm, PM_START_ATTACH);
    if (result == PM_ATTACH_OK) {
        result = go_live(jni, false);
    }
    return result == PM_ATTACH_OK && already ? PM_ATTACH_ALREADY : result;
}

static pm_attach_result detach(JNIEnv *jni) {
    if (state == IDLE || state == DEAD) {
        return PM_ATTACH_NOT_RECORDING;
    }
    stop(jni, PM_STOP_DETACH);
    return PM_ATTACH_OK;
}

static pm_attach_result apply(JavaVM *vm, const pm_options *options, bool at_launch) {
    if (options->detach && at_launch) {
        pm_log("option '" PM_OPTION_DETACH "' is only for a JVM that is already running");
        return PM_ATTACH_BAD_OPTION;
    }
    if (options->trace_socket != NULL) {
        bool served = pm_trace_connect(vm, options->trace_socket);
        if (!at_launch || !pm_trace_serves_recording()) { // whose samples need the journal
            return served ? PM_ATTACH_OK : PM_ATTACH_TRACE_FAILED;
        }
    }
    if (options->events_socket != NULL) {
        bool served = pm_sessions_connect(vm, options->events_socket, at_launch);
        if (!at_launch) { // a launch goes on to record, since events need the journal
            return served ? PM_ATTACH_OK : PM_ATTACH_EVENTS_FAILED;
        }
    }
    JNIEnv *jni = NULL;
    if (!at_launch && (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK) {
        return PM_ATTACH_UNSUPPORTED;
    }
    if (options->detach && !options->keep_tracing) {
        pm_trace_stop();
        pm_sessions_stop();
    }
    if (!options->detach && options->trace_pattern_count > 0 &&
        !pm_trace_add_patterns(vm, options->trace_patterns, options->trace_pattern_count)) {
        return PM_ATTACH_BAD_OPTION;
    }
    pthread_mutex_lock(&lock);
    pm_attach_result result = at_launch         ? launch(vm, options)
                              : options->detach ? detach(jni)
                                                : attach(vm, jni, options);
    pthread_mutex_unlock(&lock);
    bool is_recording = !options->detach && (result == PM_ATTACH_OK || result == PM_ATTACH_ALREADY);
    if (options->recompile && is_recording && !at_launch && !pm_recompile(vm, jni)) {
        pm_log("this JVM does not let agents retransform classes, so nothing is compiled again");
    }
    return result;
}

pm_attach_result pm_control(JavaVM *vm, const char *text, bool at_launch) {
    pm_options options;
    if (!pm_options_parse(&options, text)) {
        return PM_ATTACH_BAD_OPTION;
    }
    pm_attach_result result = apply(vm, &options, at_launch);
    pm_options_free(&options);
    return result;
}
