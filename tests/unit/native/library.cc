#include "unit/native/library.h"

#include "host/mapped_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

Library::Library(std::string path_, const std::string &source, const Args &flags,
                 const std::string &tool_prefix)
    : path(std::move(path_)) {
    run_ok(Args{require_tool(tool_prefix + "gcc"), "-shared", "-fPIC", "-nostdlib", "-w",
                "-fno-toplevel-reorder", "-Wl,--build-id", "-o", path, "-xc", "-"} +
               flags,
           {.input = source});
    for (const std::string &line : split(run_ok({tool_prefix + "objdump", "-dF", path}).out)) {
        size_t open = line.find(" <");
        size_t close = line.find("> (File Offset: ");
        if (close != std::string::npos && line.back() == ':') {
            offsets[line.substr(open + 2, close - open - 2)] =
                std::stoull(line.substr(line.rfind(' ')), nullptr, 16);
        }
    }
    for (const std::string &line : split(run_ok({"readelf", "-n", path}).out)) {
        if (contains(line, "Build ID: ")) {
            build_id = line.substr(line.rfind(' ') + 1);
        }
    }
}

pm_module_key Library::key_with_build_id() const {
    pm_module_key key = {.path = path.c_str()};
    for (size_t i = 0; i < build_id.size(); i += 2) {
        key.build_id.bytes[key.build_id.size++] = std::stoi(build_id.substr(i, 2), nullptr, 16);
    }
    return key;
}

pm_module_key Library::key_with_inode() const {
    int fd = open(path.c_str(), O_RDONLY);
    struct stat status = {};
    long generation = 0;
    fstat(fd, &status);
    ioctl(fd, FS_IOC_GETVERSION, &generation);
    close(fd);
    return {.path = path.c_str(), .inode = status.st_ino, .inode_generation = uint32_t(generation)};
}

std::string Library::id_path() const {
    return ".build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2);
}

Modules::Modules(const std::string &root)
    : pm_files{}, modules(pm_modules_new(this, &origin)),
      root_(root.empty() ? AT_FDCWD : ::open(root.c_str(), O_PATH)) {
    origin.vouched = !root.empty();
    open_path = [](pm_files *files, uint32_t, const char *path, GError **error) {
        return pm_file_open(static_cast<Modules *>(files)->root_, path, PM_OPEN_FOLLOW, error);
    };
    open_mapped = [](pm_files *, uint32_t, const char *path, uint64_t inode, GError **error) {
        g_autoptr(pm_process) self = pm_process_open(getpid(), error);
        return pm_mapped_file_open(self, path, inode, error);
    };
}

Modules::~Modules() {
    pm_modules_free(modules);
    if (root_ >= 0) {
        close(root_);
    }
}

pm_module *Modules::get(const pm_module_key &key) const {
    return pm_modules_get(modules, 1, &key);
}

std::string Modules::name(const pm_module_key &key, uint64_t offset) const {
    const char *name = pm_module_symbol(get(key), offset);
    return name != nullptr ? name : "";
}

std::string Modules::problem(const pm_module_key &key) const {
    const char *problem = pm_module_problem(get(key));
    return problem != nullptr ? problem : "";
}

NativeTest::NativeTest() {
    setenv("PERF_BUILDID_DIR", cache.c_str(), 1);
    dir.write("own-cache/.keep", "");
    setenv("XDG_CACHE_HOME", (dir / "own-cache").c_str(), 1);
    unsetenv("DEBUGINFOD_URLS");
}
