// Trying system-wide installation without changing the machine.
#pragma once

#include "support/process.h"

namespace support {

// Runs a command as root, with private copies of /usr, /etc and the package database.
Result run_on_scratch_system(const Args &command, const RunOptions &options = {});

} // namespace support
