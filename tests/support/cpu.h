// The CPU time of other processes.
#pragma once

#include <sys/types.h>

namespace support {

// Of all its threads so far. Throws if the process has ended.
double cpu_seconds(pid_t pid);

} // namespace support
