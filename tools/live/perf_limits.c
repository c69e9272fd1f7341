// What this machine lets perf do.
#include "live/perf.h"

#include "base/error.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
#define SMALLEST_RING (MIB / 2) // perf's default, which holds seven whole stack copies
#define LARGEST_RING (64 * MIB)
#define ALL_RINGS (512 * MIB)
enum {
    CHAIN_SAMPLE_SIZE = 1024,
    UNKNOWN_RATE = 20000, // samples a second on one CPU, when every event is one
    RINGS_A_SECOND = 4,   // perf may be kept from the CPU for half of this share of a second
};

char *pm_perf_find(GError **error) {
    char *path = g_find_program_in_path("perf");
    if (path == NULL) {
        pm_fail(error, "perf is not on PATH; install it: 'apt install linux-perf' (Debian), "
                       "'apt install linux-tools-$(uname -r)' (Ubuntu) or 'dnf install perf'");
    }
    return path;
}

bool pm_perf_check_permission(bool kernel, GError **error) {
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .disabled = 1,
                                   .exclude_kernel = !kernel};
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0) {
        close(fd);
        return true;
    }
    const char *cause = g_strerror(errno);
    int needed = kernel ? 1 : 2;
    int paranoid = (int)pm_system_setting("perf_event_paranoid", 0);
    if (paranoid > needed && geteuid() != 0) {
        return pm_fail(error,
                       "kernel.perf_event_paranoid is %d, so this user may not sample%s; run "
                       "perfmap as root, or run 'sudo sysctl kernel.perf_event_paranoid=1'",
                       paranoid, kernel ? " the kernel" : "");
    }
    return pm_fail(error,
                   "the system refuses perf events (%s); run perfmap as root on the host, or give "
                   "its container '--cap-add PERFMON'",
                   cause);
}

// The kernel's rule is in perf_mmap: a user's allowance for each CPU, then RLIMIT_MEMLOCK.
static uint64_t lockable_bytes(uint64_t cpus) {
    struct rlimit limit;
    if (pm_system_is_capable(CAP_IPC_LOCK) || pm_system_setting("perf_event_paranoid", 0) < 0 ||
        getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_max == RLIM_INFINITY) {
        return UINT64_MAX;
    }
    uint64_t allowance = (uint64_t)pm_system_setting("perf_event_mlock_kb", 0) << 10;
    uint64_t each = allowance + limit.rlim_cur / cpus;
    return each - MIN(each, (uint64_t)sysconf(_SC_PAGESIZE)); // less the ring's control page
}

uint64_t pm_perf_ring_size(const pm_perf_settings *settings) {
    uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    uint64_t rate = settings->frequency != 0 ? settings->frequency : UNKNOWN_RATE;
    uint64_t wanted = rate * (settings->stack_size + CHAIN_SAMPLE_SIZE) / RINGS_A_SECOND;
    uint64_t least = settings->stack_size != 0 ? PM_PERF_USUAL_RING : SMALLEST_RING;
    uint64_t most = MIN(MIN(LARGEST_RING, MAX(ALL_RINGS / cpus, least)), lockable_bytes(cpus));
    uint64_t size = SMALLEST_RING;
    while (size < MAX(wanted, least) && size * 2 <= most) {
        size *= 2;
    }
    return size;
}
