#include "sampler/bpf_level.h"

#include "base/error.h"
#include "perfmap/virtual_threads.h"
#include "sampler/bpf/messages.h"
#include "sampler/bpf_messages.h"
#include "sampler/rights.h"
#include "sampler/rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/magic.h>
#include <sampler.skel.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU // the kernel's PROC_PID_INIT_INO
enum { USUAL_MESSAGE = 16 << 10, THREADS_A_STEP = 64 };

struct pm_bpf_level {
    const pm_sampling_plan *plan;
    pm_scope_kind scope;
    struct pm_bpf_skeleton *skeleton;
    GPtrArray *links; // struct bpf_link, each of which owns its perf event
    struct ring_buffer *ring;
    size_t ring_size;
    pm_bpf_outputs outputs;
    size_t drained; // bytes, in this call
    uint64_t lost;  // as far as it has been reported
};

static int log_libbpf(G_GNUC_UNUSED enum libbpf_print_level level, const char *format,
                      va_list values) {
    if (level != LIBBPF_DEBUG) {
        g_logv("libbpf", G_LOG_LEVEL_DEBUG, format, values);
    }
    return 0;
}

// Room for a quarter of a second, and for several of the deepest stacks.
static size_t ring_size(const pm_sampling_plan *plan) {
    size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    size_t wanted = cpus * pm_sampling_plan_rate(plan) / 4 * USUAL_MESSAGE;
    size_t size = 8 * MIB;
    while (size < wanted && size < 32 * MIB) {
        size *= 2;
    }
    return size;
}

static uint64_t own_pid_namespace(void) {
    struct stat status;
    bool is_first = stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE;
    return is_first ? 0 : status.st_ino;
}

static void configure(pm_bpf_level *level) {
    static const pm_bpf_scope scopes[] = {[PM_SCOPE_PROCESSES] = PM_BPF_PROCESSES,
                                          [PM_SCOPE_CGROUP] = PM_BPF_CGROUP,
                                          [PM_SCOPE_HOST] = PM_BPF_HOST};
    const pm_sampling_plan *plan = level->plan;
    struct pm_bpf_skeleton *skeleton = level->skeleton;
    skeleton->rodata->settings = (pm_bpf_settings){.pid_namespace = own_pid_namespace(),
                                                   .wake_size = level->ring_size / 4,
                                                   .scope = scopes[level->scope],
                                                   .own_pid = (uint32_t)getpid(),
                                                   .stack_size = plan->stack_size,
                                                   .frame_pointers = plan->frame_pointers};
    bpf_map__set_max_entries(skeleton->maps.ring, (uint32_t)level->ring_size);
    bpf_map__set_max_entries(skeleton->maps.hit_counts, plan->recording->events->len);
    bool tracepoints = false;
    for (guint i = 0; i < plan->counters->len; i++) {
        tracepoints |=
            g_array_index(plan->counters, pm_planned_counter, i).attr.type == PERF_TYPE_TRACEPOINT;
    }
    bpf_program__set_autoload(skeleton->progs.on_overflow, plan->counters->len > 0);
    bpf_program__set_autoload(skeleton->progs.on_tracepoint, tracepoints);
    bpf_program__set_autoload(skeleton->progs.on_probe, tracepoints);
    bpf_program__set_autoload(skeleton->progs.on_map, level->scope == PM_SCOPE_PROCESSES);
    bpf_program__set_autoload(skeleton->progs.sweep, plan->sweep_interval != 0);
}

static bool is_second_version(int cgroup) {
    struct statfs system;
    return fstatfs(cgroup, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

// Returns the errno, or 0.
static int load(pm_bpf_level *level, int cgroup) {
    libbpf_set_print(log_libbpf);
    level->skeleton = pm_bpf_skeleton__open();
    if (level->skeleton == NULL) {
        return errno;
    }
    configure(level);
    int result = pm_bpf_skeleton__load(level->skeleton);
    if (result == 0 && cgroup >= 0) {
        result = bpf_map_update_elem(bpf_map__fd(level->skeleton->maps.cgroup), &(uint32_t){0},
                                     &cgroup, BPF_ANY);
    }
    return -result;
}

static void destroy_link(void *link) {
    bpf_link__destroy(link);
}

pm_bpf_level *pm_bpf_level_load(const pm_sampling_plan *plan, pm_scope_kind scope, int cgroup,
                                char **refusal) {
    if (cgroup >= 0 && !is_second_version(cgroup)) {
        *refusal = g_strdup("BPF follows only cgroups of version 2; name one of those");
        return NULL;
    }
    pm_bpf_level *level = g_new(pm_bpf_level, 1);
    *level = (pm_bpf_level){.plan = plan,
                            .scope = scope,
                            .links = g_ptr_array_new_with_free_func(destroy_link),
                            .ring_size = ring_size(plan)};
    int cause = load(level, cgroup);
    if (cause != 0) {
        *refusal = pm_rights_explain_bpf(cause);
        pm_bpf_level_free(level);
        return NULL;
    }
    return level;
}

void pm_bpf_level_free(pm_bpf_level *level) {
    if (level != NULL) {
        g_ptr_array_unref(level->links);
        ring_buffer__free(level->ring);
        pm_bpf_skeleton__destroy(level->skeleton);
        g_free(level);
    }
}

// The programs do the counting for events that the kernel counts in software.
static pm_bpf_rule rule_of(const pm_planned_counter *counter) {
    const struct perf_event_attr *attr = &counter->attr;
    pm_bpf_rule rule = {.event = (uint16_t)counter->event, .choice = PM_BPF_EVERY_OVERFLOW};
    if (attr->type == PERF_TYPE_TRACEPOINT ||
        (attr->type == PERF_TYPE_SOFTWARE && !pm_attr_is_clock(attr))) {
        rule.choice = attr->freq ? PM_BPF_BY_FREQUENCY : PM_BPF_EVERY_NTH;
        rule.rate = (uint32_t)MIN(attr->sample_period, UINT32_MAX);
    }
    return rule;
}

// Takes over `event` if it succeeds. Returns false with errno set.
static bool link_event(pm_bpf_level *level, struct bpf_program *program, int event,
                       pm_bpf_rule rule) {
    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = rule.cookie);
    struct bpf_link *link = bpf_program__attach_perf_event_opts(program, event, &options);
    if (link != NULL) {
        g_ptr_array_add(level->links, link);
    }
    return link != NULL;
}

// A program on a tracepoint runs at every hit, whichever task or CPU its event is for. Returns the
// errno, or 0.
static int attach_tracepoint(pm_bpf_level *level, const pm_planned_counter *counter, int any_cpu) {
    struct perf_event_attr attr = {.type = counter->attr.type, .config = counter->attr.config};
    bool everywhere = level->scope != PM_SCOPE_PROCESSES;
    int event = pm_perf_event_open(&attr, everywhere ? -1 : 0, any_cpu, 0);
    if (event < 0) {
        return errno;
    }
    if (link_event(level, level->skeleton->progs.on_tracepoint, event, rule_of(counter))) {
        return 0;
    }
    if (link_event(level, level->skeleton->progs.on_probe, event, rule_of(counter))) {
        if (!everywhere) {
            pm_watches_add_probe(level->outputs.watches, &attr);
        }
        return 0;
    }
    int cause = errno;
    close(event);
    return cause;
}

static int attach_on_cpu(pm_bpf_level *level, const pm_planned_counter *counter, int cpu) {
    pm_bpf_rule rule = rule_of(counter);
    struct perf_event_attr attr = counter->attr;
    attr.disabled = 1;
    if (rule.choice != PM_BPF_EVERY_OVERFLOW) {
        attr.freq = 0;
        attr.sample_period = 1;
    }
    // A precise event has the kernel's chain only if it is taken before the program runs.
    attr.sample_type = attr.precise_ip > 0 ? PERF_SAMPLE_CALLCHAIN : 0;
    int event = pm_perf_event_open(&attr, -1, cpu, 0);
    if (event < 0) {
        bool is_other_kind_of_core = errno == ENOENT && attr.type != PERF_TYPE_SOFTWARE;
        return is_other_kind_of_core ? 0 : errno;
    }
    if (link_event(level, level->skeleton->progs.on_overflow, event, rule)) {
        return 0;
    }
    int cause = errno;
    close(event);
    return cause;
}

static int attach_counter(pm_bpf_level *level, const pm_planned_counter *counter,
                          const GArray *cpus) {
    if (counter->attr.type == PERF_TYPE_TRACEPOINT) {
        return attach_tracepoint(level, counter, g_array_index(cpus, int, 0));
    }
    int cause = 0;
    for (guint i = 0; i < cpus->len && cause == 0; i++) {
        cause = attach_on_cpu(level, counter, g_array_index(cpus, int, i));
    }
    return cause;
}

// Stops after one ring's worth, which holds all that is older than the call: the programs can be
// faster than the tool.
static int take_message(void *context, void *message, size_t size) {
    pm_bpf_level *level = context;
    pm_bpf_message_deliver(message, level->plan, level->outputs.sorter, level->outputs.ledger);
    level->drained += size;
    return level->drained < level->ring_size ? 0 : -EAGAIN;
}

static bool attach_changes(pm_bpf_level *level) {
    const struct pm_bpf_skeleton *skeleton = level->skeleton;
    struct bpf_program *programs[] = {skeleton->progs.on_exit, skeleton->progs.on_rename,
                                      skeleton->progs.on_fork, skeleton->progs.on_map};
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        if (!bpf_program__autoload(programs[i])) {
            continue;
        }
        struct bpf_link *link = bpf_program__attach(programs[i]);
        if (link == NULL) {
            return false;
        }
        g_ptr_array_add(level->links, link);
    }
    return true;
}

bool pm_bpf_level_attach(pm_bpf_level *level, const pm_bpf_outputs *outputs, GError **error) {
    level->outputs = *outputs;
    int ring = bpf_map__fd(level->skeleton->maps.ring);
    level->ring = ring_buffer__new(ring, take_message, level, NULL);
    struct epoll_event wanted = {.events = EPOLLIN | EPOLLET};
    if (level->ring == NULL || epoll_ctl(outputs->epoll, EPOLL_CTL_ADD, ring, &wanted) != 0 ||
        !attach_changes(level)) {
        return pm_fail(error,
                       "cannot attach the BPF programs (%s); set PERFMAP_SAMPLER=rings to do "
                       "without them",
                       g_strerror(errno));
    }
    g_autoptr(GArray) cpus = pm_cpus_online();
    for (guint i = 0; i < level->plan->counters->len; i++) {
        const pm_planned_counter *counter =
            &g_array_index(level->plan->counters, pm_planned_counter, i);
        int cause = attach_counter(level, counter, cpus);
        if (cause != 0) {
            return pm_fail(error,
                           "cannot sample '%s' with BPF (%s); set PERFMAP_SAMPLER=rings to do "
                           "without it",
                           pm_sampling_plan_name(level->plan, counter->event), g_strerror(cause));
        }
    }
    return true;
}

void pm_bpf_level_start_sampling(pm_bpf_level *level) {
    __atomic_store_n(&level->skeleton->bss->sampling, true, __ATOMIC_SEQ_CST);
}

void pm_bpf_level_add_process(pm_bpf_level *level, pid_t pid) {
    bpf_map_update_elem(bpf_map__fd(level->skeleton->maps.processes), &pid, &(uint64_t){0},
                        BPF_ANY);
}

void pm_bpf_level_remove_process(pm_bpf_level *level, pid_t pid) {
    bpf_map_delete_elem(bpf_map__fd(level->skeleton->maps.processes), &pid);
    bpf_map_delete_elem(bpf_map__fd(level->skeleton->maps.layouts), &pid);
}

void pm_bpf_level_set_layout(pm_bpf_level *level, pid_t pid, const void *layout, size_t size) {
    if (size >= sizeof(pm_virtual_layout)) {
        bpf_map_update_elem(bpf_map__fd(level->skeleton->maps.layouts), &pid, layout, BPF_ANY);
    }
}

void pm_bpf_level_drain(pm_bpf_level *level) {
    level->drained = 0;
    ring_buffer__consume(level->ring);
    uint64_t lost = __atomic_load_n(&level->skeleton->bss->lost, __ATOMIC_RELAXED);
    level->outputs.losses->lost += lost - level->lost;
    level->lost = lost;
}

void pm_bpf_level_begin_sweep(pm_bpf_level *level) {
    level->skeleton->bss->sweep_number++;
}

void pm_bpf_level_sweep(pm_bpf_level *level, pid_t pid) {
    level->skeleton->bss->swept_pid = (uint32_t)pid;
    union bpf_iter_link_info threads = {.task.pid = (uint32_t)pid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &threads,
                .iter_info_len = sizeof threads);
    int link =
        bpf_link_create(bpf_program__fd(level->skeleton->progs.sweep), 0, BPF_TRACE_ITER, &options);
    if (link < 0) {
        level->outputs.losses->lost++;
        return;
    }
    int iterator = bpf_iter_create(link);
    close(link);
    if (iterator < 0) {
        level->outputs.losses->lost++;
        return;
    }
    char marks[THREADS_A_STEP];
    while (read(iterator, marks, sizeof marks) > 0) {
        pm_bpf_level_drain(level);
    }
    close(iterator);
}
