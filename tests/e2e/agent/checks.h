// What the agent's tests share.
#pragma once

#include "support/support.h"

#include <memory>

#include "jit/jit.h"

struct MapLine {
    uint64_t start = 0, size = 0;
    std::string name;
};

// The lines by address. Fails the test on a malformed line or an overlap.
std::vector<MapLine> read_map(const std::string &path);
// Waits until the file exists and holds `text`.
[[nodiscard]] bool gets(const std::string &path, const std::string &text);

// A journal, through the product's reader.
struct Journal {
    explicit Journal(const std::string &path);

    // The frames at an address, outermost first, as `name:line`; the time defaults to the present.
    std::vector<std::string> frames(uint64_t address, uint64_t time = now()) const;
    // Those of each code that has had the address, joined by semicolons.
    std::vector<std::string> methods_ever_at(uint64_t address) const;
    std::string warnings() const;
    static uint64_t now();

    std::unique_ptr<pm_jit, decltype(&pm_jit_free)> jit{nullptr, pm_jit_free};
};

// The line of a workload's source that holds `mark`.
std::string line_of(const std::string &workload, const std::string &mark);
// Loads a library with jattach, and returns Agent_OnAttach's result.
int load_agent(pid_t pid, const std::string &options = "", const std::string &library = agent());
// The flag that loads libpeer_agent.so.
std::string peer_agent(const std::string &options);
// The ids of the threads whose Linux name begins with `prefix`.
std::vector<pid_t> threads_named(pid_t pid, const std::string &prefix);
// Waits for the first, because such a thread names itself only once it runs.
size_t count_clock_threads(const Process &jvm);
// Waits until Turmoil has finished `count` more rounds.
void await_rounds(Process &turmoil, size_t count);

// Of the samples on Churn's or Turmoil's numbered threads, how many are in a class with the same
// number, and how many in one with another.
struct Verdict {
    uint64_t total = 0, right = 0, wrong = 0;
};
Verdict judge(const Folded &by_thread, const std::string &thread, const std::string &type);

// A `perf record` of a running JVM, which is sampling once the constructor returns.
class AttachedPerf : public Process {
  public:
    AttachedPerf(const Process &jvm, const std::string &output, const Args &flags);
    // It must have succeeded.
    void finish();
};
