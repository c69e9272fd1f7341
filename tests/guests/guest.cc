#include "guest.h"

namespace {

const char *const SERVE = "while read -r job && [ $job != end ]; do "
                          "sh $job.sh >$job.out 2>$job.err </dev/null; "
                          "echo $? >$job.status; echo \"finished $job.\"; done";

} // namespace

Guest::Guest(const std::string &arch)
    : root(require_file(cache_path("guests/" + arch))),
      machine_({source_path("tests/guests/boot"), arch, shared.path(), "sh", "-c",
                std::string("echo booted; ") + SERVE},
               {.timeout = 900}) {
    std::string archive =
        require_file(source_path("build/dist/perfmap-" PERFMAP_VERSION "-linux-" + arch));
    variables_ = "perfmap='" + archive + "/bin/perfmap' agent='" + archive +
                 "/lib/libperfmap.so' classes='" + workload_classes() + "'\n";
    machine_.wait_for("booted");
}

Guest::~Guest() {
    if (machine_.running()) {
        machine_.write("end\n");
        (void)wait_until([&] { return !machine_.running(); });
    }
}

Result Guest::run(const std::string &script) {
    std::string job = std::to_string(++jobs_);
    shared.write(job + ".sh", variables_ + script + "\n");
    machine_.write(job + "\n");
    machine_.wait_for("finished " + job + ".");
    return {std::stoi(read_file(shared / (job + ".status"))), read_file(shared / (job + ".out")),
            read_file(shared / (job + ".err"))};
}

Result Guest::run_ok(const std::string &script) {
    Result result = run(script);
    if (result.status != 0) {
        throw std::runtime_error(script + " failed:\n" + result.out + result.err);
    }
    return result;
}

std::string Guest::start(const std::string &command) {
    // The command must not hold a file in the shared directory open.
    std::string script = "log=$(mktemp); " + command + " >$log 2>&1 &\n" +
                         "until /busybox grep -q ready $log; do\n"
                         "    kill -0 $! || { cat $log; exit 1; }; sleep 1\n"
                         "done; printf $!";
    return run_ok(script).out;
}

Result Guest::record(const std::string &arguments, const std::string &user) {
    return run("cd /tmp; " + user + " \"$perfmap\" record -o $$.folded " + arguments +
               " >&2 && cat $$.folded");
}
