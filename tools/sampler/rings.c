// The protocol is that of "MMAP layout" in perf_event_open(2).
#include "sampler/rings.h"

#include "base/error.h"
#include "sampler/rights.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_RING = 128 << 10, LARGEST_RECORD = 1 << 16 };

typedef struct {
    int cpu;
    int owner; // an event of the tool's own, so the ring outlasts any sampled thread
    struct perf_event_mmap_page *control;
} ring;

struct pm_perf_rings {
    GArray *all; // ring
    size_t size;
    uint8_t wrapped[LARGEST_RECORD];
};

// The file reads "0-3,8,10-11".
GArray *pm_cpus_online(void) {
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/sys/devices/system/cpu/online", &text, NULL, NULL)) {
        text = g_strdup_printf("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    }
    for (char *at = text; g_ascii_isdigit(*at); at += *at == ',') {
        int first = (int)g_ascii_strtoll(at, &at, 10);
        int last = *at == '-' ? (int)g_ascii_strtoll(at + 1, &at, 10) : first;
        for (int cpu = first; cpu <= last; cpu++) {
            g_array_append_val(cpus, cpu);
        }
    }
    return cpus;
}

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static const ring *ring_at(const pm_perf_rings *rings, unsigned index) {
    return &g_array_index(rings->all, ring, index);
}

static void close_all(pm_perf_rings *rings) {
    for (guint i = 0; i < rings->all->len; i++) {
        munmap(ring_at(rings, i)->control, page_size() + rings->size);
        close(ring_at(rings, i)->owner);
    }
    g_array_set_size(rings->all, 0);
}

// Returns the errno, or 0.
static int open_ring(pm_perf_rings *rings, int cpu, int epoll) {
    struct perf_event_attr attr = pm_perf_event_dummy();
    attr.disabled = 1;
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(rings->size / 4);
    ring added = {.cpu = cpu, .owner = pm_perf_event_open(&attr, 0, cpu, 0)};
    if (added.owner < 0) {
        return errno;
    }
    added.control =
        mmap(NULL, page_size() + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, added.owner, 0);
    if (added.control == MAP_FAILED) {
        int cause = errno;
        close(added.owner);
        return cause;
    }
    g_array_append_val(rings->all, added);
    struct epoll_event wanted = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, added.owner, &wanted) == 0 ? 0 : errno;
}

static int open_all(pm_perf_rings *rings, const GArray *cpus, int epoll) {
    int cause = 0;
    for (guint i = 0; i < cpus->len && cause == 0; i++) {
        cause = open_ring(rings, g_array_index(cpus, int, i), epoll);
    }
    return cause;
}

pm_perf_rings *pm_perf_rings_new(size_t size, int epoll, GError **error) {
    pm_perf_rings *rings = g_new(pm_perf_rings, 1);
    rings->all = g_array_new(FALSE, FALSE, sizeof(ring));
    rings->size = MAX(size, SMALLEST_RING);
    g_autoptr(GArray) cpus = pm_cpus_online();
    int cause = open_all(rings, cpus, epoll);
    while ((cause == EPERM || cause == ENOMEM) && rings->size > SMALLEST_RING) {
        close_all(rings);
        rings->size /= 2;
        cause = open_all(rings, cpus, epoll);
    }
    if (cause == 0) {
        return rings;
    }
    pm_perf_rings_free(rings);
    if (cause == EPERM) {
        pm_fail(error, "this user may lock no more memory for sampling; end their other profilers, "
                       "or run 'sudo sysctl kernel.perf_event_mlock_kb=4100'");
    } else {
        pm_fail(error, "cannot make the kernel's buffers for samples: %s", g_strerror(cause));
    }
    return NULL;
}

void pm_perf_rings_free(pm_perf_rings *rings) {
    if (rings != NULL) {
        close_all(rings);
        g_array_unref(rings->all);
        g_free(rings);
    }
}

unsigned pm_perf_rings_count(const pm_perf_rings *rings) {
    return rings->all->len;
}

int pm_perf_rings_cpu(const pm_perf_rings *rings, unsigned index) {
    return ring_at(rings, index)->cpu;
}

bool pm_perf_rings_connect(const pm_perf_rings *rings, unsigned index, int event) {
    return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring_at(rings, index)->owner) == 0;
}

// Records are aligned to a word, so a header never wraps.
static pm_cursor record_at(pm_perf_rings *rings, const uint8_t *data, uint64_t position) {
    size_t offset = position & (rings->size - 1);
    size_t size = pm_word_at(data + offset, 0) >> 48;
    size_t before_end = rings->size - offset;
    if (size <= before_end) {
        return pm_cursor_of(data + offset, size);
    }
    memcpy(rings->wrapped, data + offset, before_end);
    memcpy(rings->wrapped + before_end, data, size - before_end);
    return pm_cursor_of(rings->wrapped, size);
}

void pm_perf_rings_drain(pm_perf_rings *rings, void (*visit)(const pm_raw *raw, void *context),
                         void *context) {
    for (guint i = 0; i < rings->all->len; i++) {
        struct perf_event_mmap_page *control = ring_at(rings, i)->control;
        const uint8_t *data = (const uint8_t *)control + control->data_offset;
        uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t tail = control->data_tail; tail < head;) {
            pm_cursor bytes = record_at(rings, data, tail);
            tail += pm_cursor_left(&bytes);
            pm_raw raw = pm_raw_take(&bytes);
            if (bytes.failed) {
                tail = head;
            } else {
                visit(&raw, context);
            }
            __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
        }
    }
}
