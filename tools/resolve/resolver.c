#include "resolve/resolver.h"

#include "base/error.h"
#include "perfmap/clock.h"
#include "resolve/backlog.h"
#include "resolve/expand.h"
#include "resolve/local_files.h"
#include "resolve/report.h"
#include "resolve/waits.h"

enum {
    // The clock thread renames itself several times a second. Past these, it is not in the
    // recording.
    CLOCK_WAIT = 2000000000,
    CLOCK_WAIT_BYTES = 256 << 20,
    THREAD_NAME_AGE = 1000000,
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
    GTree *made_in_kernel; // pm_kernel_code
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

    // The profile that is being made. Until it is taken it holds only threads.
    pm_profile *profile;
    pm_stacks stacks;
    bool taken; // journals have yet to forget what the last profile needed
};

static int compare_kernel_code(const void *left, const void *right, void *unused) {
    (void)unused;
    uint64_t a = ((const pm_kernel_code *)left)->start;
    uint64_t b = ((const pm_kernel_code *)right)->start;
    return (a > b) - (a < b);
}

static void start_profile(pm_resolver *resolver) {
    resolver->profile = pm_profile_new(resolver->options.detail);
    pm_stacks_init(&resolver->stacks, resolver->options.detail, resolver->unwinder);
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
        (pm_origin){.recorded_by = recording->modified, .vouched = options->symfs != NULL};
    resolver->modules = pm_modules_new(files, &resolver->origin);
    resolver->kernel = pm_kernel_new(options->kallsyms, &resolver->origin);
    resolver->made_in_kernel = g_tree_new_full(compare_kernel_code, NULL, g_free, NULL);
    resolver->jit_files = pm_jit_files_new(files, options->jit_dir);
    resolver->unwinder = pm_unwinder_new();
    resolver->tasks = pm_tasks_new(recording, resolver->modules, files, resolver->jit_files);
    resolver->tally = pm_tally_new(&resolver->options);
    resolver->waits = pm_waits_new(&resolver->stacks, resolver->tally);
    start_profile(resolver);
    return resolver;
}

void pm_resolver_free(pm_resolver *resolver) {
    if (resolver == NULL) {
        return;
    }
    pm_backlog_clear(&resolver->backlog);
    pm_waits_free(resolver->waits);
    pm_stacks_clear(&resolver->stacks);
    pm_profile_free(resolver->profile);
    pm_tally_free(resolver->tally);
    pm_tasks_free(resolver->tasks);
    pm_unwinder_free(resolver->unwinder);
    pm_jit_files_free(resolver->jit_files);
    g_tree_unref(resolver->made_in_kernel);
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
        pm_tally_add_event(resolver->tally, event->name, event->counts_time);
    }
}

// Finds the root of the thread's stacks, under the names that it and its process have now.
static void find_owner(pm_resolver *resolver, pm_task *task, uint64_t perf_time, uint64_t time) {
    unsigned detail = resolver->options.detail;
    bool by_thread = (detail & (PM_DETAIL_THREADS | PM_DETAIL_OWNERS)) != 0;
    bool by_process = by_thread || (detail & PM_DETAIL_PIDS) != 0;
    const char *name = by_thread ? pm_tasks_thread_name(resolver->tasks, task, time) : "";
    task->thread = pm_profile_add_thread(resolver->profile, by_process ? task->process->pid : 0,
                                         by_thread ? task->tid : 0, task->process->name, name);
    // The unwinder remembers code by its journal's address.
    pm_locations_hold(&resolver->stacks.locations, task->process->runtime);
    uint32_t owner = pm_locations_of_owner(&resolver->stacks.locations, task->thread);
    task->owner = pm_tree_child(&resolver->stacks.tree, PM_ROOT, owner);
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
    pm_stacks *stacks = &resolver->stacks;
    if (verdict == PM_TALLY_RESTART) {
        g_array_set_size(stacks->counts.counts, 0);
        stacks->short_copies = stacks->deep_chains = 0;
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
    uint32_t node =
        pm_stacks_place(stacks, &(pm_placement){sample, event, task, time, resolver->can_walk});
    if (resolver->options.off_cpu) {
        pm_waits_begin(resolver->waits, record->tid, node, task->thread, record->time);
    } else {
        pm_counts_add(&stacks->counts, node, task->thread,
                      pm_tally_offset(resolver->tally, record->time), 1, sample->period);
    }
}

static void add_kernel_code(pm_resolver *resolver, const pm_mapping *mapping) {
    size_t size = strlen(mapping->path) + 1;
    pm_kernel_code *code = g_malloc(sizeof *code + size);
    *code = (pm_kernel_code){.start = mapping->start, .size = mapping->size};
    memcpy(code->name, mapping->path, size);
    // Kernel frames are named without regard to time, so a reused address has no one name.
    pm_kernel_code *known = g_tree_lookup(resolver->made_in_kernel, code);
    if (known != NULL && strcmp(known->name, code->name) != 0) {
        code = g_realloc(code, sizeof *code + sizeof PM_NAME_AMBIGUOUS);
        memcpy(code->name, PM_NAME_AMBIGUOUS, sizeof PM_NAME_AMBIGUOUS);
    }
    g_tree_replace(resolver->made_in_kernel, code, code);
}

static void apply_other(pm_resolver *resolver, const pm_record *record) {
    const pm_mapping *mapping = &record->mapping;
    if (record->kind == PM_RECORD_MAPPING && mapping->kernel) {
        pm_kernel_add_mapping(resolver->kernel, mapping->path, mapping->start, mapping->size,
                              mapping->offset, &mapping->build_id);
    } else if (record->kind == PM_RECORD_KSYMBOL) {
        add_kernel_code(resolver, mapping);
    } else {
        pm_tasks_apply(resolver->tasks, record);
    }
    if (resolver->options.off_cpu) {
        resolver->switches_seen |= record->kind == PM_RECORD_SWITCH;
        if (record->kind == PM_RECORD_EXIT ||
            (record->kind == PM_RECORD_SWITCH && !record->context_switch.out)) {
            pm_waits_end(resolver->waits, record->tid, record->time);
        }
    }
}

static bool lacks_clock(const pm_resolver *resolver, const pm_record *record,
                        const pm_runtime *runtime) {
    const pm_event *event = g_ptr_array_index(resolver->recording->events, record->sample.event);
    return runtime->readings == 0 && !runtime->clock_given_up && !event->monotonic &&
           record->time != 0 && pm_runtime_journal(runtime) != NULL;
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
    if (resolver->taken) {
        forget_taken(resolver);
    }
    if (pm_tasks_refresh(resolver->tasks)) {
        pm_locations_expire(&resolver->stacks.locations);
        pm_unwinder_forget(resolver->unwinder);
    }
}

void pm_resolver_advance(pm_resolver *resolver, uint64_t time) {
    resolver->now = MAX(resolver->now, time);
    pm_tally_advance(resolver->tally, time);
}

static bool finish_profile(pm_resolver *resolver, pm_profile *profile, GError **error) {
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
    pm_report(profile, recording, resolver->event, &resolver->stacks, start);
    return true;
}

pm_profile *pm_resolver_take(pm_resolver *resolver, GError **error) {
    drain_backlog(resolver, true);
    learn_recording(resolver);
    if (resolver->options.off_cpu) {
        pm_tally_advance(resolver->tally, resolver->now);
        pm_waits_cut(resolver->waits, resolver->now);
    }
    g_autoptr(pm_profile) profile = resolver->profile;
    pm_names *names = pm_names_new(profile, &resolver->stacks.locations, resolver->kernel,
                                   resolver->made_in_kernel);
    g_autofree uint32_t *placed =
        pm_stacks_expand(&resolver->stacks, names, pm_waits_carried(resolver->waits), profile);
    pm_names_free(names);
    bool finished = finish_profile(resolver, profile, error);

    pm_stacks_clear(&resolver->stacks);
    start_profile(resolver);
    pm_waits_carry(resolver->waits, profile, placed, resolver->profile);
    resolver->taken = true;
    return finished ? g_steal_pointer(&profile) : NULL;
}

bool pm_resolver_save_symbols(const pm_resolver *resolver, const char *symfs, const char *kallsyms,
                              GError **error) {
    return pm_modules_save(resolver->modules, symfs, error) &&
           pm_kernel_save(resolver->kernel, kallsyms, error);
}
