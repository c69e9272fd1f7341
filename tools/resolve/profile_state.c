#include "resolve/profile_state.h"

#include "resolve/paths.h"
#include "resolve/report.h"

// How long a thread's Java name is trusted before the journal is asked again.
enum { THREAD_NAME_AGE = 1000000 };

typedef struct {
    uint64_t serial;  // of the pm_task that this is about
    uint32_t renames; // of its process
    pm_process_cache *cache;
    // The steps that its stacks start with; 0 until they are found.
    pm_step_id own, unnamed_virtual;
    const char *name;  // with which `own` was found
    uint64_t named_at; // and when that was last checked
} thread_cache;

struct pm_profile_state {
    pm_profile_setup setup;
    pm_profile *profile;
    pm_names *names;
    pm_pipeline *pipeline;
    pm_locations *locations;
    pm_paths *paths;
    pm_findings *findings;
    GHashTable *processes; // pm_recorded_process * to pm_process_cache *
    GArray *threads;       // thread_cache, by the task's index
    uint64_t stamps;
};

pm_profile_state *pm_profile_state_new(const pm_profile_setup *setup) {
    pm_profile_state *state = g_new0(pm_profile_state, 1);
    state->setup = *setup;
    unsigned own_detail = setup->recording->folded ? PM_DETAIL_LINES | PM_DETAIL_KINDS : 0;
    state->profile = pm_profile_new(setup->detail | own_detail);
    state->names = pm_names_new(state->profile, setup->kernel, setup->kernel_code);
    state->pipeline = pm_pipeline_new(state->profile);
    state->locations =
        pm_locations_new(state->profile->detail, state->pipeline, state->names, setup->unwinder);
    state->paths = pm_paths_new(state->locations, setup->recording);
    state->findings = pm_findings_new(setup->recording, state->profile);
    state->processes =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pm_process_cache_free);
    state->threads = g_array_new(FALSE, TRUE, sizeof(thread_cache));
    return state;
}

void pm_profile_state_free(pm_profile_state *state) {
    if (state == NULL) {
        return;
    }
    pm_pipeline_free(state->pipeline);
    g_array_unref(state->threads);
    g_hash_table_unref(state->processes);
    pm_findings_free(state->findings);
    pm_paths_free(state->paths);
    pm_locations_free(state->locations);
    pm_names_free(state->names);
    pm_profile_free(state->profile);
    g_free(state);
}

static pm_process_cache *cache_of(pm_profile_state *state, pm_recorded_process *process) {
    pm_process_cache *cache = g_hash_table_lookup(state->processes, process);
    if (cache == NULL) {
        cache = pm_process_cache_new(process, state->profile);
        pm_process_cache_catch_up(cache, ++state->stamps);
        g_hash_table_insert(state->processes, process, cache);
    }
    return cache;
}

static thread_cache *thread_of(pm_profile_state *state, const pm_task *task) {
    if (G_UNLIKELY(task->index >= state->threads->len)) {
        g_array_set_size(state->threads, task->index + 1);
    }
    thread_cache *thread = &g_array_index(state->threads, thread_cache, task->index);
    if (G_UNLIKELY(thread->serial != task->serial || thread->renames != task->process->renames)) {
        *thread = (thread_cache){.serial = task->serial,
                                 .renames = task->process->renames,
                                 .cache = cache_of(state, task->process)};
    }
    if (G_UNLIKELY(pm_process_cache_is_behind(thread->cache))) {
        pm_process_cache_catch_up(thread->cache, ++state->stamps);
    }
    return thread;
}

static bool tells_threads_apart(const pm_profile_state *state) {
    return (state->profile->detail & (PM_DETAIL_THREADS | PM_DETAIL_OWNERS)) != 0;
}

// `name` is null unless threads are told apart.
static pm_owner describe_owner(const pm_profile_state *state, const pm_sample *sample,
                               const pm_task *task, const char *name) {
    const pm_recorded_process *process = task->process;
    // A text may know no more of a process than the names of some of its threads.
    bool by_comm = sample->form == PM_STACK_NAMES && !process->has_own_name;
    pm_owner owner = {.process_name = by_comm ? task->comm : process->name, .name = name};
    if (name != NULL || state->profile->detail & PM_DETAIL_PIDS) {
        owner.pid = process->pid;
    }
    if (name != NULL) {
        owner.tid = task->tid;
        owner.service = process->service;
        owner.container = process->container;
        owner.pod = process->pod;
        owner.unit = process->unit;
    }
    return owner;
}

static pm_step_id add_virtual_owner(pm_profile_state *state, const pm_sample *sample,
                                    const pm_task *task, const char *name) {
    pm_owner owner = describe_owner(state, sample, task, name);
    owner.tid = 0;
    owner.is_virtual = true;
    return pm_locations_of_owner(state->locations, &owner);
}

static pm_step_id find_virtual_owner(pm_profile_state *state, thread_cache *thread,
                                     const pm_sample *sample, const pm_task *task) {
    const char *name = sample->labels.virtual_name;
    if (name != NULL && *name != '\0') {
        return add_virtual_owner(state, sample, task, name);
    }
    if (thread->unnamed_virtual == 0) {
        thread->unnamed_virtual = add_virtual_owner(state, sample, task, PM_NAME_VIRTUAL_THREADS);
    }
    return thread->unnamed_virtual;
}

static void name_thread(pm_profile_state *state, thread_cache *thread, const pm_sample *sample,
                        const pm_task *task, const char *name) {
    if (thread->own == 0 || g_strcmp0(name, thread->name) != 0) {
        pm_owner owner = describe_owner(state, sample, task, name);
        thread->own = pm_locations_of_owner(state->locations, &owner);
        thread->name = owner.name;
    }
}

// The root of the thread's stacks, under the names that it and its process have now; 0 for none.
static pm_step_id find_owner(pm_profile_state *state, thread_cache *thread,
                             const pm_sampled *sampled, pm_task *task, bool is_virtual) {
    const pm_sample *sample = sampled->sample;
    if (state->setup.recording->folded) {
        return 0;
    }
    if (!tells_threads_apart(state)) {
        if (thread->own == 0) {
            name_thread(state, thread, sample, task, NULL);
        }
        return thread->own;
    }
    if (is_virtual) {
        return find_virtual_owner(state, thread, sample, task);
    }
    uint64_t time = sampled->moment.time;
    if (thread->own == 0 || time - thread->named_at >= THREAD_NAME_AGE) {
        name_thread(state, thread, sample, task,
                    pm_tasks_thread_name(state->setup.tasks, task, time));
        thread->named_at = time;
    }
    return thread->own;
}

void pm_profile_state_add(pm_profile_state *state, const pm_record *record, pm_task *task,
                          uint64_t time, const pm_weighed *weighed) {
    const pm_sample *sample = &record->sample;
    thread_cache *thread = thread_of(state, task);
    pm_sampled sampled = {.sample = sample,
                          .event = g_ptr_array_index(state->setup.recording->events, sample->event),
                          .moment = {thread->cache, time},
                          .tid = record->tid};
    thread->cache->monotonic = sampled.event->monotonic;
    pm_stack_facts facts = pm_paths_follow(state->paths, &sampled);
    if (G_UNLIKELY(facts.too_deep || facts.frozen != PM_FROZEN_WHOLE ||
                   sample->findings.copy_too_short)) {
        pm_findings_add_cut(state->findings, sample, facts, weighed->samples);
    }
    pm_step_id owner = find_owner(state, thread, &sampled, task, facts.is_virtual);
    pm_counted_path counted = {.owner = owner,
                               .event = (uint16_t)sample->event,
                               .state = (uint8_t)sample->labels.state,
                               .time = weighed->time,
                               .samples = weighed->samples,
                               .weight = weighed->weight};
    const pm_step_id *steps = pm_paths_describe(state->paths, owner, &counted.path);
    pm_pipeline_add(state->pipeline, &counted, steps);
}

void pm_profile_state_release_journals(pm_profile_state *state) {
    pm_pipeline_await(state->pipeline, SIZE_MAX);
}

void pm_profile_state_forget(pm_profile_state *state, const pm_recorded_process *process) {
    const pm_process_cache *cache = g_hash_table_lookup(state->processes, process);
    if (cache != NULL) {
        pm_pipeline_await(state->pipeline, process->runtime->ticket);
        pm_findings_add_process(state->findings, cache, pm_weighing_start(state->setup.weighing));
        g_hash_table_remove(state->processes, process);
    }
}

static int compare_processes(const void *left, const void *right) {
    const pm_recorded_process *a = left;
    const pm_recorded_process *b = right;
    if (a->pid != b->pid) {
        return a->pid < b->pid ? -1 : 1;
    }
    return (int)b->ended - (int)a->ended;
}

pm_profile *pm_profile_state_finish(pm_profile_state *state, GError **error) {
    pm_locations_finish(state->locations);
    pm_names_finish(state->names);
    g_autoptr(GList) processes =
        g_list_sort(g_hash_table_get_keys(state->processes), compare_processes);
    for (const GList *link = processes; link != NULL; link = link->next) {
        pm_profile_state_forget(state, link->data);
    }
    pm_pipeline_finish(state->pipeline);

    uint64_t start = pm_weighing_start(state->setup.weighing);
    if (!pm_weighing_finish(state->setup.weighing, state->profile, error)) {
        return NULL;
    }
    pm_findings_report(state->findings, state->setup.weighing, start);
    return g_steal_pointer(&state->profile);
}
