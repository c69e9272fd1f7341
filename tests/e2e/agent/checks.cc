#include "checks.h"

#include <algorithm>
#include <csignal>
#include <fcntl.h>
#include <glob.h>
#include <sstream>

#include "perfmap/clock.h"

std::vector<MapLine> read_map(const std::string &path) {
    std::string text = read_file(path);
    EXPECT_TRUE(text.empty() || text.back() == '\n');
    std::vector<MapLine> lines;
    for (const std::string &line : split(text)) {
        std::istringstream fields(line);
        MapLine parsed;
        EXPECT_TRUE(
            getline(fields >> std::hex >> parsed.start >> parsed.size >> std::ws, parsed.name))
            << line;
        lines.push_back(parsed);
    }
    std::sort(lines.begin(), lines.end(), [](auto &a, auto &b) { return a.start < b.start; });
    for (size_t i = 1; i < lines.size(); i++) {
        EXPECT_LE(lines[i - 1].start + lines[i - 1].size, lines[i].start)
            << lines[i - 1].name << " overlaps " << lines[i].name;
    }
    return lines;
}

bool gets(const std::string &path, const std::string &text) {
    return wait_until([&] { return exists(path) && contains(read_file(path), text); }, 40);
}

namespace {

// A thread that ends while perf sets itself up can make it give up.
Args perf_on_stopped(const Process &jvm, const std::string &output, const Args &flags) {
    Args command = perf_record(output, flags + Args{"-p", jvm.pid_text()});
    jvm.signal(SIGSTOP);
    std::string status = "/proc/" + jvm.pid_text() + "/status";
    EXPECT_TRUE(wait_until([&] { return contains(read_file(status), "(stopped)"); }));
    return command + Args{"--", "sh", "-c", "echo is sampling; exec cat"};
}

} // namespace

// perf starts its command once the events are on, and ends with it.
AttachedPerf::AttachedPerf(const Process &jvm, const std::string &output, const Args &flags)
    : Process(perf_on_stopped(jvm, output, flags)) {
    wait_for("is sampling");
    jvm.signal(SIGCONT);
}

// Its status is that of the command, which it kills if the JVM ends first.
void AttachedPerf::finish() {
    EXPECT_THAT(wait().err, HasSubstr("Captured and wrote"));
}

Journal::Journal(const std::string &path) {
    g_autoptr(GError) error = nullptr;
    jit.reset(pm_jit_open(open(path.c_str(), O_RDONLY | O_CLOEXEC), path.c_str(), &error));
    if (jit == nullptr) {
        throw std::runtime_error(error->message);
    }
}

std::vector<std::string> Journal::frames(uint64_t address, uint64_t time) const {
    const pm_code *code = pm_jit_find(jit.get(), address, time).code;
    if (code == nullptr || code->kind != PM_CODE_METHOD) {
        return {};
    }
    size_t count = 0;
    const pm_java_frame *found = pm_jit_frames(jit.get(), code, address - code->start, &count);
    std::vector<std::string> names;
    for (size_t i = 0; i < count; i++) {
        names.push_back(pm_method_name(jit.get(), found[i].method, false) +
                        (":" + std::to_string(found[i].line)));
    }
    return names;
}

std::vector<std::string> Journal::methods_ever_at(uint64_t address) const {
    std::vector<std::string> names;
    for (uint64_t time = 0; time != UINT64_MAX;
         time = pm_jit_find(jit.get(), address, time).until) {
        names.push_back(join(frames(address, time), ";"));
    }
    return names;
}

std::string Journal::warnings() const {
    const GPtrArray *all = pm_jit_get_warnings(jit.get());
    auto **first = reinterpret_cast<char **>(all->pdata);
    return join({first, first + all->len}, "\n");
}

uint64_t Journal::now() {
    return static_cast<uint64_t>(g_get_monotonic_time()) * 1000;
}

std::string line_of(const std::string &workload, const std::string &mark) {
    std::string source = read_file(source_path("tests/workloads/" + workload + ".java"));
    return std::to_string(split(source.substr(0, source.find(mark))).size());
}

int load_agent(pid_t pid, const std::string &options, const std::string &library) {
    Result result =
        run({require_tool("jattach"), std::to_string(pid), "load", library, "true", options});
    // The last line is the number, after "return code: " from JDK 9 on.
    size_t end = result.out.find_last_of("0123456789");
    if (end == std::string::npos || !contains(result.out, "Connected")) {
        throw std::runtime_error("jattach failed: " + result.out + result.err);
    }
    return std::stoi(result.out.substr(result.out.find_last_not_of("-0123456789", end) + 1));
}

std::string peer_agent(const std::string &options) {
    return "-agentpath:" + workload_classes() + "/libpeer_agent.so=" + options;
}

std::vector<pid_t> threads_named(pid_t pid, const std::string &prefix) {
    std::string tasks = "/proc/" + std::to_string(pid) + "/task/";
    glob_t names{};
    glob((tasks + "*/comm").c_str(), 0, nullptr, &names);
    std::vector<pid_t> found;
    for (size_t i = 0; i < names.gl_pathc; i++) {
        g_autofree char *name = nullptr;
        if (g_file_get_contents(names.gl_pathv[i], &name, nullptr, nullptr) &&
            g_str_has_prefix(name, prefix.c_str())) {
            found.push_back(std::stoi(names.gl_pathv[i] + tasks.size()));
        }
    }
    globfree(&names);
    return found;
}

size_t count_clock_threads(const Process &jvm) {
    size_t count = 0;
    EXPECT_TRUE(wait_until([&] {
        count = threads_named(jvm.pid(), PM_CLOCK_PREFIX).size();
        return count > 0;
    }));
    return count;
}

void await_rounds(Process &turmoil, size_t count) {
    std::string out = turmoil.out();
    size_t last = out.rfind("round-");
    size_t done =
        last != std::string::npos ? std::stoul(out.substr(last + strlen("round-"))) + 1 : 0;
    g_autofree char *name = g_strdup_printf("round-%06zu\n", done + count - 1);
    turmoil.wait_for(name);
}

Verdict judge(const Folded &by_thread, const std::string &thread, const std::string &type) {
    Verdict verdict;
    for (const Stack &stack : by_thread.with("[" + thread).stacks) {
        std::string number = stack.frames.at(1).substr(thread.size() + 1);
        std::string own = type + number.substr(0, number.size() - 1) + "Work";
        bool wrong = std::any_of(stack.frames.begin(), stack.frames.end(), [&](auto &frame) {
            return frame.rfind(type, 0) == 0 && contains(frame, "Work") && !contains(frame, own);
        });
        verdict.total += stack.weight;
        verdict.wrong += wrong ? stack.weight : 0;
        verdict.right += !wrong && stack.has(own) ? stack.weight : 0;
    }
    return verdict;
}
