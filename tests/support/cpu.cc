#include "support/cpu.h"

#include <ctime>
#include <stdexcept>
#include <string>

namespace support {

double cpu_seconds(pid_t pid) {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
        throw std::runtime_error("process " + std::to_string(pid) + " has ended");
    }
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

} // namespace support
