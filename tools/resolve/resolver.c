#include "resolve/resolver.h"

#include "base/error.h"
#include "perfmap/clock.h"
#include "resolve/backlog.h"
#include "resolve/local_files.h"
#include "resolve/report.h"
#include "resolve/waits.h"

enum {
    // The clock thread renames itself several times a second. Past these, it is not in the
    // recording.
    CLOCK_WAIT = 2000000000,
    CLOCK_WAIT_BYTES = 256 << 20,
    THREAD_NAME_AGE = 1000000,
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
    pm_tally *tally;
    pm_waits *waits;
    pm_backlog backlog;
    uint32_t events;       // how many the tally knows
    const pm_event *event; // the one being counted
    bool can_walk, kernel_sampled, switches_seen;
    uint64_t now;
    uint64_t lost, throttled; // in earlier profiles

    pm_draft *draft;
    bool live;
    bool taken; // journals have yet to forget what the last profile needed
};

static void start_draft(pm_resolver *resolver) {
    resolver->draft = pm_draft_new(resolver->options.detail, resolver->kernel,
                                   resolver->kernel_code, resolver->unwinder);
    resolver->draft->locations.live = resolver->live;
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
    resolver->origin = (pm_origin){.begun = recording->created,
                                   .recorded_by = recording->modified,
                                   .vouched = options->symfs != NULL};
    resolver->modules = pm_modules_new(files, &resolver->origin);
    resolver->kernel = pm_kernel_new(options->kallsyms, &resolver->origin);
    resolver->kernel_code = pm_kernel_code_new();
    resolver->jit_files = pm_jit_files_new(files, options->jit_dir);
    resolver->unwinder = pm_unwinder_new();
    if (!(options->detail & (PM_DETAIL_LINES | PM_DETAIL_LEAF_LINES))) {
        pm_unwinder_skip_lines(resolver->unwinder);
    }
    resolver->tasks = pm_tasks_new(recording, resolver->modules, files, resolver->jit_files);
    resolver->tally = pm_tally_new(&resolver->options);
    resolver->waits = pm_waits_new(resolver->tally);
    start_draft(resolver);
    return resolver;
}

void pm_resolver_free(pm_resolver *resolver) {
    if (resolver == NULL) {
        return;
    }
    pm_backlog_clear(&resolver->backlog);
    pm_waits_free(resolver->waits);
    pm_draft_free(resolver->draft);
    pm_tally_free(resolver->tally);
    pm_tasks_free(resolver->tasks);
    pm_unwinder_free(resolver->unwinder);
    pm_jit_files_free(resolver->jit_files);
    pm_kernel_code_free(resolver->kernel_code);
    pm_kernel_free(resolver->kernel);
    pm_modules_free(resolver->modules);
    pm_local_files_free(resolver->own_files);
    g_free(resolver);
}

// A pipe describes its events and its machine in records, which come before the first sample.
static void learn_recording(pm_resolver *resolver) {
    const pm_recording *recording = resolver->recording;
    if (resolver->events == 0) {
        resolver->origin.arch = recording->arch;
        resolver->origin.os_release = recording->os_release;
        resolver->can_walk = recording->arch == NULL || strcmp(recording->arch, "x86_64") == 0;
    }
    for (; resolver->events < recording->events->len; resolver->events++) {
        const pm_event *event = g_ptr_array_index(recording->events, resolver->events);
        pm_tally_add_event(resolver->tally, event->name, event->unit == PM_PERIOD_NANOSECONDS);
    }
}

// Finds the root of the thread's stacks, under the names that it and its process have now.
static void find_owner(pm_resolver *resolver, pm_task *task, uint64_t perf_time, uint64_t time) {
    unsigned detail = resolver->options.detail;
    bool by_thread = (detail & (PM_DETAIL_THREADS | PM_DETAIL_OWNERS)) != 0;
    bool by_process = by_thread || (detail & PM_DETAIL_PIDS) != 0;
    const char *name = by_thread ? pm_tasks_thread_name(resolver->tasks, task, time) : "";
    task->thread =
        pm_profile_add_thread(resolver->draft->profile, by_process ? task->process->pid : 0,
                              by_thread ? task->tid : 0, task->process->name, name);
    pm_locations_hold(&resolver->draft->locations, task->process->runtime);
    task->owner = pm_locations_of_owner(&resolver->draft->locations, task->thread);
    task->owner_until = perf_time + THREAD_NAME_AGE * (by_thread ? 1 : UINT64_C(100));
}

static void add_sample(pm_resolver *resolver, const pm_record *record, pm_task *task) {
    const pm_sample *sample = &record->sample;
    const pm_event *event = g_ptr_array_index(resolver->recording->events, sample->event);
    pm_tally_verdict verdict =
        pm_tally_sample(resolver->tally, sample->event, record->time, sample->period);
    if (verdict == PM_TALLY_SKIP) {
        return;
    }
    pm_draft *draft = resolver->draft;
    if (verdict == PM_TALLY_RESTART) {
        pm_draft_restart(draft);
    }
    resolver->event = event;
    if (sample->kernel_depth > 0 && !resolver->kernel_sampled) {
        resolver->kernel_sampled = true;
        pm_kernel_prefetch(resolver->kernel);
    }
    uint64_t time = pm_runtime_time(task->process->runtime, record->time, event->monotonic);
    if (task->owner == 0 || record->time >= task->owner_until) {
        find_owner(resolver, task, record->time, time);
    }
    pm_counted_path counted = {.thread = task->thread,
                               .time = pm_tally_offset(resolver->tally, record->time),
                               .weight = sample->period};
    pm_sampled sampled = {sample, event, task, time, resolver->can_walk};
    const pm_step_id *steps = pm_paths_follow(draft->paths, &sampled, &counted.path);
    if (resolver->options.off_cpu) {
        pm_conveyor_drain(draft->conveyor);
        uint32_t stack = pm_builder_place(draft->builder, &counted.path, steps);
        // A sample without kernel frames is `perfmap record`'s own, of a thread that it found
        // waiting.
        if (sample->kernel_depth > 0 || !pm_waits_is_open(resolver->waits, record->tid)) {
            pm_waits_begin(resolver->waits, record->tid, stack, task->thread, record->time);
        }
    } else {
        pm_conveyor_count(draft->conveyor, &counted, steps);
    }
}

static void apply_other(pm_resolver *resolver, const pm_record *record) {
    const pm_mapping *mapping = &record->mapping;
    if (record->kind == PM_RECORD_MAPPING && mapping->kernel) {
        pm_kernel_add_mapping(resolver->kernel, mapping->path, mapping->start, mapping->size,
                              mapping->offset, &mapping->build_id);
    } else if (record->kind == PM_RECORD_KSYMBOL) {
        pm_kernel_code_add(resolver->kernel_code, mapping->start, mapping->size, mapping->path);
    } else {
        pm_tasks_apply(resolver->tasks, record);
    }
    if (resolver->options.off_cpu) {
        resolver->switches_seen |= record->kind == PM_RECORD_SWITCH;
        if (record->kind == PM_RECORD_EXIT ||
            (record->kind == PM_RECORD_SWITCH && !record->context_switch.out)) {
            pm_waits_end(resolver->waits, resolver->draft, record->tid, record->time);
        }
    }
}

static bool lacks_clock(const pm_resolver *resolver, const pm_record *record,
                        const pm_runtime *runtime) {
    const pm_event *event = g_ptr_array_index(resolver->recording->events, record->sample.event);
    // With -k mono the reading is not needed, but in a stored recording it still vouches for the
    // journal.
    return runtime->readings == 0 && !runtime->clock_given_up &&
           !(event->monotonic && resolver->live) && record->time != 0 &&
           pm_runtime_journal(runtime) != NULL;
}

// Applies the record and returns null, unless it is a sample that must wait for a runtime's clock.
static pm_runtime *try_record(pm_resolver *resolver, const pm_record *record) {
    if (record->kind != PM_RECORD_SAMPLE) {
        apply_other(resolver, record);
        return NULL;
    }
    if (G_UNLIKELY(record->sample.event >= resolver->events)) {
        learn_recording(resolver);
    }
    pm_task *task = pm_tasks_get(resolver->tasks, record->pid, record->tid);
    pm_process *process = task->process;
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
    uint64_t time = resolver->now > KEPT_HISTORY ? resolver->now - KEPT_HISTORY : 0;
    pm_tasks_forget(resolver->tasks, time, resolver->event != NULL && resolver->event->monotonic);
    pm_unwinder_forget(resolver->unwinder);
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
    resolver->live = resolver->draft->locations.live = true;
    if (resolver->taken) {
        forget_taken(resolver);
    }
    if (pm_tasks_refresh(resolver->tasks)) {
        pm_locations_expire(&resolver->draft->locations);
        pm_unwinder_forget(resolver->unwinder);
    }
}

void pm_resolver_advance(pm_resolver *resolver, uint64_t time) {
    resolver->now = MAX(resolver->now, time);
    pm_tally_advance(resolver->tally, time);
}

static bool finish_profile(pm_resolver *resolver, pm_draft *draft, GError **error) {
    pm_profile *profile = draft->profile;
    pm_draft_finish(draft);
    uint64_t start = pm_tally_window(resolver->tally).start;
    if (!pm_tally_finish(resolver->tally, profile, error)) {
        return false;
    }
    if (resolver->options.off_cpu && resolver->event != NULL && !resolver->switches_seen) {
        return pm_fail(error, "off-CPU time needs a recording made with --switch-events");
    }
    if (pm_waits_dropped(resolver->waits) > 0) {
        pm_profile_note(profile,
                        "%" G_GUINT64_FORMAT " waits are left out, because perf lost their ends",
                        pm_waits_dropped(resolver->waits));
    }
    const pm_recording *recording = resolver->recording;
    profile->quality.lost = recording->lost - MIN(resolver->lost, recording->lost);
    profile->quality.throttled = recording->throttled - resolver->throttled;
    resolver->lost = recording->lost;
    resolver->throttled = recording->throttled;
    pm_draft_report(draft, recording, resolver->event, start);
    return true;
}

pm_profile *pm_resolver_take(pm_resolver *resolver, GError **error) {
    drain_backlog(resolver, true);
    learn_recording(resolver);
    if (resolver->options.off_cpu) {
        pm_tally_advance(resolver->tally, resolver->now);
        pm_waits_cut(resolver->waits, resolver->draft, resolver->now);
    }
    g_autoptr(pm_draft) draft = resolver->draft;
    bool finished = finish_profile(resolver, draft, error);
    start_draft(resolver);
    pm_waits_carry(resolver->waits, draft, resolver->draft);
    resolver->taken = true;
    return finished ? g_steal_pointer(&draft->profile) : NULL;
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
