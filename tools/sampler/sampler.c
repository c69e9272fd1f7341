#include "sampler/sampler.h"

#include "base/error.h"
#include "base/file.h"
#include "host/system.h"
#include "sampler/collector.h"
#include "sampler/rights.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { MAX_EDGES = 64, SHORTEST_SLICE = 100000 };

typedef struct {
    pm_record_source source;
    pm_sampler *sampler;
    pm_outbox_queue queue;
} outlet;

struct pm_sampler {
    pm_recording *recording;
    uint32_t first_event;
    pm_sampling_plan *plan;
    pm_sampler_ability ability;
    pm_scope scope;
    int cgroup;
    GArray *first_pids; // added before the start
    pm_outbox *outbox;
    outlet outlets[PM_OUTBOX_QUEUES];
    GStrvBuilder *warnings;
    uint64_t collected; // by the caller's own thread
    uint64_t stopped;

    GThread *thread;
    int epoll, alarm;
    GMutex lock; // for the rest, while the thread runs
    pm_bpf_level *bpf;
    pm_collector *collector;
    bool is_stopping;
};

const char *pm_sampler_level_name(pm_sampler_level level) {
    static const char *const names[] = {[PM_SAMPLER_USER_RINGS] = "perf rings, user code only",
                                        [PM_SAMPLER_RINGS] = "perf rings",
                                        [PM_SAMPLER_BPF] = "BPF"};
    return names[level];
}

void pm_sampler_ability_clear(pm_sampler_ability *ability) {
    g_clear_pointer(&ability->reason, g_free);
}

static bool choose_level(pm_sampler *sampler, GError **error) {
    const char *wish = g_getenv("PERFMAP_SAMPLER");
    bool wants_rings = g_strcmp0(wish, "rings") == 0;
    if (wish != NULL && *wish != '\0' && !wants_rings) {
        return pm_fail_usage(error, "PERFMAP_SAMPLER can only be 'rings'; unset it to have the "
                                    "best sampler chosen");
    }
    pm_sampler_ability *ability = &sampler->ability;
    if (ability->level == PM_SAMPLER_USER_RINGS) {
        return true;
    }
    if (wants_rings) {
        ability->reason = g_strdup("PERFMAP_SAMPLER is 'rings'; unset it to have BPF tried");
        return true;
    }
    sampler->bpf =
        pm_bpf_level_load(sampler->plan, sampler->scope.kind, sampler->cgroup, &ability->reason);
    ability->level = sampler->bpf != NULL ? PM_SAMPLER_BPF : PM_SAMPLER_RINGS;
    return true;
}

static bool open_scope(pm_sampler *sampler, GError **error) {
    const pm_scope *scope = &sampler->scope;
    if (scope->kind == PM_SCOPE_PROCESSES) {
        return true;
    }
    if (!pm_scope_check(scope, error) || !pm_rights_check_cpus(scope, error)) {
        return false;
    }
    if (scope->kind == PM_SCOPE_CGROUP) {
        sampler->cgroup = open(scope->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (sampler->cgroup < 0) {
            return pm_fail_errno(error, "--cgroup %s", scope->cgroup);
        }
    }
    return true;
}

// The caller comes by often, so emptying the rings here spares the thread most of its wake-ups.
static void collect_up_to(pm_sampler *sampler, uint64_t horizon) {
    if (sampler->thread != NULL && horizon > sampler->collected &&
        g_mutex_trylock(&sampler->lock)) {
        sampler->collected = pm_collector_collect(sampler->collector);
        pm_collector_report_losses(sampler->collector, sampler->recording);
        g_mutex_unlock(&sampler->lock);
    }
}

static pm_read_status next_record(pm_record_source *source, uint64_t horizon, pm_record *record,
                                  G_GNUC_UNUSED GError **error) {
    const outlet *from = (outlet *)source;
    pm_sampler *sampler = from->sampler;
    if (!pm_outbox_take(sampler->outbox, from->queue, horizon, record)) {
        collect_up_to(sampler, horizon);
        if (!pm_outbox_take(sampler->outbox, from->queue, horizon, record)) {
            bool ended = sampler->stopped != 0 && pm_outbox_is_empty(sampler->outbox, from->queue);
            return ended ? PM_READ_END : PM_READ_AGAIN;
        }
    }
    if (record->kind == PM_RECORD_SAMPLE) {
        record->sample.event += sampler->first_event;
    }
    return PM_READ_RECORD;
}

static void keep_source(G_GNUC_UNUSED pm_record_source *source) {
}

pm_sampler *pm_sampler_new(const pm_sampler_settings *settings, const pm_scope *scope,
                           pm_recording *recording, GError **error) {
    g_autoptr(pm_sampler) sampler = g_new(pm_sampler, 1);
    *sampler = (pm_sampler){.recording = recording,
                            .scope = {.kind = scope->kind, .cgroup = g_strdup(scope->cgroup)},
                            .cgroup = -1,
                            .first_pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
                            .warnings = g_strv_builder_new(),
                            .epoll = -1,
                            .alarm = -1};
    g_mutex_init(&sampler->lock);
    if (!pm_rights_find_rings(&sampler->ability, error) || !open_scope(sampler, error)) {
        return NULL;
    }
    sampler->plan = pm_sampling_plan_new(settings, &sampler->ability, error);
    if (sampler->plan == NULL || !choose_level(sampler, error)) {
        return NULL;
    }
    sampler->first_event =
        pm_sampling_plan_publish(sampler->plan, sampler->ability.level, recording);
    sampler->outbox = pm_outbox_new(sampler->plan->recording);
    for (int queue = 0; queue < PM_OUTBOX_QUEUES; queue++) {
        sampler->outlets[queue] =
            (outlet){.source = {.recording = recording, .next = next_record, .free = keep_source},
                     .sampler = sampler,
                     .queue = (pm_outbox_queue)queue};
    }
    return g_steal_pointer(&sampler);
}

bool pm_sampler_probe(pm_sampler_ability *ability, GError **error) {
    pm_sampler_settings settings = {.events = (char *[]){PM_EVENT_WALL, NULL}};
    g_autoptr(pm_recording) recording = pm_recording_new();
    g_autoptr(pm_sampler) sampler =
        pm_sampler_new(&settings, &(pm_scope){.kind = PM_SCOPE_PROCESSES}, recording, error);
    if (sampler == NULL) {
        return false;
    }
    *ability = (pm_sampler_ability){sampler->ability.level, g_strdup(sampler->ability.reason)};
    return true;
}

static void set_alarm(const pm_sampler *sampler, uint64_t time) {
    struct itimerspec due = {.it_value = {(time_t)(time / PM_SECOND), (long)(time % PM_SECOND)}};
    timerfd_settime(sampler->alarm, TFD_TIMER_ABSTIME, &due, NULL);
}

// A sweep that has to wait until a thread blocks finds it blocked too often. From Linux 6.12 on, a
// thread with a short time slice gets the CPU at once, and no more of it than before.
static void ask_for_short_slices(void) {
    // struct sched_attr, which C libraries and the kernel's headers declare in conflicting ways.
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attr = {0};
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) == 0 && attr.policy == SCHED_OTHER) {
        attr.slice = SHORTEST_SLICE;
        syscall(SYS_sched_setattr, 0, &attr, 0);
    }
}

static void *run_thread(void *data) {
    pm_sampler *sampler = data;
    if (sampler->plan->sweep_interval != 0) {
        ask_for_short_slices();
    }
    g_mutex_lock(&sampler->lock);
    while (!sampler->is_stopping) {
        set_alarm(sampler, pm_collector_work(sampler->collector));
        g_mutex_unlock(&sampler->lock);
        struct epoll_event edges[MAX_EDGES];
        epoll_wait(sampler->epoll, edges, MAX_EDGES, -1);
        g_mutex_lock(&sampler->lock);
    }
    g_mutex_unlock(&sampler->lock);
    return NULL;
}

// Signals are the caller's.
static void start_thread(pm_sampler *sampler) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sampler->thread = g_thread_new("sampler", run_thread, sampler);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void end_thread(pm_sampler *sampler) {
    if (sampler->thread != NULL) {
        g_mutex_lock(&sampler->lock);
        sampler->is_stopping = true;
        set_alarm(sampler, 1);
        g_mutex_unlock(&sampler->lock);
        g_thread_join(g_steal_pointer(&sampler->thread));
    }
}

static void close_kernel(pm_sampler *sampler) {
    g_clear_pointer(&sampler->bpf, pm_bpf_level_free);
    g_clear_pointer(&sampler->collector, pm_collector_free);
}

void pm_sampler_free(pm_sampler *sampler) {
    if (sampler == NULL) {
        return;
    }
    end_thread(sampler);
    close_kernel(sampler);
    const int descriptors[] = {sampler->cgroup, sampler->epoll, sampler->alarm};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    pm_outbox_free(sampler->outbox);
    pm_sampling_plan_free(sampler->plan);
    pm_sampler_ability_clear(&sampler->ability);
    g_free((char *)sampler->scope.cgroup);
    g_array_unref(sampler->first_pids);
    g_strv_builder_unref(sampler->warnings);
    g_mutex_clear(&sampler->lock);
    g_free(sampler);
}

bool pm_sampler_add_process(pm_sampler *sampler, pid_t pid, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    if (sampler->collector == NULL) {
        g_array_append_val(sampler->first_pids, pid);
        return true;
    }
    return pm_collector_add_process(sampler->collector, pid, error);
}

static bool open_alarm(pm_sampler *sampler, GError **error) {
    sampler->epoll = epoll_create1(EPOLL_CLOEXEC);
    sampler->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct epoll_event wanted = {.events = EPOLLIN};
    if (epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, sampler->alarm, &wanted) != 0) {
        return pm_fail_errno(error, "cannot start the sampler");
    }
    return true;
}

uint64_t pm_sampler_start(pm_sampler *sampler, GError **error) {
    pm_file_allow_many();
    if (!open_alarm(sampler, error)) {
        return 0;
    }
    pm_collector_setup setup = {.plan = sampler->plan,
                                .ability = &sampler->ability,
                                .scope = &sampler->scope,
                                .cgroup = sampler->cgroup,
                                .bpf = sampler->bpf,
                                .outbox = sampler->outbox,
                                .warnings = sampler->warnings,
                                .epoll = sampler->epoll};
    sampler->collector = pm_collector_new(&setup, error);
    bool ready = sampler->collector != NULL;
    for (guint i = 0; ready && i < sampler->first_pids->len; i++) {
        ready =
            pm_sampler_add_process(sampler, g_array_index(sampler->first_pids, pid_t, i), error);
    }
    if (!ready) {
        close_kernel(sampler);
        return 0;
    }
    uint64_t started = pm_collector_start(sampler->collector);
    start_thread(sampler);
    return started;
}

// The map is the kernel's, and needs no lock.
void pm_sampler_set_layout(pm_sampler *sampler, pid_t pid, const void *layout, size_t size) {
    if (sampler->bpf != NULL) {
        pm_bpf_level_set_layout(sampler->bpf, pid, layout, size);
    }
}

uint64_t pm_sampler_cut(pm_sampler *sampler) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    if (sampler->collector == NULL) {
        return sampler->stopped != 0 ? sampler->stopped : pm_system_now();
    }
    sampler->collected = pm_collector_cut(sampler->collector);
    pm_collector_report_losses(sampler->collector, sampler->recording);
    pm_collector_report_warnings(sampler->collector);
    return sampler->collected;
}

uint64_t pm_sampler_stop(pm_sampler *sampler) {
    end_thread(sampler);
    sampler->stopped = pm_sampler_cut(sampler);
    close_kernel(sampler);
    return sampler->stopped;
}

pm_record_source *pm_sampler_source(pm_sampler *sampler) {
    return &sampler->outlets[PM_OUTBOX_ALL].source;
}

pm_record_source *pm_sampler_changes(pm_sampler *sampler) {
    pm_outbox_keep_changes(sampler->outbox);
    return &sampler->outlets[PM_OUTBOX_CHANGES].source;
}

const pm_sampler_ability *pm_sampler_ability_of(const pm_sampler *sampler) {
    return &sampler->ability;
}

GStrv pm_sampler_take_warnings(pm_sampler *sampler) {
    return g_strv_builder_end(sampler->warnings);
}
