// A made-up recording whose records go straight to a resolver.
#pragma once

#include <algorithm>
#include <map>

#include "support/support.h"

#include "resolve/resolver.h"
#include "unit/resolve/old_journal.h"

using Lines = std::map<std::string, uint64_t>;

constexpr uint64_t SECOND = 1000000000;

// Each stack of one of the profile's events, with its weight.
inline Lines lines_of(const pm_profile *profile, uint32_t event = 0) {
    Lines lines;
    for (guint i = 0; i < profile->counts->len; i++) {
        const pm_count &count = g_array_index(profile->counts, pm_count, i);
        if (count.event != event) {
            continue;
        }
        std::vector<std::string> names;
        for (uint32_t at = count.node; at != PM_ROOT;
             at = pm_tree_node(&profile->tree, at).parent) {
            names.insert(names.begin(),
                         pm_profile_spec(profile, pm_tree_node(&profile->tree, at).frame).name);
        }
        lines[join(names, ";")] += count.weight;
    }
    return lines;
}

inline std::string notes_of(const pm_profile *profile) {
    std::string notes;
    for (guint i = 0; i < profile->quality.notes->len; i++) {
        notes += static_cast<const char *>(g_ptr_array_index(profile->quality.notes, i));
    }
    return notes;
}

inline const pm_profile_event &shown_event(const pm_profile *profile) {
    return *pm_profile_event_at(profile, profile->shown);
}

inline std::string rooted(const std::string &frames) {
    return "java;[libstart.so];" + frames;
}

class Scene : public testing::Test {
  protected:
    using Profile = std::unique_ptr<pm_profile, void (*)(pm_profile *)>;

    // No live process has this PID.
    static constexpr uint32_t PID = 5000000;
    // In a library that is not at hand, and so may be a thread's root.
    static constexpr uint64_t START = 0x1010;
    static constexpr uint64_t CODE = 0x100000;

    ~Scene() override {
        pm_resolver_free(resolver);
        pm_recording_free(recording);
    }

    pm_event *add_event(const char *name, pm_period_unit unit = PM_PERIOD_NANOSECONDS) {
        pm_event added = {
            .name = const_cast<char *>(name), .unit = unit, .has_chains = true, .max_stack = 127};
        uint32_t index = pm_recording_add_event(recording, &added);
        return static_cast<pm_event *>(recording->events->pdata[index]);
    }

    // Starts a process with generated code: `names[i]` owns the 256 bytes from `at(i)` less 16.
    void start(const std::vector<std::string> &names) {
        std::string map = "1fff00 100 Interpreter\n";
        for (size_t i = 0; i < names.size(); i++) {
            g_autofree char *line =
                g_strdup_printf("%zx 100 %s\n", CODE + i * 256, names[i].c_str());
            map += line;
        }
        dir.write("perf-" + std::to_string(PID) + ".map", map);
        if (recording->events->len == 0) {
            add_event("cpu-clock");
        }
        options.jit_dir = dir.path().c_str();
        resolver = pm_resolver_new(recording, &options);
        rename(PID, PID, "java", true);
        map_code(PID, 0x1000, 0x1000, "/missing/libstart.so");
        map_code(PID, CODE, CODE, "//anon");
    }

    static uint64_t at(uint64_t index, uint64_t offset = 16) {
        return CODE + index * 256 + offset;
    }

    void add(pm_record_kind kind, uint32_t pid, uint32_t tid, pm_record record = {}) {
        record.kind = kind;
        record.pid = pid;
        record.tid = tid;
        record.time = now;
        pm_resolver_add(resolver, &record);
    }

    void rename(uint32_t pid, uint32_t tid, const char *name, bool exec = false) {
        add(PM_RECORD_COMM, pid, tid, {.comm = {name, exec}});
    }

    void map_code(uint32_t pid, uint64_t address, uint64_t size, const char *path,
                  bool executable = true) {
        add(PM_RECORD_MAPPING, pid, pid,
            {.mapping = {.start = address, .size = size, .path = path, .executable = executable}});
    }

    // `stack` is outermost first.
    void sample(std::vector<uint64_t> stack, uint32_t pid = PID, uint32_t tid = PID) {
        send({}, std::move(stack), pid, tid);
    }

    // The same, with further fields from `sample`.
    void send(pm_sample sample, std::vector<uint64_t> stack = {}, uint32_t pid = PID,
              uint32_t tid = PID) {
        std::reverse(stack.begin(), stack.end());
        sample.event = event;
        sample.period = period;
        sample.user = reinterpret_cast<const uint8_t *>(stack.data());
        sample.user_depth = static_cast<uint32_t>(stack.size());
        add(PM_RECORD_SAMPLE, pid, tid, {.sample = sample});
    }

    void send_names(const std::vector<pm_frame_spec> &frames, pm_sample sample = {},
                    uint32_t pid = PID, uint32_t tid = PID) {
        std::vector<uint32_t> names;
        names.reserve(frames.size());
        for (const pm_frame_spec &frame : frames) {
            names.push_back(pm_recording_add_frame(recording, &frame));
        }
        sample.form = PM_STACK_NAMES;
        sample.names = names.data();
        sample.name_count = static_cast<uint32_t>(names.size());
        send(sample, {}, pid, tid);
    }

    // `calls` is innermost first.
    void send_calls(const std::vector<pm_java_call> &calls, pm_sample sample = {}) {
        sample.form = PM_STACK_METHODS;
        sample.calls = calls.data();
        sample.call_count = static_cast<uint32_t>(calls.size());
        send(sample);
    }

    // Gives a process a journal, which it takes for its own.
    void start_jvm(const OldJournal &journal, uint32_t pid = PID) {
        dir.write("perf-" + std::to_string(pid) + ".journal", journal.bytes);
        map_code(pid, 0, 0x1000, "/missing/jdk/lib/server/libjvm.so");
    }

    Profile take() {
        g_autoptr(GError) error = nullptr;
        Profile profile(pm_resolver_take(resolver, &error), pm_profile_free);
        if (profile == nullptr) {
            throw std::runtime_error(error->message);
        }
        return profile;
    }

    TempDir dir;
    pm_recording *recording = pm_recording_new();
    pm_resolve_options options = {};
    pm_resolver *resolver = nullptr;
    // Of the next record:
    uint64_t now = 1000000000;
    uint64_t period = 1000;
    uint32_t event = 0;
};
