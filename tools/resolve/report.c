#include "resolve/report.h"

#include "base/mapped_path.h"

#include <inttypes.h>
#include <string.h>

enum {
    // A cause is worth a note from this share of its event's samples on.
    NOTABLE_PERCENT = 1,
    RECOMPILE_PERCENT = 5,
    // The most that fits a record of perf's.
    LARGEST_PERF_COPY = 65528,
};

// How many of an event's samples lack frames, by cause.
typedef struct {
    uint64_t short_copies, deep_chains;
    uint64_t frozen[PM_FROZEN_CAUSES];
} cuts;

struct pm_findings {
    const pm_recording *recording;
    pm_profile *profile;
    GArray *cuts;      // by the recording's event
    GArray *pauses;    // pm_span, from the profile's start
    GPtrArray *jvms;   // their homes
    bool has_warm_jvm; // one whose agent came late
};

pm_findings *pm_findings_new(const pm_recording *recording, pm_profile *profile) {
    pm_findings *findings = g_new(pm_findings, 1);
    *findings = (pm_findings){.recording = recording,
                              .profile = profile,
                              .cuts = g_array_new(FALSE, TRUE, sizeof(cuts)),
                              .jvms = g_ptr_array_new_with_free_func(g_free),
                              .pauses = g_array_new(FALSE, FALSE, sizeof(pm_span))};
    return findings;
}

void pm_findings_free(pm_findings *findings) {
    if (findings != NULL) {
        g_array_unref(findings->cuts);
        g_array_unref(findings->pauses);
        g_ptr_array_unref(findings->jvms);
        g_free(findings);
    }
}

static bool is_ours(const pm_findings *findings) {
    return findings->recording->recorder == PM_RECORDER_PERFMAP;
}

void pm_findings_add_cut(pm_findings *findings, const pm_sample *sample, pm_stack_facts facts,
                         uint64_t samples) {
    g_array_set_size(findings->cuts, MAX(findings->cuts->len, sample->event + 1));
    cuts *of_event = &g_array_index(findings->cuts, cuts, sample->event);
    of_event->short_copies += sample->findings.copy_too_short ? samples : 0;
    of_event->deep_chains += facts.too_deep ? samples : 0;
    of_event->frozen[facts.frozen] += samples;
}

static void add_pauses(pm_findings *findings, const pm_jit *jit, uint64_t start) {
    const GArray *pauses = pm_jit_get_collections(jit);
    const uint64_t *times = (const uint64_t *)(const void *)pauses->data;
    size_t count = (size_t)pauses->len * g_array_get_element_size((GArray *)pauses) / sizeof *times;
    for (size_t i = 0; i + 1 < count; i += 2) {
        if (times[i + 1] > start) {
            pm_span pause = {MAX(times[i], start) - start, times[i + 1] - start};
            g_array_append_val(findings->pauses, pause);
        }
    }
}

// The library is HOME/lib/server/libjvm.so, or HOME/jre/lib/amd64/server/libjvm.so in JDK 8.
static void add_jvm(pm_findings *findings, const char *library) {
    g_autofree char *home = g_strndup(library, pm_mapped_path_length(library));
    char *end = g_strrstr(home, "/jre/lib/");
    end = end != NULL ? end : g_strrstr(home, "/lib/");
    if (end != NULL && end > home) {
        *end = '\0';
    }
    if (!g_ptr_array_find_with_equal_func(findings->jvms, home, g_str_equal, NULL)) {
        g_ptr_array_add(findings->jvms, g_steal_pointer(&home));
    }
}

static void note_no_frame_pointers(const pm_findings *findings) {
    pm_profile_note(findings->profile,
                    "a JVM ran without frame pointers, so its stacks end at the first compiled "
                    "method. %s, or start it with the agent and without -XX:-PreserveFramePointer",
                    is_ours(findings) ? "Record with `--call-graph dwarf`"
                                      : "Record with `--call-graph dwarf` or `perfmap record`");
}

void pm_findings_add_process(pm_findings *findings, const pm_process_cache *cache, uint64_t start) {
    pm_profile *profile = findings->profile;
    const pm_recorded_process *process = cache->process;
    if (process->jvm_path != NULL) {
        add_jvm(findings, process->jvm_path);
    }
    const pm_runtime *runtime = process->runtime;
    const pm_jit *jit = pm_runtime_jit(runtime);
    // A fork's runtime is its parent's.
    if (jit == NULL || runtime->pid != process->pid) {
        return;
    }
    const GPtrArray *warnings = pm_jit_get_warnings(jit);
    for (guint i = 0; i < warnings->len; i++) {
        pm_profile_note(profile, "%s", (const char *)g_ptr_array_index(warnings, i));
    }
    const pm_jit_identity *journal = pm_runtime_journal(runtime);
    if (journal == NULL) {
        return;
    }
    findings->has_warm_jvm |= journal->was_attached;
    if (!journal->frame_pointers && cache->chained) {
        note_no_frame_pointers(findings);
    }
    uint64_t own_start = pm_runtime_time(runtime, start, cache->monotonic);
    if (own_start != PM_TIME_UNKNOWN) {
        add_pauses(findings, jit, own_start);
        if (profile->start_time == 0) {
            profile->start_time = (int64_t)(own_start + (uint64_t)journal->wall_offset);
        }
    }
}

static const char *remedy_for_short_copies(const pm_findings *findings, const pm_event *event) {
    if (!is_ours(findings)) {
        return event->stack_size < LARGEST_PERF_COPY
                   ? "Record with `--call-graph dwarf,65528`, or with `perfmap record`"
                   : "perf can copy no more, but `perfmap record` as root can";
    }
    if (event->stack_size < event->stack_size_limit) {
        return "Record with a larger --stack-size";
    }
    return event->stack_size <= LARGEST_PERF_COPY
               ? "Larger copies need BPF; `perfmap doctor` says what stands in its way"
               : "No more can be copied, so their outermost frames are missing";
}

static const char *cause_of_frozen(const pm_findings *findings, pm_frozen_cause cause) {
    switch (cause) {
    case PM_FROZEN_NOT_COPIED:
        return is_ours(findings) ? "reading them needs BPF and stack copies; `perfmap doctor` says "
                                   "whether BPF can be used"
                                 : "perf cannot read them, but `perfmap record` as root can";
    case PM_FROZEN_UNREADABLE:
        return "the garbage collector was moving them";
    default:
        return "the thread was moving them to or from its stack";
    }
}

static bool is_notable(uint64_t part, uint64_t samples) {
    return part > samples / 100 * NOTABLE_PERCENT;
}

static void report_cuts(const pm_findings *findings, const pm_event *event, const cuts *of_event,
                        uint64_t samples) {
    pm_profile *profile = findings->profile;
    if (is_notable(of_event->short_copies, samples)) {
        pm_profile_note(profile, "%" PRIu64 " stacks were larger than their %u-byte copies. %s",
                        of_event->short_copies, event->stack_size,
                        remedy_for_short_copies(findings, event));
    }
    if (is_notable(of_event->deep_chains, samples)) {
        pm_profile_note(profile,
                        "%" PRIu64 " stacks hit the kernel's limit of %u frames. Raise "
                        "kernel.perf_event_max_stack, or record with `--call-graph dwarf`",
                        of_event->deep_chains, event->max_stack);
    }
    for (unsigned cause = PM_FROZEN_NOT_COPIED; cause < PM_FROZEN_CAUSES; cause++) {
        if (is_notable(of_event->frozen[cause], samples)) {
            pm_profile_note(profile,
                            "%" PRIu64 " stacks of virtual threads have " PM_NAME_FROZEN
                            " in place of the frames on the heap: %s",
                            of_event->frozen[cause],
                            cause_of_frozen(findings, (pm_frozen_cause)cause));
        }
    }
}

static void offer_recompiling(const pm_findings *findings, const pm_profile_event *event) {
    if (findings->has_warm_jvm && !findings->recording->recompiled &&
        event->doubts.inlined_code * 100 > event->samples * RECOMPILE_PERCENT) {
        pm_profile_note(findings->profile,
                        "code that was compiled before the agent came does not say which inlined "
                        "method ran, so it shows as " PM_NAME_INLINED_CODE
                        ". %s, or start the JVM with the agent",
                        is_ours(findings) ? "Record with --recompile"
                                          : "Use `perfmap record --recompile`");
    }
}

static void report_events(const pm_findings *findings, const pm_weighing *weighing) {
    const pm_recording *recording = findings->recording;
    g_array_set_size(findings->cuts, recording->events->len);
    for (guint i = 0; i < recording->events->len; i++) {
        const pm_profile_event *counted = pm_weighing_event(weighing, findings->profile, i);
        if (counted == NULL || counted->samples == 0) {
            continue;
        }
        const pm_event *event = g_ptr_array_index(recording->events, i);
        report_cuts(findings, event, &g_array_index(findings->cuts, cuts, i), counted->samples);
        offer_recompiling(findings, counted);
        if (event->lacks_stacks) {
            pm_profile_note(findings->profile,
                            "the recording has no call stacks; record with `perf record -g`");
        }
    }
}

static int compare_starts(const void *left, const void *right) {
    uint64_t a = ((const pm_span *)left)->start;
    uint64_t b = ((const pm_span *)right)->start;
    return (a > b) - (a < b);
}

static void report_times(const pm_findings *findings, uint64_t start) {
    pm_profile *profile = findings->profile;
    if (findings->recording->wall_offset != 0 && start != 0) {
        profile->start_time = (int64_t)(start + (uint64_t)findings->recording->wall_offset);
    }
    g_array_sort(findings->pauses, compare_starts);
    for (guint i = 0; i < findings->pauses->len; i++) {
        pm_span pause = g_array_index(findings->pauses, pm_span, i);
        if (pause.start < profile->duration) {
            pause.end = MIN(pause.end, profile->duration);
            g_array_append_val(profile->collections, pause);
        }
    }
}

void pm_findings_report(pm_findings *findings, const pm_weighing *weighing, uint64_t start) {
    const pm_recording *recording = findings->recording;
    pm_profile *profile = findings->profile;
    profile->recorder = recording->recorder;
    for (guint i = 0; i < findings->jvms->len; i++) {
        pm_profile_describe(profile, PM_TOPIC_JVM, "%s", (const char *)findings->jvms->pdata[i]);
    }
    if (recording->command != NULL) {
        pm_profile_describe(profile, PM_TOPIC_COMMAND, "%s", recording->command);
    }
    if (recording->os_release != NULL && recording->arch != NULL) {
        pm_profile_describe(profile, PM_TOPIC_SYSTEM, "Linux %s on %s", recording->os_release,
                            recording->arch);
    }
    for (guint i = 0; i < recording->warnings->len; i++) {
        pm_profile_note(profile, "%s", (const char *)g_ptr_array_index(recording->warnings, i));
    }
    report_times(findings, start);
    report_events(findings, weighing);
}
