// doc/commands.md agrees with the program's help, and the manual's links lead somewhere.
#include "docs/manual.h"

namespace {

using Options = std::set<std::string>;

Options as_set(const std::vector<std::string> &found) {
    return {found.begin(), found.end()};
}

// The text below the heading `title`, up to the next heading of the same rank.
std::string section(const std::string &title) {
    return join(find_all("^## " + title + "\n((?s).*?)(?=^## |\\z)",
                         read_file(source_path("doc/commands.md"))),
                "");
}

// From the first column of the tables in `text`, as "-o, --output" or "--lines".
Options documented_options(const std::string &text) {
    return as_set(find_all("^\\| `((-\\w, )?--[\\w-]+)", text));
}

Options offered_options(const std::string &command) {
    std::string help = run_ok({perfmap(), command, "--help-all"}).out;
    return as_set(find_all("^  (?!(?:-., )?--help)((-\\w, )?--[\\w-]+)", help));
}

// The anchor that a heading gets when it is rendered.
std::string anchor_of(const std::string &heading) {
    std::string anchor;
    for (char letter : heading) {
        if (g_ascii_isalnum(letter) || contains(" -_", {letter})) {
            anchor += letter == ' ' ? '-' : g_ascii_tolower(letter);
        }
    }
    return anchor;
}

Options anchors_of(const std::string &path) {
    Options anchors;
    for (const std::string &heading : find_all("^#+ (.*)", read_file(path))) {
        anchors.insert(anchor_of(heading));
    }
    return anchors;
}

} // namespace

TEST(Reference, ListsExactlyTheOptionsOfEachCommand) {
    Options commands = as_set(find_all("^  ([a-z]+)  ", run_ok({perfmap(), "--help"}).out));
    ASSERT_THAT(commands, testing::Contains("resolve"));
    for (const std::string &command : commands) {
        std::string text = section("perfmap " + command);
        EXPECT_NE(text, "") << command << " has no section";
        for (const std::string &shared : find_all("\\(#(\\w+)-options\\)", text)) {
            text += section("(?i)" + shared + " options");
        }
        EXPECT_EQ(documented_options(text), offered_options(command)) << command;
    }
}

TEST(Manual, HasNoBrokenLinks) {
    for (const std::string &page : manual_pages()) {
        std::filesystem::path path = source_path(page);
        for (const std::string &link : find_all("\\]\\((?!\\w+:)([^) ]+)\\)", read_file(path))) {
            std::vector<std::string> parts = split(link, '#');
            std::string target = parts[0].empty() ? path : path.parent_path() / parts[0];
            EXPECT_TRUE(exists(target)) << page << " links to " << link;
            if (parts.size() > 1 && exists(target)) {
                EXPECT_THAT(anchors_of(target), testing::Contains(parts[1])) << "from " << page;
            }
        }
    }
}
