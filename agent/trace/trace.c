#include "trace.h"

#include "hooks.h"
#include "hotspot/methods.h"
#include "log.h"
#include "retransform.h"
#include "tally.h"
#include "tool.h"
#include "transform.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define THREAD_NAME "perfmap-trace"

enum { MESSAGE_SIZE = 300, ATTACH_TRIES = 60 };

#define MOST_CHANGED_BYTES (UINT64_C(32) << 20)
#define SPENT "earlier traces have changed so many classes that more could fill its Metaspace"
#define OTHER_CLASS "for a class with a long-running call, choose a callee in another class, or "

// A `perfmap trace`. Its thread owns it.
typedef struct {
    int tool;
    bool begun;
    unsigned flags; // pm_trace_flag
    pm_patterns patterns;
} session;

// Guards everything here, and is held while classes are retransformed. That is safe because no
// callback waits for it, except VMInit's, which runs before the program does.
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static JavaVM *vm;
static jvmtiEnv *jvmti;
static pm_patterns probe_patterns;
static uint8_t probe_matches[PM_TRACE_MAX_PATTERNS];
static pm_buffer probe_texts; // the same patterns as they were given, with terminators
static session *current;

// GetPhase answers only threads that are attached to the JVM.
static _Atomic jvmtiPhase phase;

// This thread's JNI environment, for as long as it needs one. Null unless the JVM is running.
typedef struct {
    JNIEnv *jni;
    bool attached;
} visit;

static visit begin_visit(void) {
    visit result = {0};
    if (phase == JVMTI_PHASE_LIVE &&
        (*vm)->GetEnv(vm, (void **)&result.jni, JNI_VERSION_1_6) != JNI_OK) {
        JavaVMAttachArgs arguments = {JNI_VERSION_1_6, THREAD_NAME, NULL};
        result.attached =
            (*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&result.jni, &arguments) == JNI_OK;
        result.jni = result.attached ? result.jni : NULL;
    }
    return result;
}

static void end_visit(visit ended) {
    if (ended.attached) {
        (*vm)->DetachCurrentThread(vm);
    }
}

static void watch_class_loading(jvmtiEventMode mode) {
    (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
}

static void say_to_tool(void *listener, const char *phrase) {
    pm_tool_send(((const session *)listener)->tool, PM_LINK_NOTE, phrase, -1);
}

static void say_to_log(void *listener, const char *phrase) {
    (void)listener;
    pm_log("%s", phrase);
}

static pm_class_change change_for_tool(session *self) {
    return (pm_class_change){&self->patterns, .forced = (self->flags & PM_TRACE_FORCE) != 0,
                             .say = say_to_tool, .listener = self};
}

static pm_class_change change_for_probes(const pm_patterns *patterns) {
    return (pm_class_change){patterns, .say = say_to_log};
}

// HotSpot frees an old version of a class into the lists of its loader, which split blocks and
// never join them, and only once no compiled code refers to it. So each change leaves up to about
// half of the class file's size in Metaspace, for as long as the loader lives.
static bool has_spent_metaspace(void) {
    uint64_t changed = pm_transform_changed_bytes();
    return changed > 0 &&
           (changed > MOST_CHANGED_BYTES || changed > pm_hotspot_metaspace_limit() / 8);
}

// Rewrites what patterns that have come into force match, now and from now on. `remedy` is said
// when a class has a long-running frame.
static bool instrument(JNIEnv *jni, pm_class_change change, bool others_run, const char *remedy) {
    if (jni == NULL || !pm_hooks_define(jvmti, jni)) {
        return false;
    }
    if (others_run) {
        pm_hotspot_start(jvmti, jni);
    }
    pm_hooks_switch(jni, true);
    watch_class_loading(JVMTI_ENABLE);
    change.others_run = others_run;
    if (pm_retransform(jvmti, jni, &change).spared) {
        change.say(change.listener, remedy);
    }
    return true;
}

// Restores what patterns that are no longer in force had matched.
static bool restore(pm_class_change change) {
    visit here = begin_visit();
    // Attaching fails while the heap is full, which may pass.
    for (int tries = 0; here.jni == NULL && phase == JVMTI_PHASE_LIVE; tries++) {
        if (tries == ATTACH_TRIES) {
            return false;
        }
        sleep(1);
        here = begin_visit();
    }
    if (here.jni == NULL) {
        return true;
    }
    bool is_last = current == NULL && probe_patterns.texts.size == 0;
    if (is_last) {
        watch_class_loading(JVMTI_DISABLE);
        pm_hooks_switch(here.jni, false);
    }
    pm_hotspot_start(jvmti, here.jni);
    change.restores = true;
    change.others_run = true;
    change.forced = false;
    bool restored = !pm_retransform(jvmti, here.jni, &change).rejected;
    if (is_last) {
        pm_transform_forget();
    }
    end_visit(here);
    return restored;
}

static void instrument_for_probes(JNIEnv *jni, bool others_run) {
    if (!instrument(jni, change_for_probes(&probe_patterns), others_run,
                    OTHER_CLASS "give trace= when the JVM starts")) {
        pm_log("cannot trace: the class " PM_HOOKS_DOTTED " could not be defined");
    }
}

static bool instrument_for_tool(JNIEnv *jni, bool others_run) {
    const char *remedy = (current->flags & PM_TRACE_SPANS) != 0 ? OTHER_CLASS
                             "record from the start, with `-- java ...`"
                                                                : OTHER_CLASS
                             "trace from the start, with `-- java ...`. --force accepts the cost";
    return instrument(jni, change_for_tool(current), others_run, remedy);
}

static void start_counting(bool instrumented) {
    if (instrumented) {
        pm_tally_start();
        pm_tool_send(current->tool, PM_LINK_READY, "", -1);
    } else {
        pm_tool_send(current->tool, PM_LINK_FAILED, "it is exiting or out of memory", -1);
    }
}

static void JNICALL on_vm_init(jvmtiEnv *environment, JNIEnv *jni, jthread thread) {
    (void)environment;
    (void)thread;
    pthread_mutex_lock(&control);
    phase = JVMTI_PHASE_LIVE;
    if (probe_patterns.texts.size > 0) {
        instrument_for_probes(jni, false);
    }
    if (current != NULL) {
        start_counting(instrument_for_tool(jni, false));
    }
    pthread_mutex_unlock(&control);
}

// Only the end shows that no class will come for a pattern.
static void log_misses(void) {
    for (size_t at = 0, index = 0; at < probe_texts.size; index++) {
        const char *pattern = (const char *)probe_texts.bytes + at;
        if ((__atomic_load_n(&probe_matches[index], __ATOMIC_RELAXED) & PM_MATCHED_METHOD) == 0) {
            pm_log("trace=%s matched no method", pattern);
        }
        at += strlen(pattern) + 1;
    }
}

// The JVM's exit waits for no retransformation.
static void JNICALL on_vm_death(jvmtiEnv *environment, JNIEnv *jni) {
    (void)environment;
    (void)jni;
    phase = JVMTI_PHASE_DEAD;
    if (pthread_mutex_trylock(&control) == 0) {
        log_misses();
        pthread_mutex_unlock(&control);
    }
}

static bool enable(jvmtiEnv *environment, jvmtiEvent event) {
    return (*environment)->SetEventNotificationMode(environment, JVMTI_ENABLE, event, NULL) ==
           JVMTI_ERROR_NONE;
}

static bool prepare(JavaVM *java) {
    if (jvmti != NULL) {
        return true;
    }
    jvmtiEnv *made = NULL;
    if ((*java)->GetEnv(java, (void **)&made, JVMTI_VERSION_1_1) != JNI_OK) {
        return false;
    }
    jvmtiCapabilities capabilities = {.can_retransform_classes = 1,
                                      .can_get_bytecodes = 1,
                                      .can_get_line_numbers = 1,
                                      .can_get_source_file_name = 1};
    jvmtiEventCallbacks callbacks = {
        .VMInit = on_vm_init, .VMDeath = on_vm_death, .ClassFileLoadHook = pm_transform_class};
    if ((*made)->AddCapabilities(made, &capabilities) != JVMTI_ERROR_NONE ||
        (*made)->SetEventCallbacks(made, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE ||
        !enable(made, JVMTI_EVENT_VM_INIT) || !enable(made, JVMTI_EVENT_VM_DEATH)) {
        (*made)->DisposeEnvironment(made);
        return false;
    }
    jvmtiPhase now = JVMTI_PHASE_DEAD;
    (*made)->GetPhase(made, &now);
    phase = now;
    pm_hotspot_init(java);
    if (now == JVMTI_PHASE_ONLOAD) {
        pm_hotspot_note_dependencies_recorded();
    }
    vm = java;
    jvmti = made;
    return true;
}

// Parses patterns that each end with a terminator. Returns false after a warning.
static bool parse_patterns(const pm_buffer *texts, pm_patterns *patterns) {
    for (size_t at = 0, count = 1; at < texts->size; count++) {
        const char *text = (const char *)texts->bytes + at;
        if (count > PM_TRACE_MAX_PATTERNS) {
            pm_log("bad option trace=%s: the limit is %d patterns", text, PM_TRACE_MAX_PATTERNS);
            return false;
        }
        if (!pm_patterns_add(patterns, text)) {
            pm_log("bad option trace=%s: " PM_TRACE_PATTERN_FORM, text);
            return false;
        }
        at += strlen(text) + 1;
    }
    return !texts->failed;
}

static bool add_patterns(JavaVM *java, const char *const *patterns, size_t count) {
    if (has_spent_metaspace()) {
        pm_log("cannot trace: " SPENT);
        return false;
    }
    pm_buffer texts = {0};
    pm_buffer_add(&texts, probe_texts.bytes, probe_texts.size);
    for (size_t i = 0; i < count; i++) {
        pm_buffer_add_string(&texts, patterns[i]);
    }
    pm_patterns all = {.matches = probe_matches};
    bool valid = parse_patterns(&texts, &all);
    if (!valid || !prepare(java)) {
        if (valid) {
            pm_log("cannot trace: this JVM does not let agents change classes");
        }
        pm_buffer_free(&texts);
        pm_patterns_clear(&all);
        return false;
    }
    pm_transform_use(PM_FOR_PROBES, &all);
    pm_patterns_clear(&probe_patterns);
    pm_buffer_free(&probe_texts);
    probe_patterns = all;
    probe_texts = texts;
    visit here = begin_visit();
    if (here.jni != NULL) {
        instrument_for_probes(here.jni, true);
    }
    end_visit(here);
    return true;
}

bool pm_trace_add_patterns(JavaVM *java, const char *const *patterns, size_t count) {
    pthread_mutex_lock(&control);
    bool added = count == 0 || add_patterns(java, patterns, count);
    pthread_mutex_unlock(&control);
    return added;
}

static void open_session(session *self, const pm_trace_request *request) {
    if (current != NULL) {
        pm_tool_send(self->tool, PM_LINK_FAILED, "another `perfmap trace` is tracing it", -1);
        return;
    }
    if ((request->flags & PM_TRACE_FORCE) == 0 && has_spent_metaspace()) {
        pm_tool_send(self->tool, PM_LINK_FAILED,
                     (request->flags & PM_TRACE_SPANS) != 0 ? SPENT "; restart the JVM first"
                                                            : SPENT
                         "; restart the JVM, or go on with --force",
                     -1);
        return;
    }
    int tally = pm_tally_open(request);
    if (tally < 0) {
        char message[MESSAGE_SIZE];
        (void)snprintf(message, sizeof message, "it cannot share memory: %m");
        pm_tool_send(self->tool, PM_LINK_FAILED, message, -1);
        return;
    }
    pm_tool_send(self->tool, PM_LINK_MEMORY, "", tally);
    close(tally);
    current = self;
    self->flags = request->flags;
    self->patterns.matches = pm_tally_matches();
    pm_transform_use(PM_FOR_TOOL, &self->patterns);
    if (phase == JVMTI_PHASE_LIVE) {
        visit here = begin_visit();
        bool instrumented = instrument_for_tool(here.jni, true);
        end_visit(here);
        start_counting(instrumented);
    }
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

static const char *read_request(int tool, pm_trace_request *request, pm_patterns *patterns) {
    char *message = malloc(PM_TRACE_MAX_MESSAGE);
    if (message == NULL) {
        return "it is out of memory";
    }
    size_t size = pm_tool_receive(tool, message, PM_TRACE_MAX_MESSAGE);
    const char *problem = parse_request(message, size, request, patterns);
    free(message);
    return problem;
}

static void begin_session(session *self) {
    self->begun = true;
    pm_trace_request request;
    const char *problem = read_request(self->tool, &request, &self->patterns);
    if (problem != NULL) {
        pm_tool_send(self->tool, PM_LINK_FAILED, problem, -1);
        return;
    }
    pthread_mutex_lock(&control);
    open_session(self, &request);
    pthread_mutex_unlock(&control);
}

// Counting stops first, so that the restoring is not in the results.
static void close_session(void) {
    session *self = current;
    current = NULL;
    pm_transform_use(PM_FOR_TOOL, NULL);
    self->patterns.matches = NULL;
    pm_tally_close();
    if (!restore(change_for_tool(self))) {
        pm_tool_send(self->tool, PM_LINK_FAILED, "it refused to restore a class", -1);
    }
    shutdown(self->tool, SHUT_RDWR);
}

static void end_session(session *self) {
    pthread_mutex_lock(&control);
    if (current == self) {
        close_session();
    }
    pthread_mutex_unlock(&control);
    close(self->tool);
    pm_patterns_clear(&self->patterns);
    free(self);
}

static void *serve(void *argument) {
    session *self = argument;
    prctl(PR_SET_NAME, THREAD_NAME);
    if (!self->begun) {
        begin_session(self);
    }
    pthread_mutex_lock(&control);
    bool open = current == self;
    pthread_mutex_unlock(&control);
    if (open) {
        pm_tool_await_end(self->tool);
    }
    end_session(self);
    return NULL;
}

// A JVM that is starting waits for the request, so that it misses no call. A running one must not:
// the tool sends the request only when the attach has been answered.
bool pm_trace_connect(JavaVM *java, const char *address) {
    int tool = pm_tool_connect(address);
    session *self = tool >= 0 ? calloc(1, sizeof *self) : NULL;
    if (self == NULL) {
        // A command's later JVMs still get the option when the trace is over.
        if (errno != ECONNREFUSED) {
            pm_log("cannot reach `perfmap trace` at %s: %m", address);
        }
        if (tool >= 0) {
            close(tool);
        }
        return false;
    }
    self->tool = tool;
    pthread_mutex_lock(&control);
    bool prepared = prepare(java);
    pthread_mutex_unlock(&control);
    if (prepared && phase != JVMTI_PHASE_LIVE) {
        begin_session(self);
    }
    if (prepared && pm_tool_start_thread(serve, self)) {
        return true;
    }
    pm_tool_send(tool, PM_LINK_FAILED,
                 prepared ? "it cannot start a thread" : "it does not let agents change classes",
                 -1);
    end_session(self);
    return false;
}

bool pm_trace_serves_recording(void) {
    return pm_tally_wants(PM_TRACE_SPANS);
}

void pm_trace_stop(void) {
    pthread_mutex_lock(&control);
    pm_patterns removed = probe_patterns;
    probe_patterns = (pm_patterns){0};
    pm_transform_use(PM_FOR_PROBES, NULL);
    log_misses();
    pm_buffer_free(&probe_texts);
    if (current != NULL) {
        pm_tool_send(current->tool, PM_LINK_DETACHED, "", -1);
        close_session();
    }
    if (removed.texts.size > 0 && !restore(change_for_probes(&removed))) {
        pm_log("the JVM refused to restore a traced class");
    }
    pm_patterns_clear(&removed);
    memset(probe_matches, 0, sizeof probe_matches);
    pthread_mutex_unlock(&control);
}
