// The portable archive for this processor, in roots that have nothing else to offer it.
#include "support/support.h"

#include <sys/utsname.h>

namespace {

class Archive : public testing::Test {
  protected:
    void SetUp() override {
        require_root();
        utsname machine{};
        uname(&machine);
        std::string name = std::string("perfmap-" PERFMAP_VERSION "-linux-") + machine.machine;
        std::string archive = require_file(source_path("build/dist/" + name + ".tar.gz"));
        // A path that a loader's search list cannot hold.
        top = dir / "un;packed: here";
        dir.write("un;packed: here/proc/.keep", "");
        run_ok({"tar", "--extract", "--strip-components=1", "--file", archive, "--directory", top});
    }

    // Runs the command in `root`, after the shell commands `mounts`, which stay private.
    static Result run_in(const std::string &root, const std::string &mounts, const Args &command) {
        std::string script =
            "mount --rbind /proc \"$0/proc\" && " + mounts + " exec chroot \"$0\" \"$@\"";
        return run(Args{"unshare", "--mount", "sh", "-c", script, root} + command);
    }

    TempDir dir;
    std::string top;
};

TEST_F(Archive, RecordsAJvmInABareDebian11Root) {
    std::string root = require_file(cache_path("guests/debian-11"));
    std::string mounts =
        "mount -t tmpfs tmp \"$0/tmp\" && mkdir \"$0/tmp/perfmap\" \"$0/tmp/classes\" "
        "&& mount --bind '" +
        top + "' \"$0/tmp/perfmap\" && mount --bind '" + workload_classes() +
        "' \"$0/tmp/classes\" &&";
    Result result =
        run_in(root, mounts,
               {"/tmp/perfmap/bin/perfmap", "record", "-F", "999", "-o", "/proc/self/fd/1",
                "--format", "folded", "--", "/bin/busybox", "sh", "-c",
                "exec /usr/lib/jvm/java-11-openjdk-*/bin/java -cp /tmp/classes Spin 1000 >&2"});
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_GT(Folded(result.out).share("Spin.work"), 0.5) << result;
}

TEST_F(Archive, RecordsAJvmFromARootWithoutGlibc) {
    Process jvm(default_jdk().java({"Spin", "60000"}));
    jvm.wait_for("ready");
    Result result = run_in(top, "",
                           {"/bin/perfmap", "record", "-p", jvm.pid_text(), "-F", "999", "-d", "1",
                            "--format", "folded"});
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_GT(Folded(result.out).share("Spin.work"), 0.5) << result;
}

TEST_F(Archive, CarriesTheTermsOfItsLibraries) {
    for (const char *package : {"libc6", "libglib2.0-0", "libelf1", "libcurl4", "libiberty-dev"}) {
        EXPECT_NE(read_file(top + "/share/doc/perfmap/licences/" + package), "") << package;
    }
}

} // namespace
