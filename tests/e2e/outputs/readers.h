// Other programs that read our outputs.
#pragma once

#include "support/support.h"

#include <algorithm>

// The command that runs one of this folder's scripts, which get the browser's path first.
inline Args in_browser(const std::string &browser, const std::string &script) {
    require_file(source_path("tools/dev.d/node_modules/puppeteer-core"));
    return {require_tool("node"), "--test-reporter=spec",
            source_path("tests/e2e/outputs/" + script), require_tool(browser)};
}

inline Args in_chromium(const std::string &script) {
    return in_browser("chromium", script);
}

// The whole number that follows `before`, which may have commas.
inline uint64_t number_after(const std::string &text, const std::string &before) {
    if (!contains(text, before)) {
        throw std::runtime_error("no '" + before + "' in:\n" + text.substr(0, 2000));
    }
    std::string number = text.substr(text.find(before) + before.size(), 30);
    number.erase(std::remove(number.begin(), number.end(), ','), number.end());
    return std::stoull(number);
}

inline std::string pprof(const Args &options, const std::string &path) {
    return run_ok(Args{require_tool("go"), "tool", "pprof"} + options + Args{path}).out;
}

inline uint64_t pprof_total(const std::string &path) {
    return number_after(pprof({"-top", "-nodecount=1"}, path), "% of ");
}

inline std::string flamegraph(const std::string &folded) {
    std::string script = require_file("/usr/share/perl5/Devel/NYTProf/flamegraph.pl");
    Result result = run_ok({"perl", script}, {.input = folded});
    EXPECT_EQ(result.err, ""); // It warns of lines that it cannot read.
    return result.out;
}

inline uint64_t flamegraph_total(const std::string &folded) {
    return number_after(flamegraph(folded), "<title>all (");
}
