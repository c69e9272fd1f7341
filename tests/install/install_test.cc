// Each way of installing perfmap gives one that does the main job, away from the checkout.
#include <filesystem>

#include "support/scratch_system.h"
#include "support/support.h"

namespace fs = std::filesystem;

namespace {

// The one file below `directory` whose name ends in `ending`.
std::string find_file(const std::string &directory, const std::string &ending) {
    for (const fs::directory_entry &entry : fs::recursive_directory_iterator(directory)) {
        if (g_str_has_suffix(entry.path().c_str(), ending.c_str())) {
            return entry.path();
        }
    }
    throw std::runtime_error("no " + ending + " below " + directory);
}

void expect_java_stacks(const std::string &folded) {
    Folded main_thread = Folded(folded).with("JavaMain");
    EXPECT_GT(main_thread.with("Spin.work").total(), 0U) << main_thread;
}

class Install : public testing::Test {
  protected:
    void install(const std::string &build) {
        run_ok({"cmake", "--install", build, "--prefix", prefix});
    }

    std::string make_package(const std::string &generator, const std::string &ending) {
        run_ok({"cpack", "--config", build_path("CPackConfig.cmake"), "-G", generator, "-B",
                dir / "packages"});
        fs::remove_all(dir / "packages/_CPack_Packages");
        return find_file(dir / "packages", ending);
    }

    // With the agent given to the JVM, and with the tool finding it by itself.
    void expect_working(const std::string &root) {
        std::string tool = root + "/bin/perfmap";
        std::string library = find_file(root, "/libperfmap.so");
        Recording recording(jdk.java({"-agentpath:" + library, "Spin", "500"}));
        expect_java_stacks(run_ok({tool, "resolve", "-i", recording.path}).out);

        Process jvm(jdk.java({"Spin", "600000"}));
        jvm.wait_for("ready");
        run_ok({tool, "record", "-p", jvm.pid_text(), "-d", "1", "-o", dir / "live.folded"});
        expect_java_stacks(read_file(dir / "live.folded"));
        EXPECT_THAT(read_file("/proc/" + jvm.pid_text() + "/maps"), HasSubstr(library));
    }

    Jdk jdk = default_jdk();
    TempDir dir;
    std::string prefix = dir / "a prefix";
};

} // namespace

TEST_F(Install, ToAPrefixThatIsThenMoved) {
    install(build_path(""));
    fs::rename(prefix, dir / "moved");
    expect_working(dir / "moved");
}

TEST_F(Install, LetsTheJvmFindTheAgentOnTheLibraryPath) {
    install(build_path(""));
    std::string libraries = fs::path(find_file(prefix, "/libperfmap.so")).parent_path();
    for (const char *flag : {"-agentpath:libperfmap.so", "-agentlib:perfmap"}) {
        Process jvm(jdk.java({flag, "Spin", "0"}), {.env = {"LD_LIBRARY_PATH=" + libraries}});
        EXPECT_EQ(jvm.wait().status, 0) << flag;
        EXPECT_TRUE(exists(journal_path(jvm.pid()))) << flag;
    }
}

TEST_F(Install, HasManPages) {
    require_tool("lowdown");
    install(build_path(""));
    for (std::string name : {"perfmap", "perfmap-usage", "perfmap-journal", "libperfmap"}) {
        Result page = run_ok({require_tool("man"), "--warnings", "-M", prefix + "/share/man", name},
                             {.env = {"MANWIDTH=100", "LC_ALL=C.UTF-8"}});
        EXPECT_THAT(page.out, HasSubstr(name + " - "));
        EXPECT_EQ(page.err, "") << name;
    }
}

TEST_F(Install, HasAValidServiceThatIsNotEnabled) {
    const char *script = R"(
        cmake --install "$0" --prefix /usr/local >&2
        "$1" verify --man=no /usr/local/lib/systemd/system/perfmap.service
        find /etc/systemd /usr/local/lib/systemd -name perfmap.service -path '*.wants/*')";
    Result result = run_on_scratch_system(
        {"sh", "-ec", script, build_path(""), require_tool("systemd-analyze")});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, Not(HasSubstr("perfmap.service:")));
    EXPECT_EQ(result.out, "");
}

TEST_F(Install, FromTheArchive) {
    std::string archive = make_package("TGZ", ".tar.gz");
    fs::create_directory(prefix);
    run_ok({"tar", "-xf", archive, "-C", prefix, "--strip-components=1"});
    expect_working(prefix);
}

TEST_F(Install, FromTheDebianPackage) {
    if (!exists("/etc/debian_version")) {
        skip("not a Debian system");
    }
    require_tool("dpkg-shlibdeps");
    std::string package = make_package("DEB", ".deb");
    EXPECT_THAT(run_ok({"dpkg-deb", "--field", package, "Depends"}).out, HasSubstr("libglib2.0"));

    const char *script = R"(
        dpkg --install "$0" >&2
        "$@" >&2
        /usr/bin/perfmap resolve
        dpkg --purge perfmap >&2
        test ! -e /usr/bin/perfmap)";
    Args record = perf_record("perf.data", {"-g", "--"}) +
                  jdk.java({"-agentpath:libperfmap.so", "Spin", "500"});
    Result result = run_on_scratch_system(Args{"sh", "-ec", script, package} + record,
                                          {.directory = dir.path()});
    ASSERT_EQ(result.status, 0) << result;
    expect_java_stacks(result.out);
}

TEST_F(Install, FromAGitUrlWithoutTestDependencies) {
    if (!exists(source_path(".git"))) {
        skip("the source is not a git checkout");
    }
    std::string clone = dir / "clone";
    run_ok({require_tool("git"), "clone", "--quiet", "file://" + source_path(""), clone});
    run_ok({"cmake", "-S", clone, "-B", clone + "/build", "-DBUILD_TESTING=OFF"},
           {.env = {"CXX=/bin/false"}});
    run_ok({"cmake", "--build", clone + "/build", "--parallel", "2"}, {.timeout = 800});
    install(clone + "/build");
    fs::remove_all(clone);
    expect_working(prefix);
}
