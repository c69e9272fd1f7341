#include "transform.h"

#include "exclusions.h"
#include "hooks.h"
#include "keys.h"
#include "log.h"
#include "release.h"
#include "tally.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pm_patterns in_force[PM_PURPOSES];
static pm_keys rewritten_names;
static bool lost_a_name;
static _Atomic uint64_t changed_bytes;

typedef struct {
    pm_trace_site *site;
    unsigned purposes; // a bit for each
    const char *refusal;
} outcome;

typedef struct {
    pm_class_chooser chooser;
    JNIEnv *jni;
    jobject loader;
    bool is_jdk_8;
    enum { NOT_ASKED, SEES_HOOKS, HIDES_HOOKS } loader_answer;
    pm_class_text class_name;
    outcome current;
    pm_buffer outcomes; // kept until the fate of the whole class is known
} transformation;

void pm_transform_use(pm_purpose purpose, const pm_patterns *patterns) {
    pthread_mutex_lock(&lock);
    in_force[purpose] = patterns != NULL ? *patterns : (pm_patterns){0};
    pthread_mutex_unlock(&lock);
}

static void note_rewritten(pm_class_text name) {
    pthread_mutex_lock(&lock);
    lost_a_name |= pm_keys_add(&rewritten_names, name.at, name.size) == NULL;
    pthread_mutex_unlock(&lock);
}

bool pm_transform_has_rewritten(pm_class_text name) {
    pthread_mutex_lock(&lock);
    bool found = lost_a_name || pm_keys_find(&rewritten_names, name.at, name.size) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

void pm_transform_forget(void) {
    pthread_mutex_lock(&lock);
    pm_keys_clear(&rewritten_names);
    lost_a_name = false;
    pthread_mutex_unlock(&lock);
}

uint64_t pm_transform_changed_bytes(void) {
    return changed_bytes;
}

static bool is_class_wanted(pm_class_text name) {
    pthread_mutex_lock(&lock);
    bool wanted = pm_patterns_match_class(&in_force[PM_FOR_PROBES], name);
    wanted |= pm_patterns_match_class(&in_force[PM_FOR_TOOL], name);
    pthread_mutex_unlock(&lock);
    return wanted;
}

// A bridge only forwards to the method of the same name, whose calls it would count twice. That a
// method is abstract is worth a message only to someone who named it.
static unsigned purposes_of(const pm_class_method *method) {
    if ((method->access & PM_ACCESS_BRIDGE) != 0 || pm_class_is_generated(method->class_name)) {
        return 0;
    }
    pm_choice least =
        (method->access & PM_ACCESS_ABSTRACT) != 0 ? PM_CHOSEN_BY_NAME : PM_CHOSEN_BY_WILDCARD;
    unsigned purposes = 0;
    pthread_mutex_lock(&lock);
    for (unsigned purpose = 0; purpose < PM_PURPOSES; purpose++) {
        pm_choice choice = pm_patterns_match(&in_force[purpose], method->class_name, method->name);
        purposes |= (unsigned)(choice >= least) << purpose;
    }
    pthread_mutex_unlock(&lock);
    return purposes;
}

static void announce(const outcome *result) {
    const pm_probe_method *method = &result->site->method;
    if ((result->purposes & 1U << PM_FOR_PROBES) != 0 && result->refusal != NULL) {
        result->site->lacks_probes = true;
    }
    if ((result->purposes & 1U << PM_FOR_TOOL) != 0) {
        pm_tally_add_method(result->site, result->refusal);
    } else if (result->refusal != NULL && !atomic_exchange(&result->site->warned, true)) {
        pm_log("cannot trace %s.%s: %s", method->class_name, method->name, result->refusal);
    }
}

static bool begin_outcome(outcome *result, const pm_class_method *method, unsigned purposes) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    *result = (outcome){.purposes = purposes};
    if (result->purposes == 0) {
        return false;
    }
    result->site = pm_trace_site_for(method);
    if (result->site == NULL && !atomic_flag_test_and_set(&warned)) {
        pm_log("cannot trace more than %d different methods in one JVM", PM_TRACE_MAX_SITES - 1);
    }
    return result->site != NULL;
}

static void report(pm_class_chooser *chooser, uint32_t site, const char *refusal) {
    (void)site;
    transformation *self = (transformation *)chooser;
    self->current.refusal = refusal;
    pm_buffer_add(&self->outcomes, &self->current, sizeof self->current);
}

static const char *refusal_of(transformation *self, const pm_class_method *method) {
    // Its thread would seem to be inside it for good.
    bool may_miss_end = pm_class_text_is(method->name, "<init>");
    if (may_miss_end && pm_tally_wants(PM_TRACE_SPANS) &&
        (self->current.purposes & 1U << PM_FOR_TOOL) != 0) {
        return "it is a constructor, whose end does not show when super() throws";
    }
    if (self->loader == NULL) {
        self->current.site->in_jdk = true;
        return pm_jdk_method_refusal(method, self->is_jdk_8);
    }
    if (self->loader_answer == NOT_ASKED) {
        self->loader_answer =
            pm_hooks_are_visible(self->jni, self->loader) ? SEES_HOOKS : HIDES_HOOKS;
    }
    return self->loader_answer == HIDES_HOOKS ? "its class loader does not pass " PM_HOOKS_DOTTED
                                                " on to the boot loader"
                                              : NULL;
}

static bool choose(pm_class_chooser *chooser, const pm_class_method *method, uint32_t *site) {
    transformation *self = (transformation *)chooser;
    if (!begin_outcome(&self->current, method, purposes_of(method))) {
        return false;
    }
    self->class_name = method->class_name;
    *site = self->current.site->number;
    const char *refusal = refusal_of(self, method);
    if (refusal != NULL) {
        report(chooser, *site, refusal);
    }
    return refusal == NULL;
}

// One refusal stands for all methods of a class that could not be read as far as those.
static void refuse_unread(pm_class_text name, const char *refusal) {
    unsigned purposes = 0;
    pthread_mutex_lock(&lock);
    for (unsigned purpose = 0; purpose < PM_PURPOSES; purpose++) {
        purposes |= (unsigned)pm_patterns_match_unread(&in_force[purpose], name) << purpose;
    }
    pthread_mutex_unlock(&lock);
    pm_class_method all = {name, pm_class_text_of("*"), .descriptor = pm_class_text_of("")};
    outcome result;
    if (begin_outcome(&result, &all, purposes)) {
        result.refusal = refusal;
        announce(&result);
    }
}

void JNICALL pm_transform_class(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                                const char *name, jobject domain, jint size,
                                const unsigned char *bytes, jint *new_size,
                                unsigned char **new_bytes) {
    (void)domain;
    // A loader need not say which class it defines.
    if (name != NULL && !is_class_wanted(pm_class_text_of(name))) {
        return;
    }
    transformation self = {{choose, report}, jni, loader, .is_jdk_8 = pm_release_of(jvmti) == 8};
    pm_buffer rewritten = {0};
    const char *refusal = pm_class_rewrite(bytes, (size_t)size, &self.chooser, &rewritten);
    if (refusal == NULL && rewritten.size > 0) {
        if ((*jvmti)->Allocate(jvmti, (jlong)rewritten.size, new_bytes) == JVMTI_ERROR_NONE) {
            memcpy(*new_bytes, rewritten.bytes, rewritten.size);
            *new_size = (jint)rewritten.size;
            note_rewritten(self.class_name);
            changed_bytes += redefined != NULL ? (uint64_t)size : 0;
        } else {
            refusal = "there was not enough memory to rewrite it";
        }
    }
    if (refusal != NULL && self.outcomes.size == 0 && name != NULL) {
        refuse_unread(pm_class_text_of(name), refusal);
    }
    outcome *outcomes = (outcome *)self.outcomes.bytes;
    for (size_t i = 0; i < self.outcomes.size / sizeof *outcomes; i++) {
        outcomes[i].refusal = refusal != NULL ? refusal : outcomes[i].refusal;
        announce(&outcomes[i]);
    }
    pm_buffer_free(&self.outcomes);
    pm_buffer_free(&rewritten);
}

void pm_transform_refuse(const pm_class_method *method, const char *reason) {
    outcome result;
    if (!begin_outcome(&result, method, purposes_of(method))) {
        return;
    }
    bool is_for_both = result.purposes == (1U << PM_FOR_PROBES | 1U << PM_FOR_TOOL);
    bool is_rewritten_already =
        is_for_both && !result.site->lacks_probes && pm_transform_has_rewritten(method->class_name);
    result.refusal = is_rewritten_already ? NULL : reason;
    announce(&result);
}
