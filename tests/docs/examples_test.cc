// Runs the ```sh blocks of each page in order, as one script. doc/development.md lists what the
// examples may rely on.
#include <optional>

#include "docs/manual.h"
#include "support/scratch_system.h"

namespace fs = std::filesystem;

namespace {

// Running these tasks from within a test would never end, so .ci/run has to be what runs them.
bool is_run_by_ci(const std::string &line) {
    std::vector<std::string> task = find_all("^(tools/dev (test|lint|fuzz|bench))", line);
    if (!task.empty()) {
        EXPECT_THAT(read_file(source_path(".ci/run")), HasSubstr(task[0]));
    }
    return !task.empty() || line.rfind(".ci/run", 0) == 0;
}

std::vector<std::string> blocks_of(const std::string &page) {
    return find_all("^ *```sh\n((?s).*?)^ *```", read_file(source_path(page)));
}

std::string script_of(const std::string &page) {
    // perf would take a pipe on its standard input for the recording.
    std::string script = "exec </dev/null\n";
    for (const std::string &line : split(join(blocks_of(page), ""))) {
        script += (is_run_by_ci(line) ? ":" : line) + "\n";
    }
    return script;
}

std::vector<std::string> pages_with_examples() {
    std::vector<std::string> pages;
    for (const std::string &page : manual_pages()) {
        if (!blocks_of(page).empty()) {
            pages.push_back(page);
        }
    }
    return pages;
}

std::string page_name(const testing::TestParamInfo<std::string> &info) {
    std::string name = fs::path(info.param).stem();
    std::replace(name.begin(), name.end(), '-', '_');
    return name;
}

class Examples : public testing::TestWithParam<std::string> {
  protected:
    bool mentions(const std::string &pattern) const {
        return !find_all("(" + pattern + ")", script).empty();
    }

    void provide_directory() {
        if (!mentions("tools/dev|cmake")) {
            fs::create_directory(work);
        } else if (exists(source_path(".git"))) {
            run_ok({require_tool("git"), "clone", "--quiet", source_path(""), work});
        } else {
            skip("the source is not a git checkout");
        }
        fs::copy(build_path("demo.jar"), work + "/app.jar");
    }

    void provide_commands() {
        std::string sudo = dir.write("bin/sudo", "#!/bin/sh\nexec env \"$@\"\n");
        fs::permissions(sudo, fs::perms::owner_all);
        env = {"PATH=" + dir / "bin:" + jdk.home + "/bin:" + g_getenv("PATH"), "AGENT=" + agent(),
               "HOME=" + dir.path()};
        // A page that installs perfmap uses what it has installed.
        if (!mentions("--install")) {
            fs::create_symlink(perfmap(), dir / "bin/perfmap");
            env.push_back("LD_LIBRARY_PATH=" + build_path(""));
        }
    }

    void provide_jvm() {
        jvm.emplace(Args{jdk.tool("java"), "-jar", work + "/app.jar", "900"});
        jvm->wait_for("open");
        env.push_back("PID=" + jvm->pid_text());
    }

    void provide_recording() {
        run_ok(perf_record(work + "/perf.data", {"-g", "--"}) +
               Args{jdk.tool("java"), agentpath(), "-jar", work + "/app.jar"});
    }

    std::string script = script_of(GetParam());
    Jdk jdk = default_jdk();
    TempDir dir;
    std::string work = dir / "work";
    Args env;
    std::optional<Process> jvm;
};

} // namespace

INSTANTIATE_TEST_SUITE_P(, Examples, testing::ValuesIn(pages_with_examples()), page_name);

TEST_P(Examples, Run) {
    require_perf();
    provide_directory();
    provide_commands();
    if (mentions("\\$PID")) {
        provide_jvm();
    }
    if (mentions("perf\\.data|perfmap resolve|perf (report|script)")) {
        provide_recording();
    }
    Args shell{"bash", "-e", "-x", "-o", "pipefail", dir.write("examples.sh", script)};
    RunOptions options{.env = env, .directory = work, .timeout = 800};
    bool may_install = mentions("sudo|--install|tools/dev");
    Result result = may_install ? run_on_scratch_system(shell, options) : run(shell, options);
    EXPECT_EQ(result.status, 0) << result;
    if (jvm) {
        EXPECT_TRUE(jvm->running()) << jvm->err();
    }
}
