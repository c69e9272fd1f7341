#include "output/summary.h"
#include "profile/filter.h"
#include "profiles.h"

#include <algorithm>
#include <map>
#include <random>

TEST(Folded, MarksKindsAndSortsByName) {
    Profile profile;
    profile
        .add({{"java"}, java("b.B.run"), {"c.C.get", PM_FRAME_INLINED}, {"fault", PM_FRAME_KERNEL}},
             17)
        .add({{"java"}, {"a"}}, 1)
        .add({{"java"}, java("b.B.run")}, UINT64_MAX - 18);
    EXPECT_EQ(profile.write("folded"), "java;a 1\n"
                                       "java;b.B.run_[j] 18446744073709551597\n"
                                       "java;b.B.run_[j];c.C.get_[i];fault_[k] 17\n");
}

TEST(Folded, ShowsLinesAndTiersOnlyWhenAsked) {
    Profile profile;
    profile.add({{"m", PM_FRAME_INTERPRETED, 7}}, 1)
        .add({{"m", PM_FRAME_COMPILED, 7, 3}}, 2)
        .add({{"m", PM_FRAME_COMPILED, 7, 1}}, 4)
        .add({{"m", PM_FRAME_COMPILED, 9, 4}}, 8);
    EXPECT_EQ(profile.write("folded"), "m_[j] 15\n");
    EXPECT_EQ(profile.write("folded", {.style = PM_BY_LINE}), "m:7_[j] 7\nm:9_[j] 8\n");
    EXPECT_EQ(profile.write("folded", {.style = PM_BY_TIER}), "m_[j] 8\nm_[0] 1\nm_[1] 6\n");
}

TEST(Folded, NoNameSplitsAFrameOrPassesForAMarkOrACount) {
    Profile profile;
    profile.add({{"a;b"}}, 1).add({{"a:b"}}, 2).add({{"two\nlines"}}, 3);
    profile.add({{"m_[j]"}}, 4).add({java("m")}, 5).add({{"worker 12"}}, 6);
    profile.add({{"worker 12"}, {"x"}}, 7);
    EXPECT_EQ(profile.write("folded"),
              "a:b 3\nm_[j] 5\nm-[j] 4\ntwo?lines 3\nworker 12_ 6\nworker 12;x 7\n");
}

TEST(Folded, AnEmptyProfileIsAnEmptyFile) {
    EXPECT_EQ(Profile().write("folded"), "");
}

TEST(Folded, ALineMayBeLongerThanABlock) {
    Path deep(100000, java("recurse"));
    Profile profile;
    profile.add({{"a"}}, 1).add(deep, 2);
    deep.back() = {"z"};
    Folded folded(profile.add(deep, 3).write("folded"));
    ASSERT_EQ(folded.stacks.size(), 3U);
    EXPECT_EQ(folded.stacks[1].frames, std::vector<std::string>(deep.size(), "recurse_[j]"));
    EXPECT_EQ(folded.stacks[2].frames.size(), deep.size());
    EXPECT_EQ(folded.stacks[2].frames.back(), "z");
}

static std::vector<Path> random_paths(std::mt19937 &random, size_t count) {
    std::vector<Path> paths;
    while (paths.size() < count) {
        Path path = paths.empty() ? Path{} : paths[random() % paths.size()];
        path.resize(random() % (path.size() + 1));
        for (size_t added = 1 + random() % 6; added > 0; added--) {
            size_t name = random() % (path.empty() ? 60 : 4);
            path.push_back({std::string(1 + name, 'm'),
                            random() % 2 == 0 ? PM_FRAME_COMPILED : PM_FRAME_INTERPRETED,
                            static_cast<uint32_t>(random() % 3)});
        }
        paths.push_back(path);
    }
    return paths;
}

TEST(Folded, EqualsANaiveCountWhateverTheOrderOfInsertion) {
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::vector<Path> paths = random_paths(random, 30000);
    std::map<std::vector<std::string>, uint64_t> counts;
    for (const Path &path : paths) {
        std::vector<std::string> names;
        for (const Frame &frame : path) {
            names.push_back(frame.name);
        }
        counts[names] += path.size();
    }
    std::string expected;
    for (const auto &[names, count] : counts) {
        expected += join(names, "_[j];") + "_[j] " + std::to_string(count) + "\n";
    }
    for (int round = 0; round < 2; round++) {
        Profile profile;
        for (const Path &path : paths) {
            profile.add(path, path.size());
        }
        EXPECT_TRUE(profile.write("folded") == expected);
        std::shuffle(paths.begin(), paths.end(), random);
    }
}

static std::string filtered(std::vector<const char *> include, std::vector<const char *> exclude) {
    Profile profile;
    profile.add({java("a.Outer$In.get"), {"read", PM_FRAME_KERNEL}}, 1)
        .add({java("a.Outer$In.getAll")}, 2)
        .add({{"[unknown]"}}, 4);
    include.push_back(nullptr);
    exclude.push_back(nullptr);
    pm_profile_filter(profile.get(), include[0] != nullptr ? include.data() : nullptr,
                      exclude.data(), 0);
    uint64_t samples = pm_profile_event_at(profile.get(), 0)->samples;
    EXPECT_EQ(Folded(profile.write("folded")).total(), samples);
    g_auto(GStrv) advice = pm_summary_notes(profile.get());
    g_autofree char *notes = g_strjoinv(" ", advice);
    return std::to_string(samples) + (contains(notes, "No frame matches") ? " unmatched" : "");
}

TEST(Filter, PatternsAreTextWithStarsAndAnchors) {
    EXPECT_EQ(filtered({"Outer$In.get"}, {}), "3");
    EXPECT_EQ(filtered({"^a.*.get$"}, {}), "1");
    EXPECT_EQ(filtered({"[unknown]", "*All"}, {}), "6");
    EXPECT_EQ(filtered({}, {"_[k]"}), "6");
    EXPECT_EQ(filtered({"get"}, {"read"}), "2");
    EXPECT_EQ(filtered({"get|read"}, {}), "0 unmatched");
}
