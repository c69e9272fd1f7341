// Pushing, to the collector of collector.mjs.
#include "examples.h"
#include "output/push.h"

#include <optional>

using testing::ContainsRegex;
using testing::ElementsAre;

class Push : public testing::Test {
  protected:
    Push() {
        g_setenv("no_proxy", "*", true);
        set("TIMEOUT", "200000");
    }

    ~Push() override {
        pm_push_free(push);
        for (const std::string &variable : variables) {
            g_unsetenv(variable.c_str());
        }
    }

    void set(const std::string &name, const std::string &value) {
        variables.push_back("OTEL_EXPORTER_OTLP_" + name);
        g_setenv(variables.back().c_str(), value.c_str(), true);
    }

    // Returns the collector's URL.
    std::string serve(const Args &answers) {
        collector.emplace(
            Args{require_tool("node"), source_path("tests/e2e/outputs/collector.mjs"), dir.path()} +
            answers);
        collector->wait_for("\n");
        return split(collector->out())[0];
    }

    // Returns the error, if there is one.
    std::string connect(const std::string &url) {
        g_autoptr(GError) error = nullptr;
        pm_push_free(push);
        push = pm_push_new(url.c_str(), &error);
        return error != nullptr ? error->message : "";
    }

    static Profile interval(int number, size_t padding = 0) {
        return Profile().event("cpu").add(
            {java("interval-" + std::to_string(number) + "." + std::string(padding, 'x'))}, 1);
    }

    void add(int count) {
        for (int i = 0; i < count; i++) {
            pm_push_add(push, interval(i).release());
        }
    }

    // "SENT/DROPPED"
    std::string finish() {
        pm_push_totals totals = pm_push_finish(push);
        return std::to_string(totals.sent) + "/" + std::to_string(totals.dropped);
    }

    const std::string &messages() {
        for (char *message = nullptr; (message = pm_push_next_message(push)) != nullptr;) {
            told += std::string(message) + "\n";
            g_free(message);
        }
        return told;
    }

    std::vector<std::string> requests() {
        std::vector<std::string> lines = split(collector->out());
        return {lines.begin() + 1, lines.end()};
    }

    std::string body(uint64_t number) const {
        return read_file(dir / (std::to_string(number) + ".otlp"));
    }

    TempDir dir;
    std::optional<Process> collector;
    pm_push *push = nullptr;
    std::vector<std::string> variables;
    std::string told;
};

TEST_F(Push, SendsTheFormatsBytesWithTheUsersHeaders) {
    set("HEADERS", "x-general=1");
    set("PROFILES_HEADERS", "Authorization=Bearer%20a%2Cb, X-Scope-OrgID = shop ,");
    ASSERT_EQ(connect(serve({"accept"}) + "/otlp/"), "");
    pm_push_add(push, host_profile().release());
    pm_push_add(push, Profile().release());
    EXPECT_EQ(finish(), "2/0");
    EXPECT_EQ(messages(), "");
    EXPECT_EQ(body(0), host_profile().write("otlp"));
    EXPECT_THAT(requests(),
                ElementsAre(testing::AllOf(
                    HasSubstr(" POST /otlp/v1development/profiles "),
                    HasSubstr(R"("authorization":"Bearer a,b","x-scope-orgid":"shop")"),
                    HasSubstr(R"("content-type":"application/x-protobuf")"),
                    HasSubstr(R"("content-encoding":"gzip")"), Not(HasSubstr("general")))));
}

TEST_F(Push, NoIntervalIsLostToACollectorThatIsSlowBusyOrRestarts) {
    connect(serve({"slow", "503", "accept", "throttle", "accept", "restart", "accept", "502", "504",
                   "accept"}));
    add(6);
    EXPECT_EQ(finish(), "6/0");
    for (int i = 0; i < 6; i++) {
        EXPECT_EQ(body(i), interval(i).write("otlp"));
    }
    EXPECT_GE(std::stoll(requests().at(4)) - std::stoll(requests().at(3)), 999) << "Retry-After";
    EXPECT_THAT(messages(),
                ContainsRegex("HTTP status 429; trying again\n[^\n]*accepts profiles again"));
}

TEST_F(Push, WhatIsRefusedIsCountedAndNotSentAgain) {
    connect(serve({"invalid", "partial", "500", "307", "accept"}));
    add(5);
    EXPECT_EQ(finish(), "1/4");
    EXPECT_EQ(requests().size(), 5U);
    EXPECT_THAT(messages(), HasSubstr("HTTP status 400 (bad label); the profile is dropped"));
    EXPECT_THAT(messages(), HasSubstr("rejected a part (too old)"));
}

TEST_F(Push, AFullQueueDropsTheOldestAndSaysSoOnce) {
    set("COMPRESSION", "none");
    connect(serve({"down"}));
    for (int i = 0; i < 20; i++) {
        pm_push_add(push, interval(i, 2500000).release());
    }
    ASSERT_TRUE(wait_until([&] { return contains(messages(), "is full"); }));
    dir.write("up", "");
    pm_push_totals totals = pm_push_finish(push);
    EXPECT_EQ(totals.sent + totals.dropped, 20U);
    EXPECT_GT(totals.dropped, 0U);
    EXPECT_TRUE(contains(body(totals.sent - 1), "interval-19."));
    EXPECT_THAT(messages(), Not(ContainsRegex("is full.*is full")));
}

TEST_F(Push, ACollectorThatHangsDelaysNeitherTheCallerNorTheEnd) {
    std::string url = serve({"hang"});
    connect(url);
    add(1);
    collector->wait_for(" hang ");
    add(3);
    set("TIMEOUT", "200");
    connect(url); // frees the first, whose request would take minutes
    add(2);
    EXPECT_EQ(finish(), "0/2");
}

TEST_F(Push, ALargeProfileIsSplitWithinPyroscopesLimits) {
    Profile profile = detailed_profile().event("cpu");
    for (int i = 0; i < 20000; i++) {
        profile.add({java("a.B.run"), java("a.B.m" + std::to_string(i))}, 1);
    }
    for (int i = 0; i < 5000; i++) {
        profile.add({java("z.Z.m" + std::to_string(i) + std::string(1000, 'x'))}, 1);
    }
    connect(serve({"accept"}));
    pm_push_add(push, profile.release());
    EXPECT_EQ(finish(), "1/0");
    ASSERT_GE(requests().size(), 3U);
    EXPECT_FALSE(contains(body(0), "z.Z."));
    for (size_t i = 0; i < requests().size(); i++) {
        EXPECT_LT(body(i).size(), 4U << 20);
    }
}

TEST_F(Push, NoMessageHoldsASecret) {
    std::string url = serve({"echo", "401", "echo"});
    set("HEADERS", "Authorization=Bearer%20hunter2");
    connect(url + "/hunter2?key=hunter2");
    add(2);
    EXPECT_EQ(finish(), "0/2");
    messages();
    set("HEADERS", "");
    connect("http://me:hunter2@" + url.substr(strlen("http://")));
    add(1);
    EXPECT_EQ(finish(), "0/1");
    EXPECT_THAT(requests().at(2), HasSubstr("Basic bWU6aHVudGVyMg=="));
    EXPECT_THAT(messages(), HasSubstr("status 401 (see OTEL_EXPORTER_OTLP_HEADERS)"));
    EXPECT_THAT(messages(), Not(ContainsRegex("hunter2|bWU6")));
}

TEST_F(Push, WrongSettingsAreRefusedAtOnceWithoutTheirValues) {
    std::string url = serve({"accept"});
    for (const char *wrong :
         {"hunter2", "ftp://me:hunter2@127.0.0.1", "http://", "127.0.0.1:4318"}) {
        EXPECT_THAT(connect(wrong), testing::AllOf(HasSubstr("--push"), Not(HasSubstr("hunter2"))));
    }
    const std::pair<std::string, const char *> settings[] = {
        {"HEADERS", "a=b,hunter2"}, {"HEADERS", "a=hunter2%0D%0Ab: c"}, {"HEADERS", "a=hunter2%"},
        {"CLIENT_KEY", "hunter2"},  {"COMPRESSION", "hunter2"},         {"TIMEOUT", "hunter2"}};
    for (const auto &[name, value] : settings) {
        set(name, value);
        EXPECT_THAT(connect(url),
                    testing::AllOf(HasSubstr("OTLP_" + name), Not(HasSubstr("hunter2"))));
        set(name, "");
    }
}

TEST_F(Push, TlsTrustsOnlyTheGivenCertificateAndShowsTheClients) {
    std::string key = dir / "key.pem";
    std::string certificate = dir / "certificate.pem";
    run_ok({require_tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
            "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
            "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate});
    dir.write("server.pem", read_file(key) + read_file(certificate));
    std::string url = serve({"accept"});
    connect(url);
    add(1);
    ASSERT_TRUE(wait_until([&] { return contains(messages(), "certificate"); })) << told;
    EXPECT_THAT(requests(), ElementsAre());

    set("CERTIFICATE", certificate);
    set("CLIENT_CERTIFICATE", certificate);
    set("CLIENT_KEY", key);
    connect(url);
    add(1);
    EXPECT_EQ(finish(), "1/0") << messages();
}

TEST(Libcurl, IsNotLoadedAtTheStart) {
    Result result = run_ok({perfmap(), "--version"}, {.env = {"LD_DEBUG=files"}});
    EXPECT_THAT(result.err, Not(HasSubstr("libcurl")));
}
