// Running other programs.
#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <sys/types.h>
#include <vector>

namespace support {

// A command line, or a part of one. Parts are joined with `+`.
struct Args : std::vector<std::string> {
    using vector::vector;
};
Args operator+(Args left, const Args &right);

struct RunOptions {
    std::string input;     // Standard input.
    Args env;              // "NAME=value" sets a variable, "NAME" removes it.
    std::string directory; // The working directory, if not the test's own.
    double timeout = 300;  // Seconds, for each wait.
};

struct Result {
    int status = 0; // The exit status, or 128 plus the fatal signal.
    std::string out;
    std::string err;
    double wall = 0;   // Seconds.
    double cpu = 0;    // Seconds, with the children that it waited for.
    long peak_kib = 0; // Resident memory of the largest among those.
};
std::ostream &operator<<(std::ostream &stream, const Result &result);

// Runs a command to its end. Throws if it times out.
Result run(const Args &command, const RunOptions &options = {});
// The same, but also throws unless the status is 0.
Result run_ok(const Args &command, const RunOptions &options = {});

// Polls `condition`. False if it does not hold within `timeout` seconds.
[[nodiscard]] bool wait_until(const std::function<bool()> &condition, double timeout = 120);

// "/tmp/perf-PID.map" and "/tmp/perf-PID.journal".
std::string map_path(pid_t pid);
std::string journal_path(pid_t pid);
// Has what a JVM leaves in /tmp removed when the test program ends. Process does this for itself
// and for the descendants that it sees while it is waited for.
void remove_files_at_exit(pid_t pid);

// A program in the background, in a process group of its own, with a pipe as standard input.
// The destructor kills it and its descendants.
class Process {
  public:
    explicit Process(const Args &command, const RunOptions &options = {});
    ~Process();
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;

    pid_t pid() const {
        return pid_;
    }
    std::string pid_text() const {
        return std::to_string(pid_);
    }
    // Those that have been seen so far, oldest first.
    const std::vector<pid_t> &descendants();
    bool running() const;
    // What it has written so far.
    std::string out() const;
    std::string err() const;

    void write(const std::string &text) const;
    void close_input();
    void signal(int number) const;
    // Waits until `text` is in its stdout or stderr. Throws if it ends or times out first.
    void wait_for(const std::string &text);
    // Closes its input and waits for its end. Throws if it times out.
    Result wait();

  private:
    bool ends_within(int milliseconds) const;
    void note_children_of(pid_t parent);
    [[noreturn]] void fail(const std::string &problem) const;

    std::string command_;
    double timeout_;
    double started_ = 0;
    pid_t pid_ = -1;
    int pidfd_ = -1;
    int in_ = -1;
    int out_;
    int err_;
    bool reaped_ = false;
    Result result_;
    std::vector<pid_t> descendants_;
};

} // namespace support
