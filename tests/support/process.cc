#include "support/process.h"

#include <algorithm>
#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <glib.h>
#include <iostream>
#include <poll.h>
#include <set>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"

namespace support {
namespace {

constexpr int POLL_MILLISECONDS = 25;

double now() {
    return static_cast<double>(g_get_monotonic_time()) / G_USEC_PER_SEC;
}

double seconds(const timeval &time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / G_USEC_PER_SEC;
}

int checked(long result, const char *call) {
    if (result < 0) {
        throw std::runtime_error(std::string(call) + ": " + g_strerror(errno));
    }
    return static_cast<int>(result);
}

// Output goes to a file in memory, so that a child never blocks on a reader.
int open_capture() {
    int fd = checked(memfd_create("output", MFD_CLOEXEC), "memfd_create");
    fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

std::string path_of(int fd) {
    return "/proc/self/fd/" + std::to_string(fd);
}

std::string tail(const std::string &text) {
    constexpr size_t LIMIT = 4000;
    return text.size() > LIMIT ? "..." + text.substr(text.size() - LIMIT) : text;
}

char **environment_with(const Args &changes) {
    char **env = g_get_environ();
    for (const std::string &change : changes) {
        size_t equals = change.find('=');
        env = equals == std::string::npos ? g_environ_unsetenv(env, change.c_str())
                                          : g_environ_setenv(env, change.substr(0, equals).c_str(),
                                                             change.c_str() + equals + 1, TRUE);
    }
    return env;
}

void prepare_child(void *) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A shell ignores the first two in its background jobs, and that is inherited.
    for (int number : {SIGINT, SIGQUIT, SIGPIPE}) {
        std::signal(number, SIG_DFL);
    }
}

struct Leftovers {
    std::set<pid_t> pids;

    ~Leftovers() {
        for (pid_t pid : pids) {
            std::string id = std::to_string(pid);
            // A live process has taken the pid over. A zombie has no executable.
            if (exists("/proc/" + id + "/exe")) {
                continue;
            }
            for (const std::string &path :
                 {map_path(pid), journal_path(pid), "/tmp/jit-" + id + ".dump",
                  "/tmp/.java_pid" + id, "/tmp/.attach_pid" + id}) {
                unlink(path.c_str());
            }
        }
    }
} leftovers;

} // namespace

Args operator+(Args left, const Args &right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

std::ostream &operator<<(std::ostream &stream, const Result &result) {
    return stream << "status " << result.status << "\nstdout:\n"
                  << tail(result.out) << "\nstderr:\n"
                  << tail(result.err);
}

Result run(const Args &command, const RunOptions &options) {
    return Process(command, options).wait();
}

Result run_ok(const Args &command, const RunOptions &options) {
    Result result = run(command, options);
    if (result.status != 0) {
        throw std::runtime_error(join(command, " ") + ": status " + std::to_string(result.status) +
                                 "\n" + tail(result.out) + tail(result.err));
    }
    return result;
}

bool wait_until(const std::function<bool()> &condition, double timeout) {
    double deadline = now() + timeout;
    while (!condition()) {
        if (now() > deadline) {
            return false;
        }
        poll(nullptr, 0, POLL_MILLISECONDS);
    }
    return true;
}

std::string map_path(pid_t pid) {
    return "/tmp/perf-" + std::to_string(pid) + ".map";
}

std::string journal_path(pid_t pid) {
    return "/tmp/perf-" + std::to_string(pid) + ".journal";
}

void remove_files_at_exit(pid_t pid) {
    leftovers.pids.insert(pid);
}

Process::Process(const Args &command, const RunOptions &options)
    : command_(join(command, " ")), timeout_(options.timeout), out_(open_capture()),
      err_(open_capture()) {
    std::signal(SIGPIPE, SIG_IGN);
    std::vector<const char *> argv;
    for (const std::string &argument : command) {
        argv.push_back(argument.c_str());
    }
    argv.push_back(nullptr);
    g_auto(GStrv) env = environment_with(options.env);
    const char *directory = options.directory.empty() ? nullptr : options.directory.c_str();
    auto flags = GSpawnFlags(G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH_FROM_ENVP);
    g_autoptr(GError) error = nullptr;
    started_ = now();
    if (!g_spawn_async_with_pipes_and_fds(directory, argv.data(), env, flags, prepare_child,
                                          nullptr, -1, out_, err_, nullptr, nullptr, 0, &pid_, &in_,
                                          nullptr, nullptr, &error)) {
        throw std::runtime_error(error->message);
    }
    pidfd_ = checked(syscall(SYS_pidfd_open, pid_, 0), "pidfd_open");
    remove_files_at_exit(pid_);
    write(options.input);
}

Process::~Process() {
    if (std::uncaught_exceptions() > 0 && !reaped_ && !running()) {
        // That may be why the test is failing.
        std::cerr << command_ << " had ended:\n" << std::ifstream(path_of(err_)).rdbuf() << "\n";
        std::cerr.clear();
    }
    if (!reaped_) {
        // Only those that are descendants now: an earlier one's pid may have been reused.
        descendants_.clear();
        for (pid_t descendant : descendants()) {
            kill(descendant, SIGKILL);
        }
        kill(-pid_, SIGKILL);
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    close_input();
    for (int fd : {pidfd_, out_, err_}) {
        close(fd);
    }
}

const std::vector<pid_t> &Process::descendants() {
    if (!reaped_) {
        note_children_of(pid_);
    }
    return descendants_;
}

void Process::note_children_of(pid_t parent) {
    std::string tasks = "/proc/" + std::to_string(parent) + "/task/";
    g_autoptr(GDir) directory = g_dir_open(tasks.c_str(), 0, nullptr);
    while (const char *task = directory ? g_dir_read_name(directory) : nullptr) {
        std::ifstream children(tasks + task + "/children");
        for (pid_t child = 0; children >> child;) {
            if (std::count(descendants_.begin(), descendants_.end(), child) == 0) {
                descendants_.push_back(child);
                remove_files_at_exit(child);
            }
            note_children_of(child);
        }
    }
}

bool Process::ends_within(int milliseconds) const {
    pollfd ended{pidfd_, POLLIN, 0};
    return poll(&ended, 1, milliseconds) > 0;
}

bool Process::running() const {
    return !ends_within(0);
}

std::string Process::out() const {
    return read_file(path_of(out_));
}

std::string Process::err() const {
    return read_file(path_of(err_));
}

void Process::write(const std::string &text) const {
    for (size_t done = 0; done < text.size();) {
        ssize_t written = ::write(in_, text.data() + done, text.size() - done);
        if (written < 0) {
            return; // It has stopped reading, which its result will show.
        }
        done += static_cast<size_t>(written);
    }
}

void Process::close_input() {
    if (in_ >= 0) {
        close(in_);
        in_ = -1;
    }
}

void Process::signal(int number) const {
    if (!reaped_) {
        kill(pid_, number);
    }
}

void Process::fail(const std::string &problem) const {
    throw std::runtime_error(command_ + ": " + problem + "\n" + tail(out()) + tail(err()));
}

void Process::wait_for(const std::string &text) {
    auto printed = [&] { return contains(out(), text) || contains(err(), text); };
    bool settled = wait_until([&] { return printed() || !running(); }, timeout_);
    descendants();
    if (!printed()) {
        fail((settled ? "ended without printing " : "timed out before printing ") + text);
    }
}

Result Process::wait() {
    if (reaped_) {
        return result_;
    }
    close_input();
    for (double deadline = now() + timeout_; !ends_within(POLL_MILLISECONDS); descendants()) {
        if (now() > deadline) {
            fail("timed out");
        }
    }
    result_.wall = now() - started_;
    int status = 0;
    rusage usage{};
    checked(wait4(pid_, &status, 0, &usage), "wait4");
    reaped_ = true;
    result_.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    result_.cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    result_.peak_kib = usage.ru_maxrss;
    result_.out = out();
    result_.err = err();
    return result_;
}

} // namespace support
