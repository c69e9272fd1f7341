#include "e2e/live/service.h"

#include "support/cpu.h"

#include <csignal>
#include <filesystem>
#include <set>
#include <unistd.h>

namespace fs = std::filesystem;

namespace {

Args command_of(const Jdk &jdk, const Launch &launch, const std::string &root) {
    // A loop that was inlined before the agent came may show only as [inlined code].
    Args arguments = Args{"-XX:+UseSerialGC", "-Xmx256m", "-XX:CompileCommand=quiet",
                          "-XX:CompileCommand=dontinline,LiveService::first",
                          "-XX:CompileCommand=dontinline,LiveService::second"} +
                     launch.flags + Args{"LiveService"} + launch.commands;
    if (!launch.contained) {
        return launch.outside + launch.wrapper + jdk.java(arguments);
    }
    require_root();
    return launch.outside +
           Args{"unshare",
                "--mount",
                "--pid",
                "--fork",
                "--kill-child",
                "sh",
                source_path("tests/e2e/live/container.sh"),
                root,
                jdk.home,
                workload_classes(),
                launch.setup} +
           launch.wrapper + Args{"/jdk/bin/java", "-cp", "/classes"} + arguments;
}

std::string proc(pid_t pid, const std::string &name) {
    return "/proc/" + std::to_string(pid) + "/" + name;
}

pid_t find_jvm(pid_t pid) {
    while (!has_thread(pid, "VM Thread")) {
        pid = std::stoi(read_file(proc(pid, "task/" + std::to_string(pid) + "/children")));
    }
    return pid;
}

} // namespace

bool has_thread(pid_t pid, const std::string &prefix) {
    std::error_code gone;
    for (const auto &task : fs::directory_iterator(proc(pid, "task"), gone)) {
        g_autofree char *name = nullptr;
        if (g_file_get_contents((task.path() / "comm").c_str(), &name, nullptr, nullptr) != 0 &&
            g_str_has_prefix(name, prefix.c_str()) != 0) {
            return true;
        }
    }
    return false;
}

std::string open_files(pid_t pid) {
    std::string paths;
    for (const std::string &link : files_in(proc(pid, "fd"))) {
        std::error_code closed;
        paths += fs::read_symlink(link, closed).string() + "\n";
    }
    return paths;
}

Service::Service(const Jdk &jdk, const Launch &launch)
    : process(command_of(jdk, launch, root.path())), contained_(launch.contained) {
    process.wait_for(launch.commands.empty() ? "ready" : "done " + launch.commands.back());
    pid_ = find_jvm(process.pid());
}

void Service::tell(const std::string &command) {
    std::string mark = "mark" + std::to_string(++told_) + ".";
    process.write(command + "\n" + mark + "\n");
    process.wait_for("done " + mark);
}

bool Service::has_agent_thread() const {
    return has_thread(pid_, "perfmap-agent");
}

std::vector<std::string> Service::leftovers(const std::string &directory) const {
    std::string id = contained_ ? "1" : pid_text();
    std::vector<std::string> names;
    for (const auto &entry : fs::directory_iterator(proc(pid_, "root" + directory))) {
        std::string name = entry.path().filename();
        if (contains(name, "perf-" + id + ".") || name == ".attach_pid" + id ||
            (contained_ && contains(name, "libperfmap"))) {
            names.push_back(name);
        }
    }
    return names;
}

Args as_nobody() {
    require_root();
    return {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
}

std::string install_for_all(const TempDir &directory) {
    fs::permissions(directory.path(), fs::perms::others_exec, fs::perm_options::add);
    fs::copy(perfmap(), directory.path());
    fs::copy(agent(), directory.path());
    return directory / "perfmap";
}

Args without_perf() {
    return {require_tool("env"), "PATH=/nonexistent"};
}

Recorder::Recorder(const Args &arguments, const Args &wrapper)
    : process((require_perf(), wrapper + without_perf() +
                                   Args{perfmap(), "record", "-o", dir / "out.folded"} +
                                   arguments)) {
    process.wait_for("sampling until");
}

void Recorder::let_run(pid_t jvm, double seconds) {
    double goal = cpu_seconds(jvm) + seconds;
    ASSERT_TRUE(wait_until([&] { return cpu_seconds(jvm) >= goal; }));
}

Folded Recorder::interrupt() {
    process.signal(SIGINT);
    return wait();
}

Folded Recorder::wait() {
    result = process.wait();
    if (result.status != 0) {
        throw std::runtime_error("record failed: " + result.err);
    }
    return Folded(read_file(dir / "out.folded"));
}

Folded record(const Service &service, const Args &options) {
    Recorder recorder(Args{"-p", service.pid_text(), "-F", "999"} + options);
    Recorder::let_run(service.pid(), 0.3);
    return recorder.interrupt();
}

std::vector<std::string> files_in(const std::string &directory) {
    std::set<std::string> paths;
    for (const auto &entry : fs::directory_iterator(directory)) {
        paths.insert(entry.path());
    }
    return {paths.begin(), paths.end()};
}

void expect_whole_stacks(const Folded &profile, const std::string &method) {
    // The last thread of a process frees its memory, and has no user stack by then.
    Folded spinner = profile.where([](const Stack &stack) {
        return stack.has("[a-spinning-thread-with-a-long-name]") && !stack.has("do_exit");
    });
    EXPECT_GE(spinner.share([](const Stack &stack) {
        return stack.has("JavaCalls::call_helper") && stack.has("java.lang.Thread.run");
    }),
              0.99)
        << profile;
    // The rest is the loop around it.
    EXPECT_GT(spinner.share(method), 0.95) << profile;
}

std::string shell_words(const Args &command) {
    std::string text;
    for (const std::string &word : command) {
        g_autofree char *quoted = g_shell_quote(word.c_str());
        text += std::string(quoted) + " ";
    }
    return text;
}

void expect_as_found(Service &service) {
    EXPECT_THAT(service.leftovers(), testing::IsEmpty());
    EXPECT_TRUE(wait_until([&] { return !service.has_agent_thread(); }));
    service.tell("nothing");
}
