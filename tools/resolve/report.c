#include "resolve/report.h"

// A cause is worth a note from this share of the samples on.
static const double NOTABLE = 0.01;

static void add_collections(pm_profile *profile, const pm_jit *jit, uint64_t start) {
    const GArray *pauses = pm_jit_get_collections(jit);
    const uint64_t *times = (const uint64_t *)(const void *)pauses->data;
    size_t count = (size_t)pauses->len * g_array_get_element_size((GArray *)pauses) / sizeof *times;
    for (size_t i = 0; i + 1 < count; i += 2) {
        if (times[i + 1] > start && times[i] < start + profile->duration) {
            pm_span pause = {MAX(times[i], start) - start,
                             MIN(times[i + 1] - start, profile->duration)};
            g_array_append_val(profile->collections, pause);
        }
    }
}

static void report_runtime(pm_profile *profile, const pm_runtime *runtime, const pm_event *event,
                           uint64_t perf_start) {
    const pm_jit *jit = pm_runtime_jit(runtime);
    if (jit == NULL) {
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
    if (!journal->frame_pointers && event->has_chains && event->stack_size == 0) {
        pm_profile_note(profile,
                        "a JVM ran without frame pointers, so its stacks end at the first compiled "
                        "method. Record with `--call-graph dwarf` or `perfmap record`, or start it "
                        "with the agent and without -XX:-PreserveFramePointer");
    }
    uint64_t start = pm_runtime_time(runtime, perf_start, event->monotonic);
    if (start != PM_TIME_UNKNOWN) {
        add_collections(profile, jit, start);
        if (profile->start_time == 0) {
            profile->start_time = (int64_t)(start + (uint64_t)journal->wall_offset);
        }
    }
}

static int compare_pids(const void *left, const void *right) {
    uint32_t a = ((const pm_runtime *)left)->pid;
    uint32_t b = ((const pm_runtime *)right)->pid;
    return (a > b) - (a < b);
}

static void report_cuts(pm_profile *profile, const pm_event *event, const pm_cuts *cuts) {
    double samples = (double)profile->quality.samples;
    if ((double)cuts->short_copies > samples * NOTABLE) {
        pm_profile_note(
            profile,
            "%" G_GUINT64_FORMAT " stacks were larger than their %u-byte copies. Record "
            "up to 65528 with `perfmap record --stack-size` or `--call-graph dwarf,SIZE`",
            cuts->short_copies, event->stack_size);
    }
    if ((double)cuts->deep_chains > samples * NOTABLE) {
        pm_profile_note(profile,
                        "%" G_GUINT64_FORMAT " stacks hit the kernel's limit of %u frames. Raise "
                        "kernel.perf_event_max_stack, or record with `--call-graph dwarf`",
                        cuts->deep_chains, event->max_stack);
    }
    if (!event->has_chains && event->stack_size == 0 && samples > 0) {
        pm_profile_note(profile, "the recording has no call stacks; record with `perf record -g`");
    }
}

void pm_draft_report(pm_draft *draft, const pm_recording *recording, const pm_event *event,
                     uint64_t start) {
    pm_profile *profile = draft->profile;
    for (guint i = 0; i < recording->warnings->len; i++) {
        pm_profile_note(profile, "%s", (const char *)g_ptr_array_index(recording->warnings, i));
    }
    if (event == NULL) {
        return;
    }
    if (recording->wall_offset != 0 && start != 0) {
        profile->start_time = (int64_t)(start + (uint64_t)recording->wall_offset);
    }
    g_autoptr(GList) runtimes =
        g_list_sort(g_hash_table_get_keys(draft->locations.runtimes), compare_pids);
    for (const GList *link = runtimes; link != NULL; link = link->next) {
        report_runtime(profile, link->data, event, start);
    }
    report_cuts(profile, event, pm_paths_cuts(draft->paths));
}
