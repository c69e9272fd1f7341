// The machine's clock and settings, and what it lets this user do.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

G_BEGIN_DECLS

// Whether the user has a capability, by its CAP_* number.
bool pm_system_is_capable(unsigned capability);
// The value of the setting kernel.NAME, or `otherwise`.
int64_t pm_system_setting(const char *name, int64_t otherwise);
// By how many nanoseconds the time namespace of a process is ahead of the machine's
// CLOCK_MONOTONIC.
int64_t pm_system_clock_offset(pid_t pid);

#define PM_MILLISECOND UINT64_C(1000000)
#define PM_SECOND (1000 * PM_MILLISECOND)

// CLOCK_MONOTONIC in nanoseconds, which is a live recording's clock.
static inline uint64_t pm_system_now(void) {
    return (uint64_t)g_get_monotonic_time() * 1000;
}

G_END_DECLS
