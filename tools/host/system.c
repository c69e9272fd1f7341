#include "host/system.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

int64_t pm_system_setting(const char *name, int64_t otherwise) {
    g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10)
                                                        : otherwise;
}

// The first line is "monotonic SECONDS NANOSECONDS" (time_namespaces(7)).
int64_t pm_system_clock_offset(pid_t pid) {
    g_autofree char *path = pid == getpid() ? g_strdup("/proc/self/timens_offsets")
                                            : g_strdup_printf("/proc/%d/timens_offsets", pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL)) {
        return 0;
    }
    char *at = text + strcspn(text, " ");
    int64_t seconds = g_ascii_strtoll(at, &at, 10);
    return seconds * (int64_t)PM_SECOND + g_ascii_strtoll(at, NULL, 10);
}

bool pm_system_is_capable(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}
