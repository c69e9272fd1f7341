// Shared libraries built for a test, and pm_modules to look into them.
#pragma once

#include "support/support.h"

#include "native/module.h"

#include <map>

struct Library {
    // Compiles `source`, which is C, into `path`.
    Library(std::string path, const std::string &source, const Args &flags = {},
            const std::string &tool_prefix = "");

    // As the kernel and perf would record it now.
    pm_module_key key_with_build_id() const;
    pm_module_key key_with_inode() const;
    // `.build-id/ab/cdef...`
    std::string id_path() const;

    std::string path;
    std::string build_id;                    // in hex; empty when it has none
    std::map<std::string, uint64_t> offsets; // of every function and PLT entry, from objdump
};

// Sees the files of this machine, or with `root` those of a --symfs tree.
class Modules : pm_files {
  public:
    explicit Modules(const std::string &root = "");
    ~Modules();
    Modules(const Modules &) = delete;
    Modules &operator=(const Modules &) = delete;

    pm_module *get(const pm_module_key &key) const;
    // "" when there is none.
    std::string name(const pm_module_key &key, uint64_t offset) const;
    std::string problem(const pm_module_key &key) const;

    pm_origin origin = {};
    pm_modules *modules;

  private:
    int root_;
};

// Keeps the user's build-id cache and debuginfod servers out of a test.
class NativeTest : public testing::Test {
  protected:
    NativeTest();

    TempDir dir;
    std::string cache = dir / "cache";
};
