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
    explicit Profile(unsigned detail = PM_DETAIL_KINDS | PM_DETAIL_LINES | PM_DETAIL_EVENTS)
        : profile_(std::make_shared<Owner>(pm_profile_new(detail), pm_profile_free)) {
    }

    // Starts an event, which gets the samples that are added from now on. Each weighs `weight`.
    Profile &event(const char *name, pm_period_unit unit = PM_PERIOD_SAMPLES, uint64_t weight = 1) {
        bool is_cpu = g_str_has_prefix(name, "cpu");
        pm_profile_event added = {.name = name,
                                  .unit = unit,
                                  .period = is_cpu ? 10000000 : weight,
                                  .period_unit = is_cpu ? PM_PERIOD_NANOSECONDS : unit,
                                  .elapsed = unit == PM_PERIOD_NANOSECONDS && !is_cpu};
        pm_profile_add_event(get(), &added);
        weight_ = weight;
        return *this;
    }

    Profile &weigh(uint64_t weight) {
        weight_ = weight;
        return *this;
    }

    Profile &add(const Path &path, uint64_t samples, uint32_t thread = 0, uint64_t time = 0) {
        pm_count count = {.node = PM_ROOT, .thread = thread, .event = last_event()};
        for (const Frame &frame : path) {
            pm_frame_spec spec = {frame.name.c_str(), frame.file, frame.module,
                                  frame.line,         frame.kind, frame.tier};
            count.node = pm_profile_add_node(get(), count.node, pm_profile_add_frame(get(), &spec));
        }
        count.samples = samples;
        count.weight = samples * weight_;
        pm_profile_add_count(get(), count, time);
        return *this;
    }

    // As folded text with weights in place of counts.
    Profile &uncounted() {
        pm_profile_event_at(get(), last_event())->uncounted = true;
        return *this;
    }

    uint32_t thread(uint32_t pid, uint32_t tid, const std::string &name, const char *service = "",
                    const char *container = "") const {
        pm_thread added = {.pid = pid, .tid = tid};
        added.process_name = pm_profile_add_string(get(), "java");
        added.name = pm_profile_add_string(get(), name.c_str());
        added.service = pm_profile_add_string(get(), service);
        added.container = pm_profile_add_string(get(), container);
        return pm_profile_intern_thread(get(), &added);
    }

    pm_profile *get() const {
        return profile_->get();
    }

    pm_profile *assessed() const {
        last_event();
        pm_profile_assess(get());
        return get();
    }

    // Hands the profile over to the caller.
    pm_profile *release() {
        pm_profile *raw = assessed();
        static_cast<void>(profile_->release());
        return raw;
    }

    std::string write(const char *format, pm_report report = {}) const {
        report.profile = assessed();
        TempDir dir;
        g_autoptr(pm_sink) sink = pm_sink_open((dir / "out").c_str(), nullptr);
        pm_format_named(format)->write(&report, sink);
        EXPECT_TRUE(pm_sink_commit(sink, nullptr));
        return read_file(dir / "out");
    }

    std::string compare(const char *format, const Profile &before, unsigned top = 0) const {
        return write(format, {.baseline = before.assessed(), .names = {"new", "old"}, .top = top});
    }

  private:
    using Owner = std::unique_ptr<pm_profile, void (*)(pm_profile *)>;

    // Without a call of `event`, there is one of plain samples without a name.
    uint16_t last_event() const {
        if (get()->events->len == 0) {
            pm_profile_event plain = {.name = "", .unit = PM_PERIOD_SAMPLES};
            pm_profile_add_event(get(), &plain);
        }
        return static_cast<uint16_t>(get()->events->len - 1);
    }

    std::shared_ptr<Owner> profile_;
    uint64_t weight_ = 1;
};
