#include "unit/native/library.h"

#include <arpa/inet.h>
#include <atomic>
#include <dlfcn.h>
#include <random>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace {

const char *const source = R"(
    int imported(int), taken(int);
    void *address(void) { return taken; }
    int before(int x) { return imported(x) + taken(x); }
    static int hidden(int x) { return x * 3; }
    int after(int x) { return hidden(x) + before(x); }
)";
const char *const other_source = "int impostor(int x) { __asm__(\".skip 4096\"); return x; }";

class Symbols : public NativeTest {
  protected:
    Library library{dir / "libshop.so", source};
    pm_module_key key = library.key_with_build_id();
    uint64_t hidden = library.offsets.at("hidden");
    uint64_t after = library.offsets.at("after");

    // Strips the library, and returns the bytes of its debug file.
    std::string split_off_debug_file(const Library &from) {
        run_ok({"objcopy", "--only-keep-debug", from.path, dir / "split"});
        run_ok({"strip", from.path});
        return read_file(dir / "split");
    }
};

void expect_same_as_objdump(const Library &library) {
    Modules modules;
    int entries = 0;
    for (const auto &[name, offset] : library.offsets) {
        if (name[0] != '.' && name[0] != '*' && !contains(name, "-0x")) {
            EXPECT_EQ(modules.name(library.key_with_build_id(), offset), name);
            EXPECT_EQ(modules.name(library.key_with_build_id(), offset + 3), name);
            entries += contains(name, "@plt") ? 1 : 0;
        }
    }
    EXPECT_EQ(entries, 3);
}

TEST_F(Symbols, FunctionsAndPltEntriesAgreeWithObjdump) {
    expect_same_as_objdump(library);
    expect_same_as_objdump({dir / "now.so", source, {"-Wl,-z,now", "-Wl,-Ttext-segment=0x400000"}});
#ifdef __x86_64__
    expect_same_as_objdump({dir / "ibt.so", source, {"-fcf-protection", "-Wl,-z,ibtplt"}});
    expect_same_as_objdump({dir / "i386.so", source, {"-m32"}});
#endif
}

TEST_F(Symbols, AArch64AgreesWithObjdump) {
    const std::string cross = "aarch64-linux-gnu-";
    expect_same_as_objdump({dir / "plain.so", source, {}, cross});
    expect_same_as_objdump({dir / "pac.so", source, {"-Wl,-z,pac-plt"}, cross});
}

TEST_F(Symbols, PltEntryOfAnIndirectFunctionHasItsName) {
    Library indirect(dir / "ifunc.so", R"(
        static int fast(void) { return 1; }
        static void *choose_the_best(void) { return fast; }
        static int copy(void) __attribute__((ifunc("choose_the_best")));
        int run(void) { return copy(); })");
    auto entry = indirect.offsets.lower_bound("*ABS*");
    EXPECT_EQ(Modules().name(indirect.key_with_build_id(), entry->second), "copy@plt");
}

TEST_F(Symbols, StrippedFunctionDoesNotGetItsNeighboursName) {
    run_ok({"strip", library.path});
    Modules modules;
    EXPECT_EQ(modules.name(key, hidden - 1), "before");
    EXPECT_EQ(modules.name(key, hidden), "");
    EXPECT_EQ(modules.name(key, after), "after");
    EXPECT_EQ(modules.problem(key), "");
    for (int i = 0; i < 100; i++) {
        modules.name(key, hidden);
    }
    EXPECT_THAT(modules.problem(key), HasSubstr("libshop.so is stripped"));
}

TEST_F(Symbols, SymbolWithoutSizeEndsAtTheNextFunction) {
    Library assembly(dir / "asm.so", R"(
        __asm__(".text; bare: .skip 16");
        static int lost(void) { return 1; }
        int outer(void) { __asm__(".skip 8; label: .skip 8"); return lost(); })");
    run_ok({"strip", "-N", "lost", assembly.path});
    Modules modules;
    pm_module_key asm_key = assembly.key_with_build_id();
    EXPECT_EQ(modules.name(asm_key, assembly.offsets.at("bare") + 15), "bare");
    EXPECT_EQ(modules.name(asm_key, assembly.offsets.at("lost")), "");
    EXPECT_EQ(modules.name(asm_key, assembly.offsets.at("label") + 1), "outer");
}

TEST_F(Symbols, AliasIsTheOneThatProgrammersWrite) {
    Library aliased(dir / "alias.so", R"(
        static int w(void) { return 1; }
        int __write(void) __attribute__((alias("w")));
        int write_nocancel(void) __attribute__((alias("w")));
        int write(void) __attribute__((weak, alias("w")));)");
    EXPECT_EQ(Modules().name(aliased.key_with_build_id(), aliased.offsets.begin()->second),
              "write");
}

TEST_F(Symbols, DebugFileIsFoundByBuildId) {
    std::string debug_path = dir / "root/usr/lib/debug/" + library.id_path() + ".debug";
    std::string debug = split_off_debug_file(library);
    write_file(dir / "root" + library.path, read_file(library.path));
    write_file(debug_path, split_off_debug_file({dir / "other.so", other_source}));
    EXPECT_EQ(Modules(dir / "root").name(key, hidden), "");
    write_file(debug_path, debug);
    EXPECT_EQ(Modules(dir / "root").name(key, hidden), "hidden");
}

TEST_F(Symbols, DebugFileIsFoundByLinkAndChecksum) {
    Library plain(dir / "plain.so", source, {"-Wl,--build-id=none"});
    std::string debug = split_off_debug_file(plain);
    std::string linked = dir.write("plain.debug", debug);
    run_ok({"objcopy", "--add-gnu-debuglink=" + linked, plain.path});
    EXPECT_EQ(Modules().name(plain.key_with_inode(), hidden), "hidden");
    dir.write("plain.debug", debug + "changed");
    EXPECT_EQ(Modules().name(plain.key_with_inode(), hidden), "");
    dir.write(".debug/plain.debug", debug);
    EXPECT_EQ(Modules().name(plain.key_with_inode(), hidden), "hidden");
}

TEST_F(Symbols, MiniDebugInfoCompletesTheDynamicSymbols) {
    std::string mini = dir.write("mini", split_off_debug_file(library));
    run_ok({"objcopy", "-S", "--keep-symbol=hidden", mini});
    run_ok({require_tool("xz"), mini});
    run_ok({"objcopy", "--add-section", ".gnu_debugdata=" + mini + ".xz", library.path});
    Modules modules;
    EXPECT_EQ(modules.name(key, hidden), "hidden");
    EXPECT_EQ(modules.name(key, after), "after");
}

TEST_F(Symbols, OtherBuildIsRefusedUntilPerfsCacheHasTheRightOne) {
    std::string recorded = read_file(library.path);
    Library replacement(library.path, other_source);
    Modules modules;
    EXPECT_EQ(modules.name(key, after), "");
    EXPECT_EQ(pm_module_elf(modules.get(key)), nullptr);
    EXPECT_THAT(modules.problem(key), HasSubstr("its build id is not " + library.build_id));

    write_file(dir / "old" + library.path, recorded);
    run_ok({require_tool("perf"), "--buildid-dir", cache, "buildid-cache", "--add",
            dir / "old" + library.path});
    EXPECT_EQ(Modules().name(key, hidden), "hidden");
}

TEST_F(Symbols, ShortBuildIdMatchesWhenPerfPadsIt) {
    Library md5(dir / "md5.so", source, {"-Wl,--build-id=md5"});
    pm_module_key padded = md5.key_with_build_id();
    padded.build_id.size = 20;
    EXPECT_EQ(Modules().name(padded, after), "after");
}

TEST_F(Symbols, WithoutBuildIdAReplacedFileIsRefused) {
    pm_module_key by_inode = library.key_with_inode();
    EXPECT_EQ(Modules().name(by_inode, after), "after");
    Library replacement(dir / "new.so", other_source);
    ASSERT_EQ(rename(replacement.path.c_str(), library.path.c_str()), 0);
    Modules modules;
    EXPECT_EQ(modules.name(by_inode, after), "");
    EXPECT_THAT(modules.problem(by_inode), HasSubstr("inode"));
}

TEST_F(Symbols, WithoutBuildIdAReusedInodeIsRefused) {
    pm_module_key earlier = library.key_with_inode();
    if (earlier.inode_generation == 0) {
        skip("this file system does not tell inode generations");
    }
    earlier.inode_generation ^= 1U << 31;
    EXPECT_EQ(Modules().name(earlier, after), "");
}

TEST_F(Symbols, WithoutBuildIdAFileOverwrittenInPlaceIsRefused) {
    pm_module_key by_inode = library.key_with_inode();
    Library replacement(dir / "new.so", other_source);
    run_ok({"touch", "-d", "2001-01-01", replacement.path});
    Modules modules;
    modules.origin.recorded_by = (g_get_real_time() - G_USEC_PER_SEC) * 1000;
    run_ok({"cp", "-p", replacement.path, library.path});
    EXPECT_EQ(modules.name(by_inode, after), "");
    EXPECT_THAT(modules.problem(by_inode), HasSubstr("changed since the recording"));
}

TEST_F(Symbols, WithoutAnyIdentityAnotherSystemsFileNeedsSymfs) {
    pm_module_key bare = {.path = library.path.c_str()};
    Modules here;
    Modules symfs("/");
    here.origin.os_release = symfs.origin.os_release = "3.8.11";
    EXPECT_EQ(here.name(bare, after), "");
    EXPECT_THAT(here.problem(bare), HasSubstr("--symfs"));
    EXPECT_EQ(symfs.name(bare, after), "after");
}

TEST_F(Symbols, FileReplacedWhileRecordingDoesNotNameItsPredecessor) {
    pm_module_key first = library.key_with_inode();
    Library replacement(dir / "new.so", other_source);
    pm_module_key second = replacement.key_with_inode();
    ASSERT_EQ(rename(replacement.path.c_str(), library.path.c_str()), 0);
    second.path = first.path;
    first.build_id = second.build_id = replacement.key_with_build_id().build_id; // as perf does

    auto expect_only_second = [&](const Modules &modules) {
        pm_module_elf(modules.get(first)); // as the unwinder does, before the second is mapped
        EXPECT_EQ(modules.name(second, after), "impostor");
        EXPECT_EQ(modules.name(first, after), "");
    };
    Modules modules;
    expect_only_second(modules);
    ASSERT_TRUE(pm_modules_save(modules.modules, (dir / "saved").c_str(), nullptr));
    unlink(library.path.c_str());
    expect_only_second(Modules(dir / "saved"));
}

TEST_F(Symbols, BuildIdOfAFileThatArrivedWhileRecordingIsNotBelieved) {
    pm_module_key mapped = key;
    mapped.inode = library.key_with_inode().inode + 1;
    write_file(cache + "/" + library.id_path() + "/elf", read_file(library.path));
    const int64_t minute = 60000000000;
    auto name_if_begun = [&](int64_t minutes_ago) {
        Modules modules;
        modules.origin.begun = g_get_real_time() * 1000 - minutes_ago * minute;
        modules.origin.recorded_by = modules.origin.begun + 10 * minute;
        return modules.name(mapped, after);
    };
    EXPECT_EQ(name_if_begun(5), "");
    EXPECT_EQ(name_if_begun(20), "after") << "installed again later";
    EXPECT_EQ(name_if_begun(-5), "after") << "on another machine";
}

TEST_F(Symbols, MissingForeignAndSpecialFilesSayWhy) {
    std::string fifo = dir / "fifo";
    ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
    const std::pair<std::string, std::string> cases[] = {
        {dir / "gone.so", "No such file"},
        {dir.write("text.so", "not a library"), "not an ELF file"},
        {dir.write("cut.so", read_file(library.path).substr(0, 5000)), "cut short"},
        {fifo, "not a regular file"}};
    for (const auto &[path, cause] : cases) {
        Modules modules;
        EXPECT_EQ(modules.name({.path = path.c_str()}, after), "");
        EXPECT_THAT(modules.problem({.path = path.c_str()}), HasSubstr(cause));
    }
}

TEST_F(Symbols, CutFileGivesRightNamesOrNone) {
    std::string whole = read_file(library.path);
    for (size_t size = 0; size < whole.size(); size += 61) {
        write_file(library.path, whole.substr(0, size));
        EXPECT_THAT(Modules().name(key, hidden), testing::AnyOf("", "hidden"));
    }
    write_file(library.path, whole);
    Modules modules;
    ASSERT_NE(pm_module_elf(modules.get(key)), nullptr);
    ASSERT_EQ(truncate(library.path.c_str(), 0), 0);
    EXPECT_EQ(modules.name(key, hidden), "");
}

TEST_F(Symbols, DamagedFileGivesValidNames) {
    std::string whole = read_file(library.path);
    std::mt19937 random(whole.size());
    for (int round = 0; round < 1000; round++) {
        std::string damaged = whole;
        for (int i = 0; i < 8; i++) { // the tables are at the start and at the end
            size_t place = random() % 2000;
            damaged[i % 2 == 0 ? place : whole.size() - 1 - place] = char(random());
        }
        write_file(library.path, damaged);
        Modules modules;
        for (const auto &[name, offset] : library.offsets) {
            std::string found = modules.name({.path = key.path}, offset);
            ASSERT_TRUE(g_utf8_validate(found.c_str(), -1, nullptr));
        }
    }
}

TEST_F(Symbols, SavedTreeServesAnotherMachine) {
    std::string linked = dir.write("libshop.debug", split_off_debug_file(library));
    run_ok({"objcopy", "--add-gnu-debuglink=" + linked, library.path});
    pm_module_key by_inode = library.key_with_inode();
    pm_module_key vdso = {.path = "[vdso]"};
    auto vdso_names = [&](const Modules &modules) {
        std::set<std::string> names;
        for (uint64_t offset = 0; offset < 8192; offset++) {
            names.insert(modules.name(vdso, offset));
        }
        return names;
    };
    Modules here;
    EXPECT_EQ(here.name(by_inode, hidden), "hidden");
    EXPECT_THAT(vdso_names(here), testing::Contains(testing::EndsWith("_clock_gettime")));
    run_ok({"rm", library.path, linked});
    ASSERT_TRUE(pm_modules_save(here.modules, (dir / "saved").c_str(), nullptr));

    Modules there(dir / "saved");
    Modules unprepared;
    there.origin.os_release = unprepared.origin.os_release = "another";
    EXPECT_EQ(there.name(by_inode, hidden), "hidden");
    EXPECT_EQ(vdso_names(there), vdso_names(here));
    EXPECT_THAT(vdso_names(unprepared), testing::ElementsAre(""));
    EXPECT_THAT(unprepared.problem(vdso), HasSubstr("not this kernel's"));
}

// Serves files over HTTP on loopback, as a debuginfod server does.
class Server {
  public:
    explicit Server(std::map<std::string, std::string> files) : files_(std::move(files)) {
        sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        auto *generic = reinterpret_cast<sockaddr *>(&address);
        socklen_t size = sizeof address;
        if (bind(socket_, generic, size) != 0 || listen(socket_, 4) != 0 ||
            getsockname(socket_, generic, &size) != 0) {
            throw std::runtime_error("cannot listen on loopback");
        }
        url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
        thread_ = std::thread([this] { serve(); });
    }
    ~Server() {
        shutdown(socket_, SHUT_RDWR);
        thread_.join();
        close(socket_);
    }

    std::string url;
    std::atomic<int> requests = 0;

  private:
    void serve() {
        for (int client = -1; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) {
            std::string request;
            for (char byte = 0; !contains(request, "\r\n\r\n") && read(client, &byte, 1) == 1;) {
                request += byte;
            }
            requests++;
            const std::string &body = files_[split(request, ' ').at(1)];
            std::string reply = std::string("HTTP/1.0 ") + (body.empty() ? "404" : "200") +
                                " \r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
                                body;
            send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
        }
    }

    std::map<std::string, std::string> files_;
    int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    std::thread thread_;
};

TEST_F(Symbols, DebuginfodIsAskedOnlyWhenTheUserNamesAServer) {
    std::string debug = split_off_debug_file(library);
    Library other(dir / "other.so", other_source);
    Server server({{"/buildid/" + library.build_id + "/debuginfo", debug},
                   {"/buildid/" + library.build_id + "/executable", read_file(library.path)},
                   {"/buildid/" + other.build_id + "/executable", read_file(library.path)}});
    run_ok({"rm", library.path, other.path});
    EXPECT_EQ(Modules().name(key, hidden), "");
    EXPECT_EQ(dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NOLOAD), nullptr);
    if (dlopen("libdebuginfod.so.1", RTLD_LAZY) == nullptr) {
        missing("libdebuginfod");
    }

    setenv("no_proxy", "127.0.0.1", 1);
    setenv("DEBUGINFOD_CACHE_PATH", (dir / "downloads").c_str(), 1);
    setenv("DEBUGINFOD_URLS", server.url.c_str(), 1);
    EXPECT_EQ(Modules().name(key, hidden), "hidden");
    EXPECT_EQ(server.requests, 2);
    EXPECT_EQ(Modules().name(other.key_with_build_id(), after), "") << "it sent another build";
}

} // namespace
