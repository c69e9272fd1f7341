// Workloads whose right answers are known, and recordings of them.
#pragma once

#include "support/support.h"

// tests/workloads/Problems.java with these JVM flags, playing these scenes at once.
Args problems(const Args &flags, const Args &scenes = {});

// A workload that has printed "ready", and plays a line of scenes when told to.
class Stage {
  public:
    explicit Stage(const Args &command, const RunOptions &options = {});
    // Returns when they are over.
    void play(const std::string &scenes);
    // Whether anything of the agent's events is left in it: a thread, or shared memory.
    bool has_events() const;

    Process process;
    pid_t pid; // the JVM's

  private:
    int lines_ = 0;
};

// A run of `perfmap record`, which saves its recording.
class Capture {
  public:
    // Records the command to its end.
    Capture(const Args &options, const Args &command, const RunOptions &run_options = {});
    // Attaches, and returns once it is sampling. `tool` is the command line of perfmap.
    Capture(const Args &options, const Stage &stage, const Args &tool = {perfmap()});
    // Ends an attached one.
    void finish();
    Folded event(const std::string &name, const Args &options = {}) const;

    TempDir dir;
    Process process;
    Result result;
};

// The amount that the workload has printed last for a method.
double truth(const std::string &output, const std::string &method);
// The profile has that amount under the method, within 10%.
void expect_truth(const Folded &profile, const std::string &output, const std::string &method);
// The heaviest stack.
Stack heaviest(const Folded &profile);
