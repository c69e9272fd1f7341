#include "e2e/events/scenes.h"

#include <csignal>

namespace fs = std::filesystem;

namespace {

std::string proc(pid_t pid, const std::string &name) {
    return "/proc/" + std::to_string(pid) + "/" + name;
}

pid_t find_jvm(pid_t pid) {
    while (!contains(read_file(proc(pid, "maps")), "libjvm.so")) {
        pid = std::stoi(read_file(proc(pid, "task/" + std::to_string(pid) + "/children")));
    }
    return pid;
}

Args record_into(const TempDir &dir) {
    fs::permissions(dir.path(), fs::perms::all);
    return {"record", "-o", dir / "out.txt", "--save", dir / "saved"};
}

} // namespace

Args problems(const Args &flags, const Args &scenes) {
    return Args{"-Xmx512m", "-Djava.library.path=" + workload_classes()} + flags +
           Args{"Problems"} + scenes;
}

Stage::Stage(const Args &command, const RunOptions &options) : process(command, options) {
    process.wait_for("ready");
    pid = find_jvm(process.pid());
}

void Stage::play(const std::string &scenes) {
    process.write(scenes + "\n");
    process.wait_for("done " + std::to_string(++lines_) + "\n");
}

bool Stage::has_events() const {
    for (const auto &task : fs::directory_iterator(proc(pid, "task"))) {
        g_autofree char *name = nullptr; // the thread may end meanwhile
        if (g_file_get_contents((task.path() / "comm").c_str(), &name, nullptr, nullptr) != 0 &&
            contains(name, "perfmap-events")) {
            return true;
        }
    }
    return contains(read_file(proc(pid, "maps")), "perfmap-events");
}

Capture::Capture(const Args &options, const Args &command, const RunOptions &run_options)
    : process(Args{perfmap()} + record_into(dir) + options + Args{"--"} + command, run_options),
      result(process.wait()) {
    if (result.status != 0) {
        throw std::runtime_error("record failed: " + result.out + result.err);
    }
}

Capture::Capture(const Args &options, const Stage &stage, const Args &tool)
    : process(tool + record_into(dir) + Args{"-p", std::to_string(stage.pid)} + options) {
    process.wait_for("sampling until");
}

void Capture::finish() {
    process.signal(SIGINT);
    result = process.wait();
    if (result.status != 0) {
        throw std::runtime_error("record failed: " + result.err);
    }
}

Folded Capture::event(const std::string &name, const Args &options) const {
    return Folded(
        run_ok(Args{perfmap(), "resolve", "-i", dir / "saved", "--event", name} + options).out);
}

double truth(const std::string &output, const std::string &method) {
    std::string label = "truth " + method + " ";
    size_t at = output.rfind(label);
    if (at == std::string::npos) {
        throw std::runtime_error("no " + label + "in: " + output);
    }
    return std::stod(output.substr(at + label.size()));
}

void expect_truth(const Folded &profile, const std::string &output, const std::string &method) {
    auto found = static_cast<double>(profile.with("." + method).total());
    EXPECT_NEAR(found / truth(output, method), 1, 0.1) << method << " in\n" << profile;
}

Stack heaviest(const Folded &profile) {
    if (profile.stacks.empty()) {
        throw std::runtime_error("the profile is empty");
    }
    return *std::max_element(profile.stacks.begin(), profile.stacks.end(),
                             [](const Stack &a, const Stack &b) { return a.weight < b.weight; });
}
