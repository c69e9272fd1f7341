// A JVM to attach to and record: tests/workloads/LiveService.java.
#pragma once

#include "support/cgroup.h"
#include "support/support.h"

#include <glib.h>
#include <memory>

// How a JVM is started: by itself, or through programs that end in exec or fork one child.
struct Launch {
    Args flags;
    Args commands;          // LiveService's arguments
    Args wrapper;           // goes before java
    bool contained = false; // in container.sh
    std::string setup;      // for container.sh
    Args outside;           // goes before the container
};

class Service {
  public:
    explicit Service(const Jdk &jdk, const Launch &launch = {});

    // The JVM's id on the host.
    pid_t pid() const {
        return pid_;
    }
    std::string pid_text() const {
        return std::to_string(pid_);
    }
    // Runs a command, which shows that the JVM is alive and well.
    void tell(const std::string &command);
    bool has_agent_thread() const;
    // The names in a directory of the JVM's that perfmap could have made.
    std::vector<std::string> leftovers(const std::string &directory = "/tmp") const;

    TempDir root;
    Process process;

  private:
    pid_t pid_;
    bool contained_;
    int told_ = 0;
};

bool has_thread(pid_t pid, const std::string &prefix);
// The paths of a process's descriptors, one on each line.
std::string open_files(pid_t pid);

// Runs the following command, given by its path, with no program on PATH.
Args without_perf();
// Runs the following command as the user and group 65534.
Args as_nobody();
// A copy of the tool and the agent that anyone can run. Returns the tool's path.
std::string install_for_all(const TempDir &directory);

// `perfmap record` in the background, without -d or a command. It is sampling once the constructor
// returns.
class Recorder {
  public:
    explicit Recorder(const Args &arguments, const Args &wrapper = {});
    // Waits until the JVM has used this much more CPU time.
    static void let_run(pid_t jvm, double seconds);
    // Ends it with Ctrl-C's signal, or waits for its own end. It must succeed.
    Folded interrupt();
    Folded wait();

    TempDir dir;
    Process process;
    Result result;
};

// Records `service` for some CPU time of its own.
Folded record(const Service &service, const Args &options = {});

std::string shell_words(const Args &command);
// The paths in a directory, sorted.
std::vector<std::string> files_in(const std::string &directory);
// In a profile with --threads, the spinning thread's stacks run from its start to `method`.
void expect_whole_stacks(const Folded &profile, const std::string &method = "LiveService.first");
// The JVM lives, without the agent or its files.
void expect_as_found(Service &service);

// Cases in which the JDK's version plays no part.
class RecordOnce : public testing::Test {
  protected:
    void SetUp() override {
        require_perf();
        jdk = default_jdk();
    }

    Jdk jdk;
    TempDir dir;
};
