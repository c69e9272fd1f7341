// Libraries that a process has mapped, but that no path leads to.
#include "unit/native/library.h"

#include "base/mapped_path.h"
#include "host/loaded_image.h"
#include "host/mapped_file.h"

#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>

namespace {

const char *const source = "char secret[] = \"program data\";\n"
                           "__attribute__((noinline)) static int hidden(int x) { return x * 3; }\n"
                           "int exported(int x) { return hidden(x) + secret[x]; }\n";

class MappedFile : public NativeTest {
  protected:
    void load(const std::string &path) {
        void *handle = dlopen(path.c_str(), RTLD_NOW);
        ASSERT_NE(handle, nullptr) << dlerror();
        Dl_info found;
        ASSERT_NE(dladdr(dlsym(handle, "exported"), &found), 0);
        start = reinterpret_cast<uintptr_t>(found.dli_fbase);
    }

    Library library{dir / "libwork.so", source};
    Modules modules;
    uint64_t start = 0;
};

TEST_F(MappedFile, ADeletedLibraryKeepsAllItsNames) {
    require_root();
    load(library.path);
    pm_module_key key = library.key_with_inode();
    std::filesystem::remove(library.path);
    EXPECT_EQ(modules.name(key, library.offsets["exported"]), "exported");
    EXPECT_EQ(modules.name(key, library.offsets["hidden"]), "hidden");
}

TEST_F(MappedFile, AReplacedLibraryHasItsOldNames) {
    load(library.path);
    pm_module_key by_inode = library.key_with_inode();
    pm_module_key by_id = library.key_with_build_id();
    Library newer(dir / "newer.so", "int other(int x) { return x * x; }");
    std::filesystem::rename(newer.path, library.path);
    EXPECT_EQ(modules.name(by_inode, library.offsets["exported"]), "exported");
    EXPECT_EQ(Modules().name(by_id, library.offsets["exported"]), "exported");
}

TEST_F(MappedFile, ARenamedLibraryIsKnownByItsInode) {
    require_root();
    load(library.path);
    pm_module_key key = library.key_with_inode();
    std::filesystem::rename(library.path, dir / "aside");
    EXPECT_EQ(modules.name(key, library.offsets["exported"]), "exported");
}

TEST_F(MappedFile, ALibraryInAMemfdHasItsNames) {
    int fd = memfd_create("work", 0);
    std::string content = read_file(library.path);
    ASSERT_EQ(write(fd, content.data(), content.size()), ssize_t(content.size()));
    load("/proc/self/fd/" + std::to_string(fd));
    EXPECT_EQ(modules.name({.path = "/memfd:work (deleted)"}, library.offsets["hidden"]), "hidden");
}

TEST_F(MappedFile, AnotherFileThatWasOnceThereIsNotTaken) {
    load(library.path);
    pm_module_key key = library.key_with_inode();
    key.inode = ~key.inode;
    std::filesystem::remove(library.path);
    EXPECT_EQ(modules.name(key, library.offsets["exported"]), "");
    EXPECT_THAT(modules.problem(key), HasSubstr("--symfs"));

    Modules live;
    live.origin.live = true;
    EXPECT_EQ(live.name(key, library.offsets["exported"]), "");
    EXPECT_THAT(live.problem(key), testing::AllOf(HasSubstr(key.path), Not(HasSubstr("--symfs"))));
}

TEST_F(MappedFile, TheLoadedImageHasExportsAndUnwindTablesButNoData) {
    load(library.path);
    g_autoptr(pm_process) self = pm_process_open(getpid(), nullptr);
    int fd = pm_loaded_image_copy(self, start, "libwork.so", nullptr);
    ASSERT_GE(fd, 0);
    std::string image = read_file("/proc/self/fd/" + std::to_string(fd));
    EXPECT_EQ(image.find("program data"), std::string::npos);

    pm_module_key key = library.key_with_build_id();
    std::string copy = dir.write("image.so", image);
    key.path = copy.c_str();
    EXPECT_EQ(modules.name(key, library.offsets["exported"]), "exported");
    EXPECT_EQ(modules.name(key, library.offsets["hidden"]), "");

    uint64_t address = 0;
    ASSERT_TRUE(pm_module_address(modules.get(key), library.offsets["hidden"], &address));
    Dwarf_CFI *tables = dwarf_getcfi_elf(pm_module_elf(modules.get(key)));
    Dwarf_Frame *frame = nullptr;
    EXPECT_EQ(dwarf_cfi_addrframe(tables, address, &frame), 0);
    free(frame);
    dwarf_cfi_end(tables);
}

TEST_F(MappedFile, ModulesThatAreNoLongerUsedCloseTheirFiles) {
    auto descriptors = [] {
        return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    };
    pm_module_key kept = library.key_with_inode();
    pm_module_key namesake = kept;
    namesake.inode_generation = 0;
    ASSERT_EQ(modules.name(kept, library.offsets["exported"]), "exported");
    auto before = descriptors();
    g_autoptr(GHashTable) in_use = g_hash_table_new(nullptr, nullptr);
    g_hash_table_add(in_use, modules.get(kept));
    for (int round = 0; round < 2; round++) {
        namesake.minor++;
        ASSERT_EQ(modules.name(namesake, library.offsets["exported"]), "exported");
        EXPECT_TRUE(pm_modules_retain(modules.modules, in_use));
        EXPECT_EQ(descriptors(), before);
    }
    EXPECT_FALSE(pm_modules_retain(modules.modules, in_use));
}

TEST(MappedPath, HotSpotIsKnownAlsoWhenItsFileIsGone) {
    EXPECT_TRUE(pm_mapped_path_is_libjvm("/jdk/lib/server/libjvm.so"));
    EXPECT_TRUE(pm_mapped_path_is_libjvm("/jdk/lib/server/libjvm.so (deleted)"));
    EXPECT_TRUE(pm_mapped_path_is_libjvm("libjvm.so"));
    EXPECT_FALSE(pm_mapped_path_is_libjvm("/jdk/lib/mylibjvm.so"));
    EXPECT_FALSE(pm_mapped_path_is_libjvm("/libjvm.so/libc.so"));
}

} // namespace
