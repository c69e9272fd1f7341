#include "sampler/rights.h"

#include "base/error.h"
#include "base/proc.h"
#include "host/system.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

// The highest values of kernel.perf_event_paranoid that allow each. Debian and Ubuntu add higher
// ones, at which not even CAP_PERFMON helps.
enum { PARANOID_CPUS = 0, PARANOID_KERNEL = 1, PARANOID_USER = 2 };

int pm_perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned flags) {
    struct perf_event_attr sized = *attr;
    sized.size = sizeof sized;
    return (int)syscall(SYS_perf_event_open, &sized, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr pm_perf_event_dummy(void) {
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

// The errno that opening a dummy event gives, or 0.
static int try_dummy(pid_t pid, int cpu, bool with_kernel) {
    struct perf_event_attr attr = pm_perf_event_dummy();
    attr.exclude_kernel = !with_kernel;
    int fd = pm_perf_event_open(&attr, pid, cpu, 0);
    if (fd < 0) {
        return errno;
    }
    close(fd);
    return 0;
}

// `what` continues "this user may not".
static char *explain_refusal(const char *what, int needed, int cause) {
    if (cause == ENOSYS) {
        return g_strdup("this kernel or sandbox has no perf events; run perfmap on a host whose "
                        "kernel has CONFIG_PERF_EVENTS");
    }
    int paranoid = (int)pm_system_setting("perf_event_paranoid", 0);
    if (cause == EACCES && paranoid > needed && geteuid() != 0) {
        return g_strdup_printf(
            "kernel.perf_event_paranoid is %d, so this user may not %s; run "
            "perfmap as root, or run 'sudo sysctl kernel.perf_event_paranoid=%d'",
            paranoid, what, needed);
    }
    return g_strdup_printf("the system does not let this process %s (%s); run perfmap as root on "
                           "the host, or give its container '--cap-add %s'",
                           what, g_strerror(cause),
                           paranoid > PARANOID_USER ? "SYS_ADMIN" : "PERFMON");
}

bool pm_rights_find_rings(pm_sampler_ability *ability, GError **error) {
    int cause = try_dummy(0, -1, false);
    if (cause != 0) {
        g_autofree char *reason = explain_refusal("sample", PARANOID_USER, cause);
        return pm_fail(error, "%s", reason);
    }
    cause = try_dummy(0, -1, true);
    if (cause != 0) {
        ability->level = PM_SAMPLER_USER_RINGS;
        ability->reason = explain_refusal("sample the kernel", PARANOID_KERNEL, cause);
    } else {
        *ability = (pm_sampler_ability){.level = PM_SAMPLER_RINGS};
    }
    return true;
}

bool pm_rights_check_cpus(const pm_scope *scope, GError **error) {
    int cause = try_dummy(-1, sched_getcpu(), false);
    if (cause == 0) {
        return true;
    }
    g_autofree char *reason =
        explain_refusal(scope->kind == PM_SCOPE_HOST ? "sample the whole host" : "sample a cgroup",
                        PARANOID_CPUS, cause);
    return pm_fail(error, "%s", reason);
}

bool pm_rights_fail_for_process(pid_t pid, int cause, GError **error) {
    pm_proc process;
    if (cause == ESRCH || !pm_proc_read((uint32_t)pid, &process)) {
        return pm_fail(error, "process %d has ended", pid);
    }
    if (cause != EACCES && cause != EPERM) {
        return pm_fail(error, "cannot sample process %d: %s", pid, g_strerror(cause));
    }
    if (geteuid() == 0) {
        return pm_fail(error,
                       "the system does not let perfmap sample process %d; run perfmap as root on "
                       "the host, or give its container '--cap-add SYS_PTRACE'",
                       pid);
    }
    if (process.uid != geteuid()) {
        return pm_fail(error, "process %d belongs to user %u; run perfmap as that user, or as root",
                       pid, process.uid);
    }
    return pm_fail(error,
                   "process %d is closed even to its own user, because it has a file capability or "
                   "has changed its user or group; run perfmap as root",
                   pid);
}

static bool is_kernel_too_old(const char *release) {
    return strverscmp(release, "6.1") < 0;
}

char *pm_rights_explain_bpf(int cause) {
    bool capable = pm_system_is_capable(CAP_SYS_ADMIN) ||
                   (pm_system_is_capable(CAP_BPF) && pm_system_is_capable(CAP_PERFMON));
    struct utsname system;
    uname(&system);
    if (is_kernel_too_old(system.release)) {
        return g_strdup_printf("BPF needs Linux 6.1 or later, and this is %s", system.release);
    }
    if (access("/sys/kernel/btf/vmlinux", F_OK) != 0) {
        return g_strdup("BPF needs /sys/kernel/btf/vmlinux; use a kernel that is built with "
                        "CONFIG_DEBUG_INFO_BTF");
    }
    if (!capable && geteuid() != 0) {
        return g_strdup("BPF needs CAP_BPF and CAP_PERFMON; run perfmap as root");
    }
    if (!capable || cause == EPERM) {
        return g_strdup("the system refuses BPF; run perfmap as root on the host, or give its "
                        "container '--cap-add BPF --cap-add PERFMON'");
    }
    return g_strdup_printf("the kernel refuses perfmap's BPF programs (%s); "
                           "G_MESSAGES_DEBUG=libbpf shows why",
                           g_strerror(cause));
}
