// Runs the programs that InlinedPrograms.java writes, and scores profiles of them. The benchmark
// uses this too.
#pragma once

#include "support/support.h"

#include <algorithm>
#include <csignal>
#include <map>

namespace inlining {

// Shares of the time, averaged over a program's cases. The rest is `[inlined code]`.
struct Score {
    double right = 0, wrong = 0;
    std::string details; // of each case, for failure messages
};

inline std::ostream &operator<<(std::ostream &stream, const Score &score) {
    return stream << score.details;
}

// The program's innermost method in a stack, with a question mark when `[inlined code]` follows.
inline std::string blamed_in(const Stack &stack) {
    const std::string prefix = "Program.";
    std::string blamed;
    for (size_t i = 0; i < stack.frames.size(); i++) {
        const std::string &frame = stack.frames[i];
        if (frame.rfind(prefix, 0) == 0) {
            blamed = frame.substr(prefix.size(), frame.find("_[") - prefix.size());
            bool is_withheld =
                i + 1 < stack.frames.size() && stack.frames[i + 1] == "[inlined code]";
            blamed += is_withheld ? "?" : "";
        }
    }
    return blamed;
}

// A heavy method is right up to the share in its name. All other blame is wrong, also the hundredth
// that light methods really take.
inline Score score(const Folded &profile) {
    std::map<std::string, std::map<std::string, double>> cases;
    for (const Stack &stack : profile.stacks) {
        for (const std::string &frame : stack.frames) {
            if (frame.rfind("Program.entry", 0) == 0) {
                cases[frame.substr(0, frame.find("_["))][blamed_in(stack)] += stack.weight;
            }
        }
    }
    if (cases.empty()) {
        throw std::runtime_error("the profile has no case of the program");
    }
    Score all;
    for (const auto &[entry, methods] : cases) {
        double total = 0;
        for (const auto &method : methods) {
            total += method.second;
        }
        for (const auto &[name, weight] : methods) {
            double share = weight / total;
            if (share >= 0.03) {
                all.details += entry + " " + name + " " + std::to_string(share) + "\n";
            }
            if (name.back() == '?') {
                continue;
            }
            double due = name.rfind("heavy", 0) == 0 ? std::stod(split(name, '_')[2]) / 100 : 0;
            all.right += std::min(share, due) / cases.size();
            all.wrong += std::max(share - due, 0.0) / cases.size();
        }
    }
    return all;
}

// The classes of one seed's program.
class Program {
  public:
    explicit Program(int seed) : seed_(seed) {
        Jdk jdk = require_jdk(8);
        run_ok(jdk.java({"InlinedPrograms", std::to_string(seed), dir_ / "Program.java"}));
        run_ok({jdk.tool("javac"), "-J-XX:TieredStopAtLevel=1", "-g", dir_ / "Program.java"});
    }

    // Each case is compiled by C2 alone, soon, and as one piece. Under G1 its counted loops poll
    // for safepoints, and under the parallel collector they do not.
    Args command(const Jdk &jdk, const Args &flags) const {
        Args all{jdk.tool("java"),
                 "-Xbatch",
                 "-XX:-TieredCompilation",
                 "-XX:CompileThreshold=200",
                 "-Xmx64m",
                 seed_ % 2 == 1 ? "-XX:+UseG1GC" : "-XX:+UseParallelGC",
                 "-XX:CompileCommand=quiet"};
        for (const char *methods : {"entry*", "opaque", "drive"}) {
            all.push_back(std::string("-XX:CompileCommand=dontinline,Program::") + methods);
        }
        for (const char *methods : {"heavy*", "light*", "via*", "repeat*"}) {
            all.push_back(std::string("-XX:CompileCommand=inline,Program::") + methods);
        }
        return all + flags + Args{"-cp", dir_.path(), "Driver"};
    }

  private:
    int seed_;
    TempDir dir_;
};

// A JVM that prints "round N" as it works, and ends when it has input.
class Running {
  public:
    explicit Running(const Args &command) : jvm(command) {
        jvm.wait_for("round 3\n");
    }

    void await_rounds(size_t count) {
        std::string out = jvm.out();
        size_t done = std::count(out.begin(), out.end(), '\n');
        jvm.wait_for("round " + std::to_string(done + count) + "\n");
    }

    // `perfmap record` for that many rounds.
    Folded record(size_t rounds, const Args &options = {}) {
        Process recorder(Args{perfmap(), "record", "-p", jvm.pid_text(), "--format", "folded", "-o",
                              dir / "folded"} +
                         options);
        recorder.wait_for("sampling until");
        await_rounds(rounds);
        recorder.signal(SIGINT);
        Result result = recorder.wait();
        if (result.status != 0) {
            throw std::runtime_error(result.err);
        }
        summary = result.err;
        return Folded(read_file(dir / "folded"));
    }

    Result finish() {
        jvm.write("\n");
        return jvm.wait();
    }

    Process jvm;
    TempDir dir;
    std::string summary; // of the latest recording
};

} // namespace inlining
