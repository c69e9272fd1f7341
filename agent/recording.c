#include "recording.h"

#include "compiled.h"
#include "hotspot/hotspot.h"
#include "jitdump.h"
#include "listing.h"
#include "map_names.h"
#include "pauses.h"
#include "probes.h"

#include <pthread.h>
#include <stdlib.h>

enum { BYTES_PER_RANGE = 8, SMALL_FIELDS = 64 };

static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;
static pm_agent_recording *current;
// HotSpot records hints only while some agent listens.
static atomic_bool has_missed_compilations;

// Code without a name is recorded too, or its samples would go to the next code in its place.
static const pm_method_info nameless = {.class_signature = "[unknown]",
                                        .source_file = "",
                                        .name = "[unknown]",
                                        .descriptor = "",
                                        .id = UINT32_MAX};

pm_agent_recording *pm_agent_recording_new(jvmtiEnv *jvmti, JavaVM *vm, pm_start_cause cause,
                                           const pm_options *options) {
    pm_agent_recording *recording = malloc(sizeof *recording);
    if (recording == NULL) {
        return NULL;
    }
    has_missed_compilations |= cause == PM_START_ATTACH;
    pm_journal *journal = pm_journal_open(vm, cause, options->journal_limit);
    *recording = (pm_agent_recording){.references = 1,
                                      .jvmti = jvmti,
                                      .style = options->map,
                                      .journal = journal,
                                      .methods = pm_methods_new(jvmti, vm, journal),
                                      .codes = pm_codes_new(journal),
                                      .threads = pm_threads_new(jvmti, journal),
                                      .map = PM_MAP_CLOSED};
    if (journal == NULL || recording->methods == NULL || recording->codes == NULL ||
        recording->threads == NULL) {
        pm_agent_recording_release(recording);
        return NULL;
    }
    return recording;
}

void pm_agent_recording_release(pm_agent_recording *recording) {
    if (recording == NULL || --recording->references > 0) {
        return;
    }
    pm_map_close(&recording->map);
    pm_threads_free(recording->threads);
    pm_codes_free(recording->codes);
    pm_methods_free(recording->methods);
    pm_journal_free(recording->journal);
    free(recording);
}

pm_agent_recording *pm_agent_recording_acquire(void) {
    pthread_mutex_lock(&current_lock);
    pm_agent_recording *recording = current;
    if (recording != NULL) {
        recording->references++;
    }
    pthread_mutex_unlock(&current_lock);
    return recording;
}

pm_agent_recording *pm_agent_recording_make_current(pm_agent_recording *recording) {
    pthread_mutex_lock(&current_lock);
    pm_agent_recording *before = current;
    current = recording;
    pthread_mutex_unlock(&current_lock);
    return before;
}

bool pm_agent_recording_has_missed_compilations(void) {
    return has_missed_compilations;
}

pm_seen pm_agent_recording_seen(const pm_agent_recording *recording) {
    return recording->replaying_thread == (uintptr_t)pthread_self() ? PM_SEEN_REPLAY
                                                                    : PM_SEEN_EVENT;
}

// Returns false for code that is known. Code that a renewal replays keeps its first time.
static bool is_news(const pm_agent_recording *recording, pm_code_report *code) {
    if (code->size == 0 || pm_codes_has(recording->codes, code, NULL)) {
        return false;
    }
    if (code->seen == PM_SEEN_REPLAY && recording->earlier != NULL &&
        pm_codes_has(recording->earlier, code, &code->time)) {
        code->seen = PM_SEEN_EARLIER;
    }
    return true;
}

static void add_facts(pm_buffer *details, const pm_hotspot_code *known, const void *bytes) {
    pm_buffer_add_varint(details, known->facts_size + known->code_size);
    pm_buffer_add(details, known->facts, known->facts_size);
    pm_buffer_add(details, bytes, known->code_size);
}

// The tool checks a table against the code only where it may mislead. C1's hints are sound, and a
// table of C2's with hints and without inlined methods cannot blame another method.
static bool needs_checking(const pm_compiled *compiled, uint8_t tier, pm_seen seen) {
    if (tier == PM_TIER_C2) {
        return !pm_compiled_has_hints(compiled) || pm_compiled_has_inlined(compiled);
    }
    return tier != 0 && seen != PM_SEEN_EVENT && has_missed_compilations &&
           !pm_compiled_has_hints(compiled);
}

// Hints say all that these do.
static void add_null_checks(pm_buffer *details, const pm_hotspot_code *known, bool are_wanted) {
    uint32_t size = are_wanted ? known->null_check_count * (uint32_t)sizeof(pm_null_check) : 0;
    pm_buffer_add_varint(details, size);
    pm_buffer_add(details, known->null_checks, size);
}

static void add_method_details(pm_buffer *details, const pm_compiled *compiled,
                               const pm_code_report *code, const pm_hotspot_code *known) {
    // An id lasts for the life of the JVM, and its low bits tell the methods at one address apart.
    uint32_t identity = (uint32_t)(uintptr_t)code->method;
    bool is_checked = needs_checking(compiled, known->tier, code->seen);
    uint32_t instructions = is_checked ? compiled->size : 0;
    pm_buffer_reserve(details, SMALL_FIELDS + known->facts_size + instructions +
                                   (size_t)compiled->stack_count * BYTES_PER_RANGE);
    add_facts(details, known, compiled->code);
    pm_buffer_add(details, &known->tier, sizeof known->tier);
    pm_buffer_add(details, &identity, sizeof identity);
    pm_buffer_add_varint(details, compiled->method->id);
    pm_buffer_add_varint(details, instructions);
    pm_buffer_add(details, compiled->code, instructions);
    add_null_checks(details, known, is_checked && !pm_compiled_has_hints(compiled));
    if (is_checked && compiled->method != &nameless) {
        pm_methods_add_outline(compiled->methods, code->method, compiled->method);
    }
    pm_compiled_encode(compiled, is_checked, details);
}

void pm_agent_recording_add_method(pm_agent_recording *recording, pm_code_report code,
                                   const void *bytes, const void *compile_info) {
    pm_hotspot_code known;
    pm_hotspot_describe_method(bytes, (uint32_t)code.size, &known);
    code.size = known.size;
    bool replayed = code.seen != PM_SEEN_EVENT;
    if (code.size == 0 || (replayed && !is_news(recording, &code))) {
        return;
    }
    const pm_method_info *method = pm_methods_get(recording->methods, code.method);
    method = method != NULL ? method : &nameless;
    pm_compiled compiled =
        pm_compiled_of(recording->methods, method, bytes, (jint)code.size, compile_info);
    pm_buffer details = {0};
    pm_buffer lines = {0};
    add_method_details(&details, &compiled, &code, &known);
    pm_map_names_add_method(&lines, &recording->style, &compiled);
    if (pm_codes_add(recording->codes, &code, &details, &lines) && code.seen != PM_SEEN_EARLIER) {
        pm_jitdump_add_method(&compiled, code.time);
    }
    pm_buffer_free(&lines);
    pm_buffer_free(&details);
    if (!replayed && PM_PROBE_ENABLED(method_compiled)) {
        pm_probe_method_compiled(method->class_signature, method->name, method->descriptor, bytes,
                                 code.size);
    }
}

void pm_agent_recording_add_stub(pm_agent_recording *recording, pm_code_report code,
                                 const void *bytes) {
    if (!is_news(recording, &code)) {
        return;
    }
    pm_hotspot_code known;
    pm_hotspot_describe_stub(code.name, bytes, (uint32_t)code.size, &known);
    pm_buffer details = {0};
    add_facts(&details, &known, bytes);
    pm_buffer_add_string(&details, code.name);
    if (pm_codes_add(recording->codes, &code, &details, NULL) && code.seen != PM_SEEN_EARLIER) {
        pm_jitdump_add_stub(code.name, bytes, (uint32_t)code.size, code.time);
    }
    pm_buffer_free(&details);
}

static void replay_class(void *methods, JNIEnv *jni, jclass type) {
    pm_methods_add_class(methods, jni, type, PM_SEEN_REPLAY);
}

void pm_agent_recording_replay_code(pm_agent_recording *recording) {
    jvmtiEnv *jvmti = recording->jvmti;
    recording->replaying_thread = (uintptr_t)pthread_self();
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    recording->replaying_thread = 0;
}

static void write_layout(pm_journal *journal) {
    const pm_virtual_layout *layout = pm_hotspot_virtual_layout();
    if (layout != NULL) {
        pm_buffer fields = {0};
        pm_buffer_add(&fields, layout, sizeof *layout);
        pm_journal_write(journal, PM_JOURNAL_LAYOUT, &fields, PM_WRITE_NOW);
        pm_buffer_free(&fields);
    }
}

void pm_agent_recording_replay(pm_agent_recording *recording, JNIEnv *jni,
                               const pm_agent_recording *earlier) {
    write_layout(recording->journal);
    pm_threads_replay(recording->threads, jni);
    jvmtiEnv *jvmti = recording->jvmti;
    pm_listing_visit(jvmti, jni, (*jvmti)->GetLoadedClasses, replay_class, recording->methods);
    recording->earlier = earlier != NULL ? earlier->codes : NULL;
    pm_agent_recording_replay_code(recording);
    recording->earlier = NULL;
    pm_journal_flush(recording->journal);
    pm_map_settle(&recording->map, recording->codes);
}

void pm_agent_recording_update(pm_agent_recording *recording, JNIEnv *jni) {
    pm_threads_poll(recording->threads, jni);
    pm_pauses_write(recording->journal);
    pm_journal_flush(recording->journal);
    pm_map_update(&recording->map, recording->codes);
}

void pm_agent_recording_close(pm_agent_recording *recording, JNIEnv *jni, pm_stop_cause cause) {
    pm_threads_close(recording->threads, jni);
    pm_pauses_write(recording->journal);
    pm_journal_close(recording->journal, cause);
    if (cause != PM_STOP_SUPERSEDED) {
        pm_map_settle(&recording->map, recording->codes);
    }
    pm_map_close(&recording->map);
}
