#include "support/cgroup.h"

#include "support/environment.h"
#include "support/files.h"

#include <filesystem>
#include <gtest/gtest.h>
#include <unistd.h>

namespace support {

Cgroup::Cgroup() {
    require_root();
    for (const std::string &line : split(read_file("/proc/self/mounts"))) {
        std::vector<std::string> fields = split(line, ' ');
        if (fields.at(2) == "cgroup2") {
            path_ = fields[1] + "/perfmap-test-XXXXXX";
        }
    }
    if (path_.empty() || mkdtemp(path_.data()) == nullptr) {
        skip("no cgroup of version 2 can be made here");
    }
}

Cgroup::~Cgroup() {
    made_.insert(path_);
    for (auto path = made_.rbegin(); path != made_.rend(); ++path) {
        EXPECT_TRUE(wait_until([&] { return rmdir(path->c_str()) == 0 || errno == ENOENT; }));
    }
}

Args Cgroup::enter(const std::string &below) {
    std::string path = path_;
    for (const std::string &name : split(below, '/')) {
        path += "/" + name;
        std::filesystem::create_directory(path);
        made_.insert(path);
    }
    return {"sh", "-c", "echo $$ >\"$0/cgroup.procs\" && exec \"$@\"", path};
}

} // namespace support
