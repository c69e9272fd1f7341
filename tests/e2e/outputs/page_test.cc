// The interactive page. The scripts page_*.mjs use it in each browser.
#include "examples.h"
#include "readers.h"

class InBrowser : public testing::TestWithParam<const char *> {};

static Profile many_samples(uint64_t young) {
    Profile profile;
    profile.add({java("main"), java("old")}, 1000000 - young);
    return young > 0 ? profile.add({java("main"), java("young")}, young) : profile;
}

// In a million samples: `own` grows by itself, `calls` through what it calls, and `slight` by less
// than is likely to be real. `rest` makes up for them.
static Profile ranked(uint64_t growth) {
    return Profile()
        .add({java("own")}, 100000 + 6 * growth)
        .add({java("slight")}, 100000 + 4 * growth)
        .add({java("calls")}, 100000)
        .add({java("calls"), java("often")}, 100000 + 30 * growth)
        .add({java("rest")}, 600000 - 40 * growth);
}

TEST_P(InBrowser, EveryInteractionWorks) {
    TempDir dir;
    const std::pair<std::string, Profile> pages[] = {
        {"shop", shop_profile()},   {"service", service_profile()}, {"host", host_profile()},
        {"trace", trace_profile()}, {"awkward", awkward_profile()}, {"empty", Profile()}};
    for (const auto &[name, profile] : pages) {
        dir.write(name + ".html", profile.write("html"));
    }
    Profile few = Profile().add({java("a")}, 58).add({java("b")}, 40).add({java("c")}, 2);
    dir.write("diff.html", after_profile().compare("html", before_profile()));
    dir.write("diff-few.html",
              few.compare("html", Profile().add({java("a")}, 4).add({java("b")}, 6)));
    dir.write("diff-many.html", many_samples(4500).compare("html", many_samples(0)));
    dir.write("diff-weights.html", after_profile().uncounted().compare("html", before_profile()));
    dir.write("diff-events.html", service_profile().compare("html", service_profile()));
    dir.write("diff-ranks.html", ranked(1000).compare("html", ranked(0)));
    dir.write("diff-ranks.txt", ranked(1000).compare("text", ranked(0)));
    Result result = run(in_browser(GetParam(), "page.mjs") + Args{dir.path(), hostile_name},
                        {.env = {"HOME=" + dir.path()}, .timeout = 850});
    EXPECT_EQ(result.status, 0) << result.out << result.err;
}

INSTANTIATE_TEST_SUITE_P(Page, InBrowser, testing::Values("chromium", "firefox-esr"),
                         [](const auto &info) { return split(info.param, '-')[0]; });

TEST(Page, HoldsNoNameThatItsStacksDoNotUse) {
    Profile profile = shop_profile();
    pm_profile_add_string(profile.get(), "com.secret.Excluded.run");
    profile.thread(1, 2, "secret-thread", "secret-service");
    EXPECT_THAT(profile.write("html"), Not(HasSubstr("secret")));
}

TEST(Page, TimeGetsCoarserToBoundTheSizeAndSaysSo) {
    EXPECT_THAT(service_profile().write("html"),
                HasSubstr(R"("sliceWidth":10000000,"coarser":false)"));
    Profile profile = detailed_profile();
    profile.add({java("spin")}, 1);
    for (uint64_t i = 1; i < 900000; i++) {
        pm_profile_add_count(profile.get(), {.node = 1, .samples = 1, .weight = 1},
                             i * 10 * millisecond);
    }
    std::string page = profile.write("html");
    EXPECT_THAT(page, HasSubstr(R"("parts":450000,"sliceWidth":20000000,"coarser":true)"));
}
