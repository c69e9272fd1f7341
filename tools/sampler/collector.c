#include "sampler/collector.h"

#include "host/system.h"
#include "sampler/proc_sweep.h"

#include <math.h>
#include <unistd.h>

#define NOT_STARTED UINT64_MAX
enum {
    // Sweeps take at most one part in so many of a CPU, and more only when a high rate is asked
    // for.
    SWEEP_SHARE = 50,
    LEAST_SWEEP_SHARE = 10,
    CHECKS_BETWEEN_CLOSINGS = 5,
};

struct pm_collector {
    pm_collector_setup setup;
    pm_sampler_losses losses;
    pm_record_sorter *sorter;
    pm_wait_ledger *ledger;
    pm_watches *watches;
    pm_members *members;
    pm_proc_sweeper *sweeper; // null with BPF, or without waits
    uint64_t started;
    uint64_t swept, next_sweep;
    uint64_t sweep_cost; // the CPU time of the last one
    uint64_t next_check;
    unsigned checks;
    pm_cpu_account account;      // since the last report, by the processes' clocks
    pm_cpu_account own_timers;   // since the start, by the threads' timers
    pm_cpu_account timers_shown; // as far as that has been reported
};

// Each thread has a timer of its own then, and not each CPU.
static bool has_thread_timers(const pm_collector *collector) {
    return collector->setup.bpf == NULL && collector->setup.scope->kind == PM_SCOPE_PROCESSES;
}

static void put_sample(pm_collector *collector, pm_kept_record *kept) {
    const pm_sampling_plan *plan = collector->setup.plan;
    const pm_record *record = kept->record;
    bool is_timer = (int)record->sample.event == plan->timer;
    uint64_t cpu_time = is_timer ? record->sample.period : 0;
    collector->own_timers.sampled += cpu_time;
    pm_members_prepare(collector->members, record, cpu_time);
    pm_sample_use use = {record->time, record->sample.period, record->sample.event,
                         PM_THREAD_RUNNING};
    pm_outbox_put_sample(collector->setup.outbox, kept, use);
    if (is_timer && plan->wall != PM_PLAN_NO_EVENT && plan->wall != plan->timer) {
        use.event = (uint32_t)plan->wall;
        pm_outbox_put_sample(collector->setup.outbox, kept, use);
    }
}

// The kernel has these for the idle task, for tasks of other PID namespaces and for reaped ones.
static bool is_nobody(uint32_t pid) {
    return pid == 0 || pid == UINT32_MAX;
}

static void put_out(pm_collector *collector, pm_kept_record *kept) {
    const pm_record *record = kept->record;
    bool is_orphan = record->kind == PM_RECORD_FORK && is_nobody(record->fork.parent_pid);
    if ((is_nobody(record->pid) && record->kind != PM_RECORD_KSYMBOL) || is_orphan) {
        return;
    }
    pm_wait_ledger_precede(collector->ledger, record);
    if (record->kind != PM_RECORD_SAMPLE) {
        pm_members_pass(collector->members, kept);
    } else if (record->time >= collector->started) {
        put_sample(collector, kept);
    }
}

uint64_t pm_collector_collect(pm_collector *collector) {
    uint64_t now = pm_system_now();
    if (collector->setup.bpf != NULL) {
        pm_bpf_level_drain(collector->setup.bpf);
    }
    pm_watches_drain(collector->watches);
    g_autoptr(GPtrArray) records = pm_record_sorter_take(collector->sorter, now);
    for (guint i = 0; i < records->len; i++) {
        put_out(collector, records->pdata[i]);
    }
    return now;
}

static void add_listed(pm_collector *collector, const pm_scope *scope) {
    g_autoptr(GArray) pids = pm_scope_list(scope);
    for (guint i = 0; i < pids->len; i++) {
        uint64_t now = pm_collector_collect(collector);
        pid_t pid = g_array_index(pids, pid_t, i);
        g_autoptr(GError) error = NULL;
        if (!pm_members_add(collector->members, pid, now, &error) && getpgid(pid) >= 0) {
            g_autofree char *warning = g_strdup_printf("a child is left out: %s", error->message);
            g_strv_builder_add(collector->setup.warnings, warning);
        }
    }
}

bool pm_collector_add_process(pm_collector *collector, pid_t pid, GError **error) {
    if (!pm_members_add(collector->members, pid, pm_collector_collect(collector), error)) {
        return false;
    }
    add_listed(collector, &(pm_scope){.kind = PM_SCOPE_PROCESSES, .pids = &pid, .pid_count = 1});
    return true;
}

static bool open_kernel(pm_collector *collector, GError **error) {
    const pm_collector_setup *setup = &collector->setup;
    collector->watches = pm_watches_new(setup->plan, setup->ability->level, setup->epoll,
                                        collector->sorter, &collector->losses, error);
    if (collector->watches == NULL) {
        return false;
    }
    pm_bpf_outputs outputs = {setup->epoll, collector->sorter, collector->ledger,
                              collector->watches, &collector->losses};
    if (setup->bpf != NULL && !pm_bpf_level_attach(setup->bpf, &outputs, error)) {
        return false;
    }
    return setup->scope->kind == PM_SCOPE_PROCESSES ||
           pm_watches_add_cpus(collector->watches, setup->cgroup, error);
}

pm_collector *pm_collector_new(const pm_collector_setup *setup, GError **error) {
    pm_collector *collector = g_new(pm_collector, 1);
    *collector = (pm_collector){.setup = *setup,
                                .sorter = pm_record_sorter_new(setup->plan),
                                .ledger = pm_wait_ledger_new(setup->plan, setup->outbox),
                                .started = NOT_STARTED};
    if (!open_kernel(collector, error)) {
        pm_collector_free(collector);
        return NULL;
    }
    if (setup->bpf == NULL && setup->plan->sweep_interval != 0) {
        collector->sweeper = pm_proc_sweeper_new(setup->plan, collector->ledger, setup->outbox);
    }
    collector->members =
        pm_members_new(setup->scope, collector->watches, setup->bpf, setup->outbox);
    if (setup->scope->kind != PM_SCOPE_PROCESSES) {
        add_listed(collector, setup->scope);
    }
    return collector;
}

void pm_collector_free(pm_collector *collector) {
    if (collector != NULL) {
        pm_members_free(collector->members);
        pm_proc_sweeper_free(collector->sweeper);
        pm_watches_free(collector->watches);
        pm_wait_ledger_free(collector->ledger);
        pm_record_sorter_free(collector->sorter);
        g_free(collector);
    }
}

// As pm_collector_collect, but it also notices processes that were moved into or out of a cgroup
// and have not run since.
static uint64_t collect_members(pm_collector *collector) {
    if (collector->setup.scope->kind != PM_SCOPE_CGROUP) {
        return pm_collector_collect(collector);
    }
    uint64_t listed = pm_system_now();
    g_autoptr(GArray) pids = pm_scope_list(collector->setup.scope);
    uint64_t now = pm_collector_collect(collector);
    pm_members_match(collector->members, pids, listed);
    return now;
}

// Sightings get the time at which they are made, up to `latest`.
static void sweep(pm_collector *collector, uint64_t now, uint64_t latest) {
    pm_bpf_level *bpf = collector->setup.bpf;
    pm_wait_ledger_begin_sweep(collector->ledger, now);
    if (bpf != NULL) {
        pm_bpf_level_begin_sweep(bpf);
    } else {
        pm_proc_sweeper_begin(collector->sweeper, collector->swept);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, pm_members_table(collector->members));
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        pm_member *member = value;
        if (member->is_gone || !member->has_code) {
            continue;
        }
        uint64_t weight = now - MIN(MAX(collector->swept, member->waits_from), now);
        pm_members_refresh(collector->members, member, now);
        pm_wait_ledger_set_step(collector->ledger, weight, latest);
        if (bpf != NULL) {
            pm_bpf_level_sweep(bpf, member->pid);
        } else {
            pm_proc_sweeper_sweep(collector->sweeper, member, weight);
        }
        member->was_swept = true;
    }
    collector->swept = now;
}

uint64_t pm_collector_start(pm_collector *collector) {
    // Without BPF, waiting for a CPU is the growth of a counter since an earlier sweep.
    if (collector->sweeper != NULL) {
        collector->swept = pm_collector_collect(collector);
        sweep(collector, collector->swept, collector->swept);
    }
    pm_cpu_account earlier = {0};
    pm_members_check(collector->members, pm_collector_collect(collector), &earlier);
    if (has_thread_timers(collector)) {
        collector->timers_shown.used = pm_watches_cpu_time(collector->watches);
    }
    collector->losses.lost = 0;
    if (collector->setup.bpf != NULL) {
        pm_bpf_level_start_sampling(collector->setup.bpf);
    }
    uint64_t now = pm_system_now();
    uint64_t interval = collector->setup.plan->sweep_interval;
    collector->started = now;
    collector->swept = now;
    collector->next_sweep = interval != 0 ? now + interval : UINT64_MAX;
    collector->next_check = now + PM_SECOND;
    return now;
}

static uint64_t own_cpu_time(void) {
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * PM_SECOND + (uint64_t)used.tv_nsec;
}

// One dear sweep, such as the first, does not slow the next ones down. The pause varies, so that
// sweeps do not fall into step with the program.
static void sweep_on_time(pm_collector *collector) {
    uint64_t before = own_cpu_time();
    uint64_t now = collect_members(collector);
    sweep(collector, now, UINT64_MAX);
    uint64_t cost = own_cpu_time() - before;
    uint64_t wanted = collector->setup.plan->sweep_interval;
    uint64_t share = SWEEP_SHARE * wanted / (PM_SECOND / PM_SAMPLER_FREQUENCY);
    share = CLAMP(share, LEAST_SWEEP_SHARE, SWEEP_SHARE);
    uint64_t interval = MAX(wanted, MIN(cost, collector->sweep_cost) * share);
    collector->sweep_cost = cost;
    collector->next_sweep = now + (uint64_t)((double)interval * g_random_double_range(0.75, 1.25));
}

static void check(pm_collector *collector, uint64_t now) {
    pm_members_check(collector->members, now, &collector->account);
    pm_members_relieve(collector->members, now - PM_SECOND, now);
    if (collector->losses.mappings_lost) {
        collector->losses.mappings_lost = false;
        pm_members_describe_all(collector->members, now);
    }
    if (++collector->checks % CHECKS_BETWEEN_CLOSINGS == 0) {
        pm_watches_close_ended(collector->watches);
    }
    collector->next_check = now + PM_SECOND;
}

uint64_t pm_collector_work(pm_collector *collector) {
    if (pm_system_now() >= collector->next_sweep) {
        sweep_on_time(collector);
    } else {
        pm_collector_collect(collector);
    }
    if (pm_system_now() >= collector->next_check) {
        check(collector, pm_collector_collect(collector));
    }
    return MIN(collector->next_sweep, collector->next_check);
}

uint64_t pm_collector_cut(pm_collector *collector) {
    uint64_t now = collect_members(collector);
    if (has_thread_timers(collector)) {
        collector->own_timers.used = pm_watches_cpu_time(collector->watches);
        collector->account = (pm_cpu_account){0};
    }
    pm_members_check(collector->members, now, &collector->account);
    if (collector->setup.plan->sweep_interval != 0) {
        sweep(collector, now, now);
        pm_wait_ledger_pay_all(collector->ledger, now);
    }
    return now;
}

void pm_collector_report_losses(pm_collector *collector, pm_recording *recording) {
    recording->lost += collector->losses.lost + pm_outbox_take_dropped(collector->setup.outbox);
    recording->throttled += collector->losses.throttled;
    collector->losses.lost = 0;
    collector->losses.throttled = 0;
}

// Threads' timers also know the time of processes that lived for less than a second.
static pm_cpu_account take_account(pm_collector *collector) {
    pm_cpu_account account = collector->account;
    collector->account = (pm_cpu_account){0};
    if (has_thread_timers(collector)) {
        pm_cpu_account all = collector->own_timers;
        account.used = all.used - MIN(collector->timers_shown.used, all.used);
        account.sampled = all.sampled - collector->timers_shown.sampled;
        collector->timers_shown = all;
    }
    return account;
}

static const char *cause_of_shortfall(const pm_collector *collector) {
    if (collector->setup.ability->level == PM_SAMPLER_USER_RINGS) {
        return "time in the kernel is missed, and so are threads that run only briefly; run "
               "perfmap as root";
    }
    if (has_thread_timers(collector)) {
        return "without BPF, threads that run only briefly are missed; raise -F, use "
               "--cgroup, or see 'perfmap doctor' for BPF";
    }
    return "samples were lost, or the kernel held them back; lower -F";
}

// Chance alone leaves the count of samples within three standard deviations.
static void report_shortfall(pm_collector *collector) {
    pm_cpu_account account = take_account(collector);
    double used = (double)account.used;
    double noise = 3 * sqrt(used * (double)collector->setup.plan->timer_interval);
    if (collector->setup.plan->timer == PM_PLAN_NO_EVENT ||
        (double)account.sampled >= used - MAX(used / 10, noise)) {
        return;
    }
    g_autofree char *warning = g_strdup_printf(
        "the samples cover only %.0f%% of the %.1f s of CPU time that was used: %s",
        100 * (double)account.sampled / used, used / PM_SECOND, cause_of_shortfall(collector));
    g_strv_builder_add(collector->setup.warnings, warning);
}

static bool has_unwatched(const pm_collector *collector) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, pm_members_table(collector->members));
    for (void *member = NULL; g_hash_table_iter_next(&each, NULL, &member);) {
        if (!((const pm_member *)member)->is_watched) {
            return true;
        }
    }
    return false;
}

void pm_collector_report_warnings(pm_collector *collector) {
    GStrvBuilder *warnings = collector->setup.warnings;
    report_shortfall(collector);
    if (collector->sweeper != NULL && pm_proc_sweeper_take_refusal(collector->sweeper)) {
        bool is_yama = pm_system_setting("yama/ptrace_scope", 0) == 1;
        g_strv_builder_add(warnings,
                           is_yama ? "waits have no stacks, because this user may not trace the "
                                     "process; run perfmap as root, or run 'sudo sysctl "
                                     "kernel.yama.ptrace_scope=0'"
                                   : "waits have no stacks, because perfmap may not trace the "
                                     "process; run it as root, with CAP_SYS_PTRACE");
    }
    if (collector->setup.bpf == NULL && has_unwatched(collector)) {
        g_strv_builder_add(warnings, "a process has too many threads to notice which processes it "
                                     "starts; raise the limit on open files ('ulimit -n')");
    }
}
