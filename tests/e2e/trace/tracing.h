// What the tests of tracing share.
#pragma once

#include <map>

#include "support/support.h"

struct TableRow {
    uint64_t calls = 0, exceptions = 0;
    double total = 0, p50 = 0, p90 = 0, p99 = 0, max = 0; // Seconds.
};

// The table in the output of `perfmap trace`, by method.
struct Table : std::map<std::string, TableRow> {
    explicit Table(const Result &result);
    // "CALLS/EXCEPTIONS", or "none" without such a row.
    std::string counts(const std::string &method) const;
};

Args trace(const Args &arguments);
// The number after `label` in `text`. Throws if there is none.
uint64_t number_after(const std::string &text, const std::string &label);

// TraceCalls, taking its steps from the test.
class Calls : public Process {
  public:
    explicit Calls(const Args &java);
    // Runs a step, and returns what it printed.
    std::string step(const std::string &name);
    bool is_rewritten();

  private:
    int steps_ = 0;
};

// A `perfmap trace` of a running JVM that has begun.
class Tracer : public Process {
  public:
    Tracer(const Process &jvm, const Args &arguments);
    // Ends it as Ctrl-C does.
    Result finish();
};
