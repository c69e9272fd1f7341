// Cgroups of a test's own.
#pragma once

#include "support/process.h"

#include <set>

namespace support {

// A new cgroup. Declare it before its processes, so that they end first.
class Cgroup {
  public:
    Cgroup();
    ~Cgroup();
    Cgroup(const Cgroup &) = delete;
    Cgroup &operator=(const Cgroup &) = delete;

    const std::string &path() const {
        return path_;
    }
    // Runs the following command in it, or in a cgroup below it, which this makes.
    Args enter(const std::string &below = "");

  private:
    std::string path_;
    std::set<std::string> made_;
};

} // namespace support
