#include "resolve/resolver.h"

#include "base/error.h"
#include "host/local_files.h"
#include "perfmap/clock.h"
#include "resolve/backlog.h"
#include "resolve/profile_state.h"
#include "resolve/waits.h"
#include "resolve/walk_stage.h"

#include <inttypes.h>

enum {
    // The clock thread renames itself several times a second. Past these, it is not in the
    // recording.
    CLOCK_WAIT = 2000000000,
    CLOCK_WAIT_BYTES = 256 << 20,
    RECORDS_PER_PROGRESS = 1 << 14,
    // Journals keep this much before a finished profile's end, for records that come late.
    KEPT_HISTORY = 1000000000,
};

struct pm_resolver {
    const pm_recording *recording;
    pm_resolve_options options;
    pm_files *own_files;
    pm_origin origin;
    pm_modules *modules;
    pm_kernel *kernel;
    pm_kernel_code *kernel_code;
    pm_jit_files *jit_files;
    pm_unwinder *unwinder;
    pm_tasks *tasks;

    // The stages, in their order:
    pm_backlog backlog;
    pm_walk_stage *walks;
    pm_waits *waits; // null without --off-cpu
    pm_weighing *weighing;
    pm_profile_state *state; // null between a profile's end and the next one's first need of it

    bool sampled, kernel_sampled;
    bool monotonic; // the latest sample's time is on CLOCK_MONOTONIC
    bool taken;     // journals have yet to forget what the last profile needed
    uint64_t now;
    uint64_t lost, throttled; // in earlier profiles
};

static pm_profile_state *open_profile(pm_resolver *resolver) {
    if (G_UNLIKELY(resolver->state == NULL)) {
        pm_profile_setup setup = {.recording = resolver->recording,
                                  .tasks = resolver->tasks,
                                  .kernel = resolver->kernel,
                                  .kernel_code = resolver->kernel_code,
                                  .unwinder = resolver->unwinder,
                                  .weighing = resolver->weighing,
                                  .detail = resolver->options.detail};
        resolver->state = pm_profile_state_new(&setup);
    }
    return resolver->state;
}

static void forget_process(void *context, const pm_recorded_process *process) {
    const pm_resolver *resolver = context;
    if (resolver->state != NULL) {
        pm_profile_state_forget(resolver->state, process);
    }
}

static const pm_event *event_of(const pm_resolver *resolver, const pm_record *record) {
    return g_ptr_array_index(resolver->recording->events, record->sample.event);
}

static inline void count_sample(pm_resolver *resolver, const pm_record *record, pm_task *task,
                                uint64_t time, const pm_weighed *weighed) {
    if (G_UNLIKELY(!resolver->kernel_sampled) && record->sample.kernel_depth > 0) {
        resolver->kernel_sampled = true;
        pm_kernel_prefetch(resolver->kernel);
    }
    pm_profile_state_add(open_profile(resolver), record, task, time, weighed);
}

// The code on a waiting thread's stack stays loaded, so it can be named when the wait ends.
static void count_wait(void *context, const pm_record *wait) {
    pm_resolver *resolver = context;
    pm_weighed weighed;
    if (pm_weighing_weigh(resolver->weighing, wait, &weighed)) {
        pm_task *task = pm_tasks_get(resolver->tasks, wait->pid, wait->tid);
        uint64_t time = pm_runtime_time(task->process->runtime, wait->time,
                                        event_of(resolver, wait)->monotonic);
        count_sample(resolver, wait, task, time, &weighed);
    }
}

pm_resolver *pm_resolver_new(const pm_recording *recording, const pm_resolve_options *options) {
    pm_resolver *resolver = g_new0(pm_resolver, 1);
    resolver->recording = recording;
    resolver->options = *options;
    pm_files *files = options->files;
    if (files == NULL) {
        files = resolver->own_files =
            pm_local_files_new(options->jit_dir, options->symfs, recording->modified);
    }
    resolver->origin =
        (pm_origin){.begun = recording->created,
                    .recorded_by = recording->modified,
                    .vouched = options->symfs != NULL,
                    .live = recording->recorder == PM_RECORDER_PERFMAP && recording->modified == 0};
    resolver->modules = pm_modules_new(files, &resolver->origin);
    resolver->kernel = pm_kernel_new(options->kallsyms, &resolver->origin);
    resolver->kernel_code = pm_kernel_code_new();
    resolver->jit_files = pm_jit_files_new(files, options->jit_dir);
    resolver->unwinder = pm_unwinder_new();
    resolver->tasks = pm_tasks_new(&(pm_tasks_setup){.recording = recording,
                                                     .modules = resolver->modules,
                                                     .files = files,
                                                     .jit_files = resolver->jit_files,
                                                     .unwinder = resolver->unwinder,
                                                     .forget = forget_process,
                                                     .context = resolver});
    resolver->walks = pm_walk_stage_new(recording, resolver->unwinder);
    resolver->waits = options->off_cpu ? pm_waits_new(recording, count_wait, resolver) : NULL;
    resolver->weighing = pm_weighing_new(recording, &resolver->options);
    return resolver;
}

void pm_resolver_free(pm_resolver *resolver) {
    if (resolver == NULL) {
        return;
    }
    pm_profile_state_free(resolver->state);
    pm_weighing_free(resolver->weighing);
    pm_waits_free(resolver->waits);
    pm_walk_stage_free(resolver->walks);
    pm_backlog_clear(&resolver->backlog);
    pm_tasks_free(resolver->tasks);
    pm_unwinder_free(resolver->unwinder);
    pm_jit_files_free(resolver->jit_files);
    pm_kernel_code_free(resolver->kernel_code);
    pm_kernel_free(resolver->kernel);
    pm_modules_free(resolver->modules);
    pm_local_files_free(resolver->own_files);
    g_free(resolver);
}

// The process's own files may be gone when the sample is read again.
static void save_sample(pm_resolver *resolver, const pm_record *walked, pm_task *task) {
    pm_record saved = *walked;
    saved.sample.labels.inner_tid = pm_tasks_inner_tid(resolver->tasks, task);
    pm_perfdata_writer_add(resolver->options.save, &saved);
}

static void add_sample(pm_resolver *resolver, const pm_record *record, pm_task *task) {
    resolver->monotonic = event_of(resolver, record)->monotonic;
    if (record->sample.labels.inner_tid != 0) {
        task->inner_tid = record->sample.labels.inner_tid;
    }
    uint64_t time = pm_runtime_time(task->process->runtime, record->time, resolver->monotonic);
    if (resolver->waits != NULL) {
        pm_weighing_advance(resolver->weighing, record->time);
        pm_waits_add(resolver->waits,
                     pm_walk_stage_apply(resolver->walks, record, task->process, time));
        return;
    }
    // A sample that does not count needs no walk, unless it is saved.
    pm_weighed weighed;
    bool counts = pm_weighing_weigh(resolver->weighing, record, &weighed);
    if (!counts && resolver->options.save == NULL) {
        return;
    }
    const pm_record *walked = pm_walk_stage_apply(resolver->walks, record, task->process, time);
    if (resolver->options.save != NULL) {
        save_sample(resolver, walked, task);
    }
    if (counts) {
        count_sample(resolver, walked, task, time, &weighed);
    }
}

static void apply_other(pm_resolver *resolver, const pm_record *record) {
    if (resolver->options.save != NULL) {
        pm_perfdata_writer_add(resolver->options.save, record);
    }
    if (resolver->waits != NULL) {
        pm_waits_add(resolver->waits, record);
    }
    const pm_mapping *mapping = &record->mapping;
    if (record->kind == PM_RECORD_TIME) {
        pm_weighing_advance(resolver->weighing, record->time);
    } else if (record->kind == PM_RECORD_MAPPING && mapping->kernel) {
        pm_kernel_add_mapping(resolver->kernel, mapping->path, mapping->start, mapping->size,
                              mapping->offset, &mapping->build_id);
    } else if (record->kind == PM_RECORD_KSYMBOL) {
        pm_kernel_code_add(resolver->kernel_code, mapping->start, mapping->size, mapping->path);
    } else {
        pm_tasks_apply(resolver->tasks, record);
    }
}

static bool lacks_clock(const pm_resolver *resolver, const pm_record *record,
                        const pm_runtime *runtime) {
    if (runtime->readings > 0 || runtime->clock_given_up || record->time == 0 ||
        pm_runtime_journal(runtime) == NULL) {
        return false;
    }
    // With -k mono the reading is not needed, but it still vouches for a journal that was found
    // after the recording.
    bool vouched = runtime->grows || resolver->recording->recorder == PM_RECORDER_PERFMAP;
    return !(vouched && event_of(resolver, record)->monotonic);
}

// Applies the record and returns null, unless it is a sample that must wait for a runtime's clock.
static pm_runtime *try_record(pm_resolver *resolver, const pm_record *record) {
    if (record->kind != PM_RECORD_SAMPLE) {
        apply_other(resolver, record);
        return NULL;
    }
    // A pipe describes its machine in records, which come before the first sample.
    if (G_UNLIKELY(!resolver->sampled)) {
        resolver->sampled = true;
        resolver->origin.arch = resolver->recording->arch;
        resolver->origin.os_release = resolver->recording->os_release;
    }
    pm_task *task = pm_tasks_get(resolver->tasks, record->pid, record->tid);
    pm_recorded_process *process = task->process;
    if (G_UNLIKELY(process->jit_due)) {
        pm_tasks_open_runtime(resolver->tasks, process);
    }
    if (G_UNLIKELY(lacks_clock(resolver, record, process->runtime))) {
        return process->runtime;
    }
    add_sample(resolver, record, task);
    return NULL;
}

// Applies the records that need wait no longer; with `final`, all of them.
static void drain_backlog(pm_resolver *resolver, bool final) {
    pm_backlog *backlog = &resolver->backlog;
    for (const pm_record *first = NULL; (first = pm_backlog_first(backlog)) != NULL;) {
        pm_runtime *waiting = try_record(resolver, first);
        if (waiting == NULL) {
            pm_backlog_pop(backlog);
            continue;
        }
        const pm_record *clock = pm_backlog_find_clock(backlog, waiting->pid);
        uint32_t tag = 0;
        uint64_t time = 0;
        if (clock != NULL && pm_clock_name_decode(clock->comm.name, &tag, &time)) {
            pm_runtime_read_clock(waiting, tag, time, clock->time);
        } else if (final || backlog->bytes > CLOCK_WAIT_BYTES ||
                   pm_backlog_last(backlog)->time > first->time + CLOCK_WAIT) {
            waiting->clock_given_up = true;
        } else {
            return;
        }
    }
}

// Put off until more input comes, because the last profile of all has no use for it.
static void forget_taken(pm_resolver *resolver) {
    resolver->taken = false;
    uint64_t time = resolver->now - MIN(resolver->now, KEPT_HISTORY);
    pm_tasks_forget_before(resolver->tasks, time, resolver->monotonic);
    // A saved recording needs every binary that was ever used.
    if (resolver->options.save == NULL) {
        g_autoptr(GHashTable) mapped = pm_tasks_list_modules(resolver->tasks);
        if (pm_modules_retain(resolver->modules, mapped)) {
            pm_unwinder_forget(resolver->unwinder);
        }
    }
}

void pm_resolver_add(pm_resolver *resolver, const pm_record *record) {
    if (G_UNLIKELY(resolver->taken)) {
        forget_taken(resolver);
    }
    resolver->now = MAX(resolver->now, record->time);
    if (resolver->backlog.records.length > 0 || try_record(resolver, record) != NULL) {
        pm_backlog_push(&resolver->backlog, record, resolver->recording);
        drain_backlog(resolver, false);
    }
}

void pm_resolver_refresh(pm_resolver *resolver) {
    if (resolver->taken) {
        forget_taken(resolver);
    }
    if (resolver->state != NULL) {
        pm_profile_state_release_journals(resolver->state);
    }
    pm_tasks_refresh(resolver->tasks);
    if (resolver->options.save != NULL) {
        pm_perfdata_writer_flush(resolver->options.save);
    }
}

void pm_resolver_advance(pm_resolver *resolver, uint64_t time) {
    pm_resolver_add(resolver, &(pm_record){.kind = PM_RECORD_TIME, .time = time});
}

void pm_resolver_forget_process(pm_resolver *resolver, uint32_t pid) {
    pm_tasks_forget_process(resolver->tasks, pid);
}

static void add_losses(pm_resolver *resolver, pm_profile *profile) {
    const pm_recording *recording = resolver->recording;
    profile->quality.lost = recording->lost - MIN(resolver->lost, recording->lost);
    profile->quality.throttled = recording->throttled - resolver->throttled;
    resolver->lost = recording->lost;
    resolver->throttled = recording->throttled;
    uint64_t dropped = resolver->waits != NULL ? pm_waits_take_dropped(resolver->waits) : 0;
    if (dropped > 0) {
        pm_profile_note(profile, "%" PRIu64 " waits are left out, because perf lost their ends",
                        dropped);
    }
}

pm_profile *pm_resolver_take(pm_resolver *resolver, GError **error) {
    drain_backlog(resolver, true);
    if (resolver->waits != NULL && resolver->sampled) {
        if (pm_waits_lack_switches(resolver->waits)) {
            pm_fail(error, "off-CPU time needs a recording made with --switch-events");
            return NULL;
        }
        pm_weighing_advance(resolver->weighing, resolver->now);
        pm_waits_cut(resolver->waits, resolver->now);
    }
    g_autoptr(pm_profile_state) state = open_profile(resolver);
    resolver->state = NULL;
    resolver->taken = true;
    pm_profile *profile = pm_profile_state_finish(state, error);
    if (profile != NULL) {
        add_losses(resolver, profile);
    }
    return profile;
}

pm_profile *pm_resolve_source(pm_record_source *source, const pm_resolve_options *options,
                              GError **error) {
    const pm_recording *recording = source->recording;
    g_autoptr(pm_resolver) resolver = pm_resolver_new(recording, options);
    pm_record record;
    pm_read_status status = PM_READ_RECORD;
    for (uint64_t count = 1;
         (status = source->next(source, UINT64_MAX, &record, error)) == PM_READ_RECORD; count++) {
        pm_resolver_add(resolver, &record);
        if (count % RECORDS_PER_PROGRESS == 0 && options->progress != NULL &&
            recording->bytes_total > 0) {
            options->progress((double)recording->bytes_read / (double)recording->bytes_total);
        }
    }
    return status == PM_READ_END ? pm_resolver_take(resolver, error) : NULL;
}

bool pm_resolver_save_symbols(const pm_resolver *resolver, const char *symfs, const char *kallsyms,
                              GError **error) {
    return pm_modules_save(resolver->modules, symfs, error) &&
           pm_kernel_save(resolver->kernel, kallsyms, error);
}
