#include "e2e/trace/tracing.h"

#include <csignal>
#include <sstream>

namespace {

double seconds_in(const std::string &cell) {
    static const std::map<std::string, double> units = {
        {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
    size_t digits = 0;
    double value = cell == "-" ? 0 : std::stod(cell, &digits);
    return cell == "-" ? 0 : value * units.at(cell.substr(digits));
}

} // namespace

Table::Table(const Result &result) {
    size_t heading = result.out.find("METHOD ");
    if (heading == std::string::npos) {
        throw std::runtime_error("no table in:\n" + result.out + result.err);
    }
    for (const std::string &line : split(result.out.substr(result.out.find('\n', heading) + 1))) {
        size_t name_end = line.find("  ");
        if (name_end == std::string::npos) {
            break;
        }
        TableRow &row = (*this)[line.substr(0, name_end)];
        std::istringstream cells(line.substr(name_end));
        cells >> row.calls >> row.exceptions;
        for (double *time : {&row.total, &row.p50, &row.p90, &row.p99, &row.max}) {
            std::string cell;
            cells >> cell;
            *time = seconds_in(cell);
        }
    }
}

std::string Table::counts(const std::string &method) const {
    auto row = find(method);
    return row == end()
               ? "none"
               : std::to_string(row->second.calls) + "/" + std::to_string(row->second.exceptions);
}

Args trace(const Args &arguments) {
    return Args{perfmap(), "trace"} + arguments;
}

uint64_t number_after(const std::string &text, const std::string &label) {
    size_t at = text.find(label);
    if (at == std::string::npos) {
        throw std::runtime_error("no '" + label + "' in:\n" + text);
    }
    return std::stoull(text.substr(at + label.size()));
}

Calls::Calls(const Args &java) : Process(java + Args{"TraceCalls"}) {
    wait_for("ready");
}

std::string Calls::step(const std::string &name) {
    size_t before = out().size();
    write(name + "\n");
    wait_for("done " + std::to_string(++steps_) + "\n");
    return out().substr(before);
}

bool Calls::is_rewritten() {
    return contains(step("code"), "rewritten");
}

Tracer::Tracer(const Process &jvm, const Args &arguments)
    : Process(trace(arguments + Args{"-p", jvm.pid_text()}), {.timeout = 90}) {
    wait_for("perfmap: tracing ");
}

Result Tracer::finish() {
    signal(SIGINT);
    return wait();
}
