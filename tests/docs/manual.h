// The manual's pages, for the tests that check them.
#pragma once

#include <filesystem>
#include <set>

#include "support/support.h"

// Their paths from the top of the checkout.
inline std::set<std::string> manual_pages() {
    std::set<std::string> pages{"README.md"};
    for (const auto &entry : std::filesystem::directory_iterator(source_path("doc"))) {
        if (entry.path().extension() == ".md") {
            pages.insert("doc/" + entry.path().filename().string());
        }
    }
    return pages;
}

// The first group of each match of `pattern`, in which ^ and $ match at each line.
inline std::vector<std::string> find_all(const std::string &pattern, const std::string &text) {
    g_autoptr(GRegex) regex = g_regex_new(pattern.c_str(), G_REGEX_MULTILINE, {}, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    std::vector<std::string> found;
    for (g_regex_match(regex, text.c_str(), {}, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr)) {
        g_autofree char *group = g_match_info_fetch(match, 1);
        found.emplace_back(group);
    }
    return found;
}
