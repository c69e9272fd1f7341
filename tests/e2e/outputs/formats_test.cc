// Each format, read by the programs that users read it with.
#include "examples.h"
#include "readers.h"

using testing::ContainsRegex;

// The text of each element of this name, as an XML parser sees it.
static std::vector<std::string> svg_texts(const std::string &svg, const std::string &tag) {
    Args xpath{require_tool("xmllint"), "--xpath"};
    std::string all = "//*[name()='" + tag + "']";
    std::vector<std::string> texts(
        std::stoul(run_ok(xpath + Args{"count(" + all + ")", "-"}, {.input = svg}).out));
    for (size_t i = 0; i < texts.size(); i++) {
        std::string one = "string((" + all + ")[" + std::to_string(i + 1) + "])";
        texts[i] = split(run_ok(xpath + Args{one, "-"}, {.input = svg}).out).at(0);
    }
    return texts;
}

TEST(Svg, HasOneBoxForEachMethodWithItsTooltip) {
    std::string svg = shop_profile().write("svg");
    EXPECT_THAT(svg_texts(svg, "title"),
                testing::UnorderedElementsAre(
                    "all (1000 samples, 100.00%)", "java (1000 samples, 100.00%)",
                    hostile_name + " (50 samples, 5.00%)", "G1::collect (100 samples, 10.00%)",
                    "app.Main.main (600 samples, 60.00%)", "app.Cart.total (600 samples, 60.00%)",
                    "app.Price.get (200 samples, 20.00%)", "app.Work.run (250 samples, 25.00%)",
                    "app.Work.run (150 samples, 15.00%)", "app.Price.get (150 samples, 15.00%)",
                    "write (100 samples, 10.00%)", "sys_write_[k] (100 samples, 10.00%)"));
    EXPECT_THAT(svg, HasSubstr("app.Work.run (250 samples, 25.00%)</title>\n<rect x=\"895.0\""));
    EXPECT_THAT(svg, Not(HasSubstr("<script")));
}

TEST(Svg, AMergedBoxHasTheColourOfItsHeaviestKind) {
    Frame interpreted{"m", PM_FRAME_INTERPRETED};
    std::string mostly = Profile().add({interpreted}, 9).add({java("m")}, 1).write("svg");
    EXPECT_EQ(mostly, Profile().add({interpreted}, 10).write("svg"));
    EXPECT_NE(mostly, Profile().add({java("m")}, 10).write("svg"));
}

TEST(Svg, IsWellFormedForAnyBytesAndForNoSamples) {
    std::string svg = Profile().add({{"a\x01\xff\xef\xbf\xbf"}}, 1).write("svg");
    EXPECT_EQ(svg_texts(svg, "title").at(1), "a?\xef\xbf\xbd? (1 samples, 100.00%)");
    EXPECT_EQ(svg_texts(Profile().write("svg"), "title").at(0), "all (0 samples, 0.00%)");
}

TEST(Svg, AComparisonShowsWhatVanished) {
    std::string svg = after_profile().compare("svg", before_profile());
    EXPECT_THAT(
        svg_texts(svg, "title"),
        testing::IsSupersetOf({"vanishes (30.00% before, 0.00% after, -30.00 points)",
                               "grows (50.00% before, 75.00% after, +25.00 points)",
                               "same (20.00% before, 20.00% after, +0.00 points, within noise)"}));
}

TEST(Pprof, GoReadsFramesLinesMappingsAndLabels) {
    TempDir dir;
    std::string path = dir.write("shop.pb.gz", shop_profile().write("pprof"));
    EXPECT_EQ(pprof_total(path), 1000U);
    std::string top = pprof({"-top", "-lines"}, path);
    EXPECT_THAT(top, ContainsRegex("200 +20.00%  app.Price.get Price.java:5 .inline.\n"));
    EXPECT_THAT(top, ContainsRegex("150 +15.00%  app.Price.get Price.java:7\n"));
    EXPECT_THAT(top, HasSubstr(hostile_name));
    EXPECT_THAT(top, HasSubstr("Duration: 10s"));
    std::string raw = pprof({"-raw"}, path);
    EXPECT_THAT(raw, HasSubstr("Time: 2023-11-1"));
    EXPECT_THAT(raw, ContainsRegex("libc.so.6 +.FN..FL..LN..IN."));
    EXPECT_THAT(raw, HasSubstr("process:[java] thread:[pool-1-thread-2]"));
    EXPECT_THAT(raw, HasSubstr("pid:[7] tid:[12]"));
    EXPECT_THAT(pprof({"-top", "-tagfocus=thread=pool"}, path), HasSubstr("accounting for 250,"));
}

TEST(Pprof, EachEventHasItsUsualTypeAndItsThreadsTheirLabels) {
    TempDir dir;
    Profile profile = service_profile();
    const char *types[] = {
        "samples/count\\[dflt] cpu/nanoseconds", "samples/count wall/nanoseconds\\[dflt]",
        "samples/count alloc_space/bytes\\[dflt]", "samples/count delay/nanoseconds\\[dflt]"};
    for (uint32_t event = 0; event < std::size(types); event++) {
        profile.get()->shown = event;
        std::string raw = pprof({"-raw"}, dir.write("event.pb.gz", profile.write("pprof")));
        EXPECT_THAT(raw, ContainsRegex(types[event]));
        EXPECT_THAT(raw, HasSubstr("container:[c0ffee] process:[java] service:[shop]"));
    }
    EXPECT_THAT(pprof({"-top"}, dir / "event.pb.gz"), HasSubstr("of 200ms total"));
}

TEST(Pprof, AStackMayBeLongerThanABlock) {
    TempDir dir;
    Profile profile;
    profile.add({java("a")}, 1).add(Path(300000, java("recurse")), 2).add({java("z")}, 4);
    EXPECT_EQ(pprof_total(dir.write("deep.pb.gz", profile.write("pprof"))), 7U);
}

TEST(Folded, FlamegraphPlReadsBothForms) {
    std::string folded = shop_profile().write("folded");
    EXPECT_THAT(folded, HasSubstr("java;</script><img src=x onerror=\"alert('1')\"> &amp: <!--"));
    EXPECT_EQ(flamegraph_total(folded), 1000U);
    EXPECT_THAT(flamegraph(after_profile().compare("folded", before_profile())),
                HasSubstr(" (1,500 samples, 75.00%; +25.00%)"));
}

TEST(Text, ShowsHostileNamesAsTheyAre) {
    EXPECT_THAT(shop_profile().write("text"), HasSubstr("50  " + hostile_name + "\n"));
}
