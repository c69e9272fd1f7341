// Small profiles made by hand, and what the writers make of them.
#pragma once

#include "output/output.h"
#include "support/support.h"

#include <memory>

struct Frame {
    std::string name;
    pm_frame_kind kind = PM_FRAME_NATIVE;
    uint32_t line = 0;
    uint8_t tier = 0;
    const char *file = nullptr;
    const char *module = nullptr;
};
using Path = std::vector<Frame>;

inline Frame java(const std::string &name, uint32_t line = 0) {
    return {name, PM_FRAME_COMPILED, line};
}

class Profile {
  public:
    explicit Profile(unsigned detail = PM_DETAIL_KINDS | PM_DETAIL_LINES)
        : profile_(pm_profile_new(detail), pm_profile_free) {
    }

    Profile &add(const Path &path, uint64_t samples, uint32_t thread = 0, uint64_t time = 0) {
        uint32_t node = PM_ROOT;
        for (const Frame &frame : path) {
            pm_frame_spec spec = {frame.name.c_str(), frame.file, frame.module,
                                  frame.line,         frame.kind, frame.tier};
            node = pm_profile_add_node(get(), node, pm_profile_add_frame(get(), &spec));
        }
        pm_profile_add_samples(get(), node, thread, time, samples, samples);
        return *this;
    }

    pm_profile *get() const {
        return profile_.get();
    }

    std::string write(const char *format, pm_report report = {}) const {
        pm_profile_assess(get());
        report.profile = get();
        TempDir dir;
        g_autoptr(pm_sink) sink = pm_sink_open((dir / "out").c_str(), nullptr);
        pm_format_named(format)->write(&report, sink);
        EXPECT_TRUE(pm_sink_commit(sink, nullptr));
        return read_file(dir / "out");
    }

    std::string compare(const char *format, const Profile &before, unsigned top = 0) const {
        pm_profile_assess(before.get());
        return write(format, {.baseline = before.get(), .names = {"new", "old"}, .top = top});
    }

  private:
    std::shared_ptr<pm_profile> profile_;
};
