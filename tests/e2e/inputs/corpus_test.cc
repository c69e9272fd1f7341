// Public recordings and texts, in the folder that PERFMAP_CORPUS names, against their known totals.
#include <cstdlib>

#include "support/support.h"

namespace {

using Row = std::vector<std::string>;

std::string corpus() {
    const char *folder = std::getenv("PERFMAP_CORPUS");
    if (folder == nullptr || *folder == '\0') {
        skip("PERFMAP_CORPUS does not name a folder of public recordings");
    }
    return folder;
}

// The rows of KIND.tsv: a file in the folder KIND, an event or `*`, then totals.
std::vector<Row> table(const std::string &kind) {
    std::vector<Row> rows;
    for (const std::string &line : split(read_file(corpus() + "/" + kind + ".tsv"))) {
        rows.push_back(split(line, '\t'));
        rows.back()[0] = corpus() + "/" + kind + "/" + rows.back()[0];
    }
    EXPECT_GT(rows.size(), 1U);
    return {rows.begin() + 1, rows.end()};
}

Args options(const Row &row, const std::string &weight) {
    return Args{"--weight", weight} + (row[1] == "*" ? Args{} : Args{"--event", row[1]});
}

uint64_t total_through_pipe(const Row &row) {
    Args script{"sh", "-c", R"(cat "$0" | "$@")", row[0], perfmap(), "resolve", "-i", "-"};
    return Folded(run_ok(script + options(row, "samples")).out).total();
}

void expect_samples(const Row &row) {
    EXPECT_EQ(resolve(row[0], options(row, "samples")).total(), std::stoull(row[2]));
    EXPECT_EQ(total_through_pipe(row), std::stoull(row[2]));
}

} // namespace

TEST(Corpus, RecordingsHaveTheirSamplesAndPeriods) {
    for (const Row &row : table("perf-data")) {
        SCOPED_TRACE(row[0] + " " + row[1]);
        expect_samples(row);
        EXPECT_EQ(resolve(row[0], options(row, "period")).total(), std::stoull(row[3]));
    }
}

TEST(Corpus, TextsHaveTheirSamples) {
    for (const Row &row : table("perf-script")) {
        SCOPED_TRACE(row[0] + " " + row[1]);
        expect_samples(row);
    }
}
