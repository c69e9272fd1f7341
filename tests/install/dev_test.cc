// tools/dev on a machine that has nothing but a shell.
#include "support/support.h"

namespace {

class BareMachine : public testing::Test {
  protected:
    void SetUp() override {
        for (const char *name : {"bash", "dirname", "env", "grep", "readlink", "uname"}) {
            std::filesystem::create_symlink(require_tool(name), bin / name);
        }
    }

    void add_program(const std::string &name, const std::string &script) {
        std::filesystem::permissions(bin.write(name, "#!/bin/sh\n" + script + "\n"),
                                     std::filesystem::perms::owner_all);
    }

    Result demo() {
        return run({source_path("tools/dev"), "demo"}, {.env = {"PATH=" + bin.path()}});
    }

    TempDir bin;
};

} // namespace

TEST_F(BareMachine, WithoutAptGetsAListOfWhatToInstall) {
    Result result = demo();
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("glib-2.0 (Debian's package is libglib2.0-dev)"));
    EXPECT_THAT(result.err, Not(HasSubstr("gtest")));
}

TEST_F(BareMachine, WithAptIsToldWhatIsInstalled) {
    if (!exists("/etc/debian_version")) {
        skip("not a Debian system");
    }
    add_program("sudo", R"(exec "$@")");
    add_program("apt-get", R"(echo "apt-get $*"; test "$1" = update)");
    add_program("cmake", "");
    Result result = demo();
    EXPECT_NE(result.status, 0) << "it went on although apt-get failed";
    EXPECT_THAT(result.err, testing::ContainsRegex("installing [^\n]*libglib2.0-dev"));
    EXPECT_THAT(result.err, testing::ContainsRegex("apt-get install [^\n]*libglib2.0-dev"));
    EXPECT_THAT(result.err, Not(HasSubstr(" cmake ")));
}
