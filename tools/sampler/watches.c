#include "sampler/watches.h"

#include "base/error.h"
#include "host/process.h"
#include "import/perfdata/sample.h"
#include "import/perfdata/sideband.h"
#include "sampler/registers.h"
#include "sampler/rights.h"
#include "sampler/rings.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define COMMON_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
enum {
    CHAIN_SAMPLE_SIZE = 1024,
    MAPPINGS_RING = 256 << 10,
    SPARE_DESCRIPTORS = 256,
    // A thread that starts while its parent is not watched yet is found by listing them again.
    LISTINGS = 4,
    THREADS_BETWEEN_DRAINS = 32,
};

// An event that is opened for each watched thread or CPU.
typedef struct {
    struct perf_event_attr attr;
    const pm_attr *layout;
    uint32_t event;
    bool is_timer;
} event_kind;

typedef struct {
    int fd;
    const event_kind *kind;
    uint32_t serial; // of the thread that it was opened on, in the order of opening
} open_event;

struct pm_watches {
    const pm_sampling_plan *plan;
    pm_sampler_level level;
    pm_record_sorter *sorter;
    pm_sampler_losses *losses;
    pm_perf_rings *rings;
    pm_metadata metadata; // owns the layouts
    GPtrArray *kinds;     // event_kind; the first gives the records that are no samples
    GHashTable *events;   // open_event, by the kernel's id
    uint32_t serials;
    GHashTable *newest_serials; // by tid; see is_duplicate
    uint64_t ended_cpu_time;
};

static event_kind *add_kind(pm_watches *watches, struct perf_event_attr attr) {
    attr.size = sizeof attr;
    attr.sample_type |= COMMON_FIELDS;
    attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    if (watches->kinds->len == 0) {
        bool all = watches->level != PM_SAMPLER_BPF;
        attr.mmap = attr.mmap2 = 1;
        attr.comm = attr.comm_exec = attr.task = all;
    }
    pm_cursor bytes = pm_cursor_of(&attr, sizeof attr);
    event_kind *kind = g_new0(event_kind, 1);
    kind->attr = attr;
    kind->layout = pm_attrs_add(&watches->metadata.attrs, &bytes, NULL);
    g_ptr_array_add(watches->kinds, kind);
    return kind;
}

static void add_sampling_kind(pm_watches *watches, const pm_planned_counter *counter) {
    const pm_sampling_plan *plan = watches->plan;
    struct perf_event_attr attr = counter->attr;
    // Asking for the period makes a tracepoint or a software event ignore a fixed one.
    attr.sample_type =
        PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
    attr.exclude_callchain_kernel = watches->level == PM_SAMPLER_USER_RINGS;
    if (!plan->frame_pointers) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = PM_SAMPLED_MASK;
        attr.sample_stack_user = MIN(plan->stack_size, PM_RING_MAX_STACK);
        attr.exclude_callchain_user = 1;
    }
    // A hardware event may be missing on some CPUs, so it cannot be the first.
    if (watches->kinds->len == 0 && attr.type != PERF_TYPE_SOFTWARE) {
        add_kind(watches, pm_perf_event_dummy());
    }
    event_kind *kind = add_kind(watches, attr);
    kind->event = counter->event;
    kind->is_timer = (int)counter->event == plan->timer;
}

static bool has_samples(const pm_watches *watches) {
    return watches->level != PM_SAMPLER_BPF && watches->plan->counters->len > 0;
}

// Room for a quarter of a second. A sample takes its whole stack size, whatever is filled.
static size_t ring_size(const pm_watches *watches) {
    const pm_sampling_plan *plan = watches->plan;
    if (!has_samples(watches)) {
        return MAPPINGS_RING;
    }
    size_t sample_size =
        CHAIN_SAMPLE_SIZE + (plan->frame_pointers ? 0 : MIN(plan->stack_size, PM_RING_MAX_STACK));
    size_t wanted = MAX(pm_sampling_plan_rate(plan) / 4, 48) * sample_size;
    size_t most = MIN(64 * MIB, 256 * MIB / (size_t)sysconf(_SC_NPROCESSORS_ONLN));
    size_t size = MIB / 2;
    while (size < wanted && size * 2 <= most) {
        size *= 2;
    }
    return size;
}

static void close_event(void *event) {
    close(((open_event *)event)->fd);
    g_free(event);
}

pm_watches *pm_watches_new(const pm_sampling_plan *plan, pm_sampler_level level, int epoll,
                           pm_record_sorter *sorter, pm_sampler_losses *losses, GError **error) {
    pm_watches *watches = g_new(pm_watches, 1);
    *watches = (pm_watches){.plan = plan,
                            .level = level,
                            .sorter = sorter,
                            .losses = losses,
                            .kinds = g_ptr_array_new_with_free_func(g_free),
                            .events = g_hash_table_new_full(NULL, NULL, NULL, close_event),
                            .newest_serials = g_hash_table_new(NULL, NULL)};
    pm_metadata_init(&watches->metadata);
    for (guint i = 0; has_samples(watches) && i < plan->counters->len; i++) {
        add_sampling_kind(watches, &g_array_index(plan->counters, pm_planned_counter, i));
    }
    if (watches->kinds->len == 0) {
        add_kind(watches, pm_perf_event_dummy());
    }
    watches->rings = pm_perf_rings_new(ring_size(watches), epoll, error);
    if (watches->rings == NULL) {
        pm_watches_free(watches);
        return NULL;
    }
    return watches;
}

void pm_watches_free(pm_watches *watches) {
    if (watches != NULL) {
        g_hash_table_unref(watches->events);
        g_hash_table_unref(watches->newest_serials);
        pm_perf_rings_free(watches->rings);
        g_ptr_array_unref(watches->kinds);
        pm_metadata_clear(&watches->metadata);
        g_free(watches);
    }
}

void pm_watches_add_probe(pm_watches *watches, const struct perf_event_attr *probe) {
    add_kind(watches, (struct perf_event_attr){.type = probe->type, .config = probe->config});
}

// `target` and `flags` are as for perf_event_open. Returns the errno, or 0.
static int open_on_cpu(pm_watches *watches, const event_kind *kind, pid_t target, unsigned flags,
                       unsigned ring) {
    struct perf_event_attr attr = kind->attr;
    bool is_thread = target > 0 && flags == 0;
    attr.inherit = is_thread;
    attr.ksymbol = target < 0 && attr.mmap;
    attr.disabled = 1; // until it has somewhere to write
    int fd = pm_perf_event_open(&attr, target, pm_perf_rings_cpu(watches->rings, ring), flags);
    if (fd < 0) {
        bool is_other_kind_of_core = errno == ENOENT && attr.type != PERF_TYPE_SOFTWARE;
        return is_other_kind_of_core ? 0 : errno;
    }
    uint64_t id = 0;
    if (!pm_perf_rings_connect(watches->rings, ring, fd) ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0) {
        int cause = errno;
        close(fd);
        return cause;
    }
    open_event *event = g_new(open_event, 1);
    *event = (open_event){fd, kind, watches->serials};
    g_hash_table_insert(watches->events, GSIZE_TO_POINTER(id), event);
    return 0;
}

static int open_everywhere(pm_watches *watches, pid_t target, unsigned flags) {
    watches->serials++;
    int cause = 0;
    for (guint kind = 0; kind < watches->kinds->len; kind++) {
        for (unsigned ring = 0; cause == 0 && ring < pm_perf_rings_count(watches->rings); ring++) {
            cause = open_on_cpu(watches, watches->kinds->pdata[kind], target, flags, ring);
        }
    }
    return cause;
}

bool pm_watches_add_cpus(pm_watches *watches, int cgroup, GError **error) {
    int cause = open_everywhere(watches, cgroup, cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);
    if (cgroup >= 0 && (cause == EBADF || cause == ENOENT)) {
        return pm_fail(error, "perf events cannot follow this cgroup; name one of the hierarchy "
                              "that has the perf_event controller: /sys/fs/cgroup/perf_event if "
                              "that exists, or else the one of version 2, on which it may first "
                              "take 'echo +pids > /sys/fs/cgroup/cgroup.subtree_control'");
    }
    if (cause != 0) {
        return pm_fail(error, "cannot sample the CPUs: %s", g_strerror(cause));
    }
    return true;
}

static uint64_t events_with(const pm_watches *watches, guint threads) {
    return g_hash_table_size(watches->events) +
           (uint64_t)threads * watches->kinds->len * pm_perf_rings_count(watches->rings);
}

// Events that no samples depend on leave half of the descriptors to the rest of the tool.
static uint64_t most_events(const pm_watches *watches) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t half = limit.rlim_cur / 2;
    return has_samples(watches) ? limit.rlim_cur - MIN(half, SPARE_DESCRIPTORS) : half;
}

// Returns the errno, or 0. Threads may end at any moment.
static int open_threads(pm_watches *watches, const pm_process *process) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint known = G_MAXUINT;
    for (int listing = 0; listing < LISTINGS && known != g_hash_table_size(seen); listing++) {
        known = g_hash_table_size(seen);
        g_autoptr(GArray) threads = pm_process_threads(process);
        for (guint i = 0; i < threads->len; i++) {
            void *tid = GINT_TO_POINTER(g_array_index(threads, pid_t, i));
            if (!g_hash_table_add(seen, tid)) {
                continue;
            }
            int cause = open_everywhere(watches, GPOINTER_TO_INT(tid), 0);
            if (cause != 0 && cause != ESRCH) {
                return cause;
            }
            if (i % THREADS_BETWEEN_DRAINS == 0) {
                pm_watches_drain(watches);
            }
        }
    }
    return 0;
}

bool pm_watches_add_process(pm_watches *watches, pid_t pid, bool *complete, GError **error) {
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    pm_process process = {.pid = pid, .directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (process.directory < 0) {
        return pm_rights_fail_for_process(pid, ESRCH, error);
    }
    g_autoptr(GArray) threads = pm_process_threads(&process);
    uint64_t needed = events_with(watches, threads->len);
    bool is_too_dear = watches->level == PM_SAMPLER_BPF && threads->len > 1;
    bool takes_all = needed <= most_events(watches) && !is_too_dear;
    bool has_probes = watches->kinds->len > 1;
    int cause = 0;
    if (takes_all) {
        cause = open_threads(watches, &process);
    } else if (has_samples(watches)) {
        cause = EMFILE;
    } else if ((has_probes || !is_too_dear) && events_with(watches, 1) <= most_events(watches)) {
        cause = open_everywhere(watches, pid, 0);
    }
    *complete = takes_all && cause == 0;
    close(process.directory);
    if (cause == EMFILE) {
        return pm_fail(error,
                       "without BPF, the %u threads of process %d take a descriptor on each CPU; "
                       "raise the limit on open files ('ulimit -n') to %" G_GUINT64_FORMAT
                       ", or use BPF ('perfmap doctor' says how)",
                       threads->len, pid, 2 * needed);
    }
    return cause == 0 || cause == ESRCH || pm_rights_fail_for_process(pid, cause, error);
}

// A thread that started during the listing may have inherited events besides its own. Those that
// were opened last are whole, so only their samples count.
static bool is_duplicate(pm_watches *watches, const open_event *event, uint32_t tid) {
    void *key = GUINT_TO_POINTER(tid);
    uint32_t newest = GPOINTER_TO_UINT(g_hash_table_lookup(watches->newest_serials, key));
    if (event->serial > newest && watches->serials > 1) {
        g_hash_table_insert(watches->newest_serials, key, GUINT_TO_POINTER(event->serial));
    }
    return event->serial < newest;
}

static void take_sample(pm_watches *watches, const pm_raw *raw) {
    const open_event *event =
        g_hash_table_lookup(watches->events, GSIZE_TO_POINTER(pm_word_from_start(raw->body, 0)));
    pm_record record = {0};
    pm_sample_extras extras;
    if (event == NULL || !pm_sample_decode(event->kind->layout, raw, &record, &extras)) {
        watches->losses->lost++;
    } else if (!is_duplicate(watches, event, record.tid)) {
        record.sample.event = event->kind->event;
        pm_record_sorter_add(watches->sorter, &record);
    }
}

static void take_change(pm_watches *watches, const pm_raw *raw) {
    const event_kind *first = watches->kinds->pdata[0];
    pm_record record;
    uint64_t cookie = 0;
    if (pm_sideband_decode(&watches->metadata, first->layout, *raw, &record, &cookie) !=
        PM_SIDEBAND_RECORD) {
        return;
    }
    // Linux sends these to whoever asks for mappings.
    if (record.kind == PM_RECORD_FORK || record.kind == PM_RECORD_EXIT) {
        g_hash_table_remove(watches->newest_serials, GUINT_TO_POINTER(record.tid));
        if (watches->level == PM_SAMPLER_BPF) {
            return;
        }
    }
    pm_record_sorter_add(watches->sorter, &record);
}

static void take_record(const pm_raw *raw, void *context) {
    pm_watches *watches = context;
    switch (raw->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(watches, raw);
        break;
    case PERF_RECORD_LOST:
        watches->losses->lost += has_samples(watches) ? pm_word_from_start(raw->body, PM_WORD) : 0;
        watches->losses->mappings_lost = true;
        break;
    case PERF_RECORD_THROTTLE:
        watches->losses->throttled++;
        break;
    default:
        take_change(watches, raw);
        break;
    }
}

void pm_watches_drain(pm_watches *watches) {
    pm_perf_rings_drain(watches->rings, take_record, watches);
}

// An event's count includes those that were inherited from it.
static uint64_t cpu_time_of(const open_event *event) {
    uint64_t count = 0;
    return event->kind->is_timer && read(event->fd, &count, sizeof count) > 0 ? count : 0;
}

void pm_watches_close_ended(pm_watches *watches) {
    guint count = 0;
    g_autofree void **ids = g_hash_table_get_keys_as_array(watches->events, &count);
    g_autofree struct pollfd *states = g_new0(struct pollfd, count);
    for (guint i = 0; i < count; i++) {
        states[i].fd = ((const open_event *)g_hash_table_lookup(watches->events, ids[i]))->fd;
    }
    poll(states, count, 0);
    pm_watches_drain(watches); // their last samples
    for (guint i = 0; i < count; i++) {
        if (states[i].revents & POLLHUP) {
            watches->ended_cpu_time += cpu_time_of(g_hash_table_lookup(watches->events, ids[i]));
            g_hash_table_remove(watches->events, ids[i]);
        }
    }
}

uint32_t pm_watches_mark(const pm_watches *watches) {
    return watches->serials;
}

static gboolean is_up_to(G_GNUC_UNUSED void *id, void *event, void *mark) {
    return ((const open_event *)event)->serial <= GPOINTER_TO_UINT(mark);
}

void pm_watches_close_up_to(pm_watches *watches, uint32_t mark) {
    g_hash_table_foreach_remove(watches->events, is_up_to, GUINT_TO_POINTER(mark));
}

uint64_t pm_watches_cpu_time(const pm_watches *watches) {
    uint64_t sum = watches->ended_cpu_time;
    GHashTableIter each;
    g_hash_table_iter_init(&each, watches->events);
    for (void *event = NULL; g_hash_table_iter_next(&each, NULL, &event);) {
        sum += cpu_time_of(event);
    }
    return sum;
}
