// The recordings that the cases share.
#include <filesystem>
#include <glib.h>
#include <iostream>

#include "bench/bench.h"

namespace bench {
namespace {

namespace fs = std::filesystem;

// A journal is only as good as the agent that wrote it, so each agent has its own recordings.
std::string cache_directory(const std::string &name) {
    std::string library = read_file(agent());
    g_autofree char *digest = g_compute_checksum_for_data(
        G_CHECKSUM_SHA1, reinterpret_cast<const guchar *>(library.data()), library.size());
    return cache_path(format("bench/%s%s/%.12s", name.c_str(), quick() ? "-quick" : "", digest));
}

void record(const std::string &directory, const Args &perf_flags, const Args &command) {
    fs::remove_all(fs::path(directory).parent_path());
    std::string staging = directory + ".new";
    fs::create_directories(staging);
    Process perf(perf_record(staging + "/perf.data", perf_flags) + Args{"--"} + command);
    Result result = perf.wait();
    if (result.status != 0) {
        throw std::runtime_error("recording failed:\n" + result.err);
    }
    for (pid_t pid : perf.descendants()) {
        for (const fs::path file : {journal_path(pid), map_path(pid)}) {
            if (fs::exists(file)) {
                fs::copy(file, staging);
            }
        }
    }
    fs::rename(staging, directory);
}

// perf and samply look for maps only in /tmp, and would have less to do without them.
void restore_maps(const std::string &directory) {
    for (const fs::directory_entry &entry : fs::directory_iterator(directory)) {
        if (entry.path().extension() == ".map") {
            pid_t pid = std::stoi(entry.path().stem().string().substr(sizeof "perf-" - 1));
            if (fs::copy_file(entry, map_path(pid), fs::copy_options::skip_existing)) {
                remove_files_at_exit(pid);
            }
        }
    }
}

Args at(int frequency) {
    return {"-g", "-m", "4096", "-F", std::to_string(frequency)};
}

} // namespace

Args Input::resolve(const Args &options) const {
    return Args{perfmap(), "resolve", "-i", path, "--jit-dir", directory} + options;
}

Input input(const std::string &name, const Args &perf_flags, const Args &command) {
    std::string directory = cache_directory(name);
    if (!exists(directory)) {
        std::cerr << "recording " << name << "\n";
        record(directory, perf_flags, command);
    }
    restore_maps(directory);
    return {directory, directory + "/perf.data"};
}

Input input(const std::string &name) {
    Args agent{agentpath()};
    if (name == "javac" || name == "small") {
        TempDir output;
        return input(name, at(name == "small" ? 125 : scaled(25000)),
                     javac_workload(agent, output.path(), quick() ? "org/w3c/dom/events" : ""));
    }
    if (name == "steady" || name == "tenfold") {
        return input(name, at(name == "steady" ? 2500 : 25000), h2_workload(agent, scaled(20000)));
    }
    if (name == "h2") {
        return input(name, at(10000), h2_workload(agent, scaled(10000)));
    }
    if (name == "tomcat") {
        return input(name, at(10000), tomcat_workload(agent, scaled(10000)));
    }
    if (name == "threads") {
        return input(name, at(10000),
                     default_jdk().java(agent + Args{"BusyThreads", std::to_string(scaled(500)),
                                                     std::to_string(scaled(8000))}));
    }
    if (name == "jvms") {
        Args repeat{"sh", "-c", format("for i in $(seq %d); do \"$@\"; done", scaled(40)), "sh"};
        return input(name, at(10000), repeat + default_jdk().java(agent + Args{"Spin", "150"}));
    }
    throw std::invalid_argument("no standard recording is called " + name);
}

} // namespace bench
