#include "sessions.h"

#include "channels.h"
#include "log.h"
#include "now.h"
#include "samplers.h"
#include "tool.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define THREAD_NAME "perfmap-events"

enum { MESSAGE_SIZE = 200 };

// Its thread owns it.
typedef struct session {
    struct session *next;
    JavaVM *vm;
    int tool;
    pm_events_request request;
    pm_channel *channel; // null until it is in the list
    bool sampling;
} session;

// Guards everything here, and is held while the JVM is called. That is safe because the only events
// that wait for it are VMInit and VMDeath.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static session *sessions;
static atomic_uint probed;
static bool dead;

// Brings the samplers in line with the sessions and the probes.
static bool serve_all(JNIEnv *jni) {
    pm_events_request requests[PM_MAX_CHANNELS];
    size_t count = 0;
    for (const session *each = sessions; each != NULL; each = each->next) {
        if (each->sampling) {
            requests[count++] = each->request;
        }
    }
    return !dead && pm_samplers_serve(jni, requests, count, probed);
}

static void refuse(const session *self, const char *phrase) {
    pm_tool_send(self->tool, PM_LINK_FAILED, phrase, -1);
}

static void refuse_memory(const session *self) {
    char phrase[MESSAGE_SIZE];
    if (errno == EBUSY) {
        (void)snprintf(phrase, sizeof phrase, "%d other tools are recording its events",
                       PM_MAX_CHANNELS);
    } else {
        (void)snprintf(phrase, sizeof phrase, "it cannot share memory: %m");
    }
    refuse(self, phrase);
}

// Reads the request, and answers with the ring.
static bool open_session(session *self) {
    size_t size = pm_tool_receive(self->tool, &self->request, sizeof self->request);
    if (size != sizeof self->request || self->request.version != PM_EVENTS_VERSION) {
        refuse(self, size == 0 ? "no request arrived"
                               : "it has loaded the agent of another version of perfmap");
        return false;
    }
    pthread_mutex_lock(&lock);
    self->channel = pm_channel_open(self->request.events);
    if (self->channel != NULL) {
        pm_tool_send(self->tool, PM_LINK_MEMORY, "", pm_channel_memory(self->channel));
        self->next = sessions;
        sessions = self;
    } else {
        refuse_memory(self);
    }
    pthread_mutex_unlock(&lock);
    return self->channel != NULL;
}

// Needs the lock.
static void start_sampling(session *self, JNIEnv *jni) {
    self->sampling = true;
    if (serve_all(jni)) {
        pm_tool_send(self->tool, PM_LINK_READY, "", -1);
    } else {
        refuse(self, "it is exiting, or lacks the JVMTI support that events need");
        shutdown(self->tool, SHUT_RDWR);
    }
}

// Needs the lock. `jni` may be null if the session has not sampled.
static void end_session(session *self, JNIEnv *jni) {
    for (session **link = &sessions; *link != NULL; link = &(*link)->next) {
        if (*link == self) {
            *link = self->next;
            break;
        }
    }
    if (self->sampling) {
        serve_all(jni);
    }
    pm_channel_close(self->channel);
    close(self->tool);
    free(self);
}

// Returns whether the tool is still there at the time `until`.
static bool await_tool(const session *self, uint64_t until) {
    uint64_t now = pm_now();
    uint64_t left = until > now ? until - now : 0;
    struct timespec timeout = {(time_t)(left / PM_SECOND), (long)(left % PM_SECOND)};
    struct pollfd end = {.fd = self->tool, .events = POLLRDHUP};
    int ready = ppoll(&end, 1, &timeout, NULL);
    return ready == 0 || (ready < 0 && errno == EINTR);
}

// The samplers' work is done by whichever session's thread wakes first.
static void sample_until_end(session *self, JNIEnv *jni) {
    pthread_mutex_lock(&lock);
    if (!self->sampling) {
        start_sampling(self, jni);
    }
    for (bool wanted = true; wanted && !dead;) {
        uint64_t due = pm_samplers_poll(jni, false);
        pthread_mutex_unlock(&lock);
        wanted = await_tool(self, due);
        pthread_mutex_lock(&lock);
    }
    if (!dead) {
        pm_samplers_poll(jni, true);
    }
    end_session(self, jni);
    pthread_mutex_unlock(&lock);
}

// Sampling that has begun cannot be undone without the JVM, so a full heap is waited out.
static JNIEnv *attach_thread(const session *self) {
    JavaVMAttachArgs arguments = {JNI_VERSION_1_6, THREAD_NAME, NULL};
    JNIEnv *jni = NULL;
    while ((*self->vm)->AttachCurrentThreadAsDaemon(self->vm, (void **)&jni, &arguments) !=
           JNI_OK) {
        if (!self->sampling) {
            refuse(self, "it is exiting or out of memory");
            return NULL;
        }
        sleep(1);
    }
    return jni;
}

static void *run(void *argument) {
    session *self = argument;
    JavaVM *vm = self->vm;
    prctl(PR_SET_NAME, THREAD_NAME);
    JNIEnv *jni = self->channel != NULL || open_session(self) ? attach_thread(self) : NULL;
    if (jni != NULL) {
        sample_until_end(self, jni);
        (*vm)->DetachCurrentThread(vm);
    } else {
        pthread_mutex_lock(&lock);
        end_session(self, NULL);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

// Needs the lock. Ends the session on failure.
static bool start_thread(session *self, JNIEnv *jni) {
    bool started = pm_tool_start_thread(run, self);
    if (!started) {
        refuse(self, "it cannot start a thread");
        end_session(self, jni);
    }
    return started;
}

// A JVM that is starting waits for the request, so that it misses nothing. A running one must not:
// the tool sends the request only when the attach has been answered.
bool pm_sessions_connect(JavaVM *vm, const char *address, bool at_launch) {
    session *self = calloc(1, sizeof *self);
    int tool = self != NULL ? pm_tool_connect(address) : -1;
    if (tool < 0) {
        // A command's later JVMs still get the option when the recording is over.
        if (errno != ECONNREFUSED) {
            pm_log("cannot reach `perfmap record` at %s: %m", address);
        }
        free(self);
        return false;
    }
    *self = (session){.vm = vm, .tool = tool};
    if (at_launch && open_session(self)) {
        return true;
    }
    bool served = false;
    pthread_mutex_lock(&lock);
    if (at_launch) {
        end_session(self, NULL);
    } else {
        served = start_thread(self, NULL);
    }
    pthread_mutex_unlock(&lock);
    return served;
}

void pm_sessions_begin(JNIEnv *jni) {
    pthread_mutex_lock(&lock);
    for (session *each = sessions, *next = NULL; each != NULL; each = next) {
        next = each->next;
        start_sampling(each, jni);
        start_thread(each, jni);
    }
    pthread_mutex_unlock(&lock);
}

void pm_sessions_finish(JNIEnv *jni) {
    pthread_mutex_lock(&lock);
    if (sessions != NULL) {
        pm_samplers_poll(jni, true);
    }
    dead = true;
    pthread_mutex_unlock(&lock);
}

void pm_sessions_stop(void) {
    pthread_mutex_lock(&lock);
    for (const session *each = sessions; each != NULL; each = each->next) {
        pm_tool_send(each->tool, PM_LINK_DETACHED, "", -1);
        shutdown(each->tool, SHUT_RD);
    }
    pthread_mutex_unlock(&lock);
}

void pm_sessions_follow_probes(JNIEnv *jni) {
    unsigned wanted = pm_samplers_probed_events();
    if (wanted != probed && pthread_mutex_trylock(&lock) == 0) {
        probed = wanted;
        serve_all(jni);
        pthread_mutex_unlock(&lock);
    }
}

void pm_sessions_leave_probes(JNIEnv *jni) {
    if (probed != 0) {
        pthread_mutex_lock(&lock);
        probed = 0;
        serve_all(jni);
        pthread_mutex_unlock(&lock);
    }
}
