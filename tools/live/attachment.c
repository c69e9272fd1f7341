#include "live/attachment.h"

#include "base/error.h"
#include "host/system.h"
#include "jvm/agent.h"
#include "jvm/jvm.h"
#include "jvm/recompile.h"
#include "live/code_list.h"

// How long the samples of all processes wait for an answer from one JVM.
#define PATIENCE (2 * PM_SECOND)
#define FIRST_PAUSE (20 * PM_MILLISECOND)
#define LONGEST_PAUSE PM_SECOND

struct pm_attachment {
    const pm_attachment_plan *plan;
    pm_process *process; // only the thread uses it
    bool required;
    GThread *thread;

    GMutex lock; // for all below
    GCond changed;
    int ending;       // an order to the thread; atomic too, for pm_jvm_recompile
    bool catching_up; // another
    bool settled, finished;
    GError *failure, *detach_failure;
    char *program;
    pm_code_list *code_list;
    // Samples after `named_until` wait for names that the JVM is asked for at `names_due`.
    uint64_t named_until, names_due;
};

G_GNUC_PRINTF(2, 3) static void tell(const pm_attachment *self, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_async_queue_push(self->plan->notices, g_strdup_vprintf(format, values));
    va_end(values);
}

static void wake_recording(const pm_attachment *self) {
    g_source_set_ready_time(self->plan->wake, 0);
}

// Sleeps until `time`, or an order. False when that is the order to end.
static bool sleep_until(pm_attachment *self, uint64_t time) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    while (!self->ending && !self->catching_up &&
           g_cond_wait_until(&self->changed, &self->lock, (gint64)(time / 1000))) {
    }
    self->catching_up = false;
    return !self->ending;
}

static void set_program(pm_attachment *self, const pm_jvm *jvm) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    self->program = *jvm->main != '\0' ? g_strdup(jvm->main) : NULL;
}

// A JVM's child looks like it until it executes its own program, which a signal would then kill.
static bool is_fork(const pm_process *process) {
    g_autoptr(GArray) threads = pm_process_threads(process);
    return threads->len <= 1;
}

static bool is_told_to_load_agent(const pm_jvm *jvm) {
    g_autofree char *options = g_strjoinv(" ", jvm->options);
    return pm_jvm_options_load_agent(options);
}

// Without counters, a JVM is taken to have started at some age, which a slow one reaches too soon.
static bool has_started(const pm_jvm *jvm) {
    return jvm->started && (jvm->agent != NULL || !is_told_to_load_agent(jvm));
}

// Null when the process is no HotSpot JVM, or it or the recording ends first. A required JVM is
// left to the attach protocol, whose wait is bounded.
static pm_jvm *await_start(pm_attachment *self) {
    uint64_t pause = FIRST_PAUSE;
    while (pm_process_refresh(self->process)) {
        g_autoptr(pm_jvm) jvm = pm_jvm_inspect(self->process, NULL);
        if (jvm == NULL || (jvm->started && is_fork(self->process))) {
            return NULL;
        }
        if (has_started(jvm) || self->required) {
            set_program(self, jvm);
            return g_steal_pointer(&jvm);
        }
        if (!sleep_until(self, pm_system_now() + pause)) {
            return NULL;
        }
        pause = MIN(pause * 3 / 2, LONGEST_PAUSE);
    }
    return NULL;
}

static bool start_listing(pm_attachment *self, const GError *refusal, GError **error) {
    g_autoptr(GError) failure = NULL;
    pm_code_list *list = pm_code_list_new(self->process, &failure);
    if (list == NULL) {
        return pm_fail(error, "%s (%s)", refusal->message, failure->message);
    }
    tell(self,
         "%s. Using its Compiler.perfmap instead, which has no inlined or interpreted methods, "
         "source lines or full thread names%s",
         refusal->message,
         pm_code_list_has_frame_pointers(list)
             ? ""
             : ", and without -XX:+PreserveFramePointer no callers of Java methods");
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    self->code_list = list;
    return true;
}

// The recording is still of use without it.
static void recompile(pm_attachment *self) {
    g_autoptr(GError) failure = NULL;
    if (self->plan->recompile && !pm_jvm_recompile(self->process, &self->ending, &failure) &&
        pm_process_is_running(self->process)) {
        tell(self, "--recompile: %s", failure->message);
    }
}

static bool start_events(pm_attachment *self, GError **error) {
    const pm_attachment_plan *plan = self->plan;
    if (plan->events == NULL) {
        return true;
    }
    g_autoptr(GError) failure = NULL;
    if (pm_events_attach(plan->events, self->process, &failure)) {
        return true;
    }
    if (plan->events_needed) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    tell(self, "the agent's events are left out: %s", failure->message);
    return true;
}

// `lease` may be set even when this fails.
static bool attach(pm_attachment *self, pm_lease **lease, GError **error) {
    const pm_attachment_plan *plan = self->plan;
    g_autoptr(GError) failure = NULL;
    *lease = pm_lease_take(self->process, NULL, &failure);
    if (*lease != NULL) {
        recompile(self);
        return start_events(self, error) &&
               (plan->during == NULL || pm_during_attach(plan->during, self->process, error));
    }
    bool names_are_enough = !self->required || (!plan->events_needed && plan->during == NULL);
    if (failure->domain == PM_AGENT_REFUSED && names_are_enough) {
        return start_listing(self, failure, error);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

// Takes over `failure`, which may be null.
static void settle(pm_attachment *self, GError *failure) {
    if (failure != NULL && !self->required) {
        if (pm_process_refresh(self->process)) {
            tell(self, "%s", failure->message);
        }
        g_clear_error(&failure);
    }
    g_mutex_lock(&self->lock);
    self->settled = true;
    self->failure = failure;
    self->named_until = self->code_list != NULL ? self->named_until : UINT64_MAX;
    g_mutex_unlock(&self->lock);
    wake_recording(self);
}

static void keep_listing(pm_attachment *self) {
    for (;;) {
        uint64_t due = pm_code_list_taken(self->code_list) + pm_code_list_pause(self->code_list);
        g_mutex_lock(&self->lock);
        self->named_until = pm_code_list_taken(self->code_list);
        self->names_due = self->catching_up ? self->names_due : due;
        g_mutex_unlock(&self->lock);
        if (!sleep_until(self, due)) {
            return;
        }
        pm_code_list_update(self->code_list);
    }
}

static void await_end(pm_attachment *self) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    while (!self->ending) {
        g_cond_wait(&self->changed, &self->lock);
    }
}

static bool wants_attaching(const pm_attachment *self, const pm_jvm *jvm) {
    const pm_attachment_plan *plan = self->plan;
    return jvm != NULL && !plan->no_attach && !(plan->inherited && is_told_to_load_agent(jvm));
}

static void *attend(void *data) {
    pm_attachment *self = data;
    g_autoptr(pm_jvm) jvm = await_start(self);
    pm_lease *lease = NULL;
    GError *failure = NULL;
    if (wants_attaching(self, jvm)) {
        attach(self, &lease, &failure);
    }
    settle(self, failure);
    if (self->code_list != NULL) {
        keep_listing(self);
    }
    if (lease != NULL) {
        await_end(self);
        pm_lease_end(lease, &self->detach_failure);
    }
    g_mutex_lock(&self->lock);
    self->finished = true;
    g_mutex_unlock(&self->lock);
    wake_recording(self);
    return NULL;
}

pm_attachment *pm_attachment_new(const pm_attachment_plan *plan, pm_process *process,
                                 bool required) {
    pm_attachment *self = g_new(pm_attachment, 1);
    uint64_t now = pm_system_now();
    *self = (pm_attachment){.plan = plan,
                            .process = process,
                            .required = required,
                            .named_until = now,
                            .names_due = now};
    g_mutex_init(&self->lock);
    g_cond_init(&self->changed);
    self->thread = g_thread_new("attachment", attend, self);
    return self;
}

void pm_attachment_end(pm_attachment *attachment) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    g_atomic_int_set(&attachment->ending, true);
    g_cond_signal(&attachment->changed);
}

bool pm_attachment_has_finished(pm_attachment *attachment) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    return attachment->finished;
}

bool pm_attachment_free(pm_attachment *attachment, GError **error) {
    pm_attachment_end(attachment);
    g_thread_join(attachment->thread);
    bool detached = attachment->detach_failure == NULL;
    if (!detached) {
        g_propagate_error(error, attachment->detach_failure);
    }
    g_clear_error(&attachment->failure);
    g_free(attachment->program);
    pm_code_list_free(attachment->code_list);
    pm_process_free(attachment->process);
    g_cond_clear(&attachment->changed);
    g_mutex_clear(&attachment->lock);
    g_free(attachment);
    return detached;
}

bool pm_attachment_has_settled(pm_attachment *attachment) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    return attachment->settled;
}

bool pm_attachment_check(pm_attachment *attachment, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    if (attachment->failure != NULL) {
        g_propagate_error(error, g_error_copy(attachment->failure));
    }
    return attachment->failure == NULL;
}

char *pm_attachment_take_program(pm_attachment *attachment) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    return g_steal_pointer(&attachment->program);
}

uint64_t pm_attachment_named_until(pm_attachment *attachment, uint64_t now) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    return now > attachment->names_due + PATIENCE ? UINT64_MAX : attachment->named_until;
}

void pm_attachment_catch_up(pm_attachment *attachment) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    if (attachment->code_list != NULL) {
        attachment->catching_up = true;
        attachment->names_due = MIN(attachment->names_due, pm_system_now());
        g_cond_signal(&attachment->changed);
    }
}

int pm_attachment_map(pm_attachment *attachment) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&attachment->lock);
    return attachment->code_list != NULL ? pm_code_list_map(attachment->code_list) : -1;
}
