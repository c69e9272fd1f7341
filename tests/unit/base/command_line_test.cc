#include "support/support.h"

#include "base/command_line.h"

namespace {

std::string shown(Args words) {
    std::vector<char *> pointers;
    for (std::string &word : words) {
        pointers.push_back(word.data());
    }
    pointers.push_back(nullptr);
    g_autofree char *text = pm_command_line_show(pointers.data());
    return text;
}

TEST(CommandLine, KeepsWhatIsNoSecret) {
    Args words = {"perfmap",
                  "record",
                  "--signatures",
                  "-F",
                  "99",
                  "--",
                  "java",
                  "-XX:+UseSerialGC",
                  "-cp",
                  "keycloak.jar:auth.jar",
                  "-Durl=http://host:80/a@b",
                  "Passport",
                  "\xff"};
    EXPECT_EQ(shown(words), join(words, " "));
    EXPECT_EQ(shown({}), "");
}

TEST(CommandLine, HidesTheValuesOfSecrets) {
    EXPECT_EQ(shown({"-Ddb.Password=a b,c", "API_KEY=x", "Main"}),
              "-Ddb.Password=*** API_KEY=*** Main");
    EXPECT_EQ(shown({"--auth", "--access-token", "x", "Main"}), "--auth *** *** Main");
    EXPECT_EQ(shown({"-H", "Authorization: Bearer x", "{\"secret\":\"x\"}"}),
              "-H Authorization: *** {\"secret\":***");
    EXPECT_EQ(shown({"sh", "-c", "java Main --pwd x\nexit"}), "sh -c java Main --pwd ***");
}

TEST(CommandLine, HidesWhatAUrlHolds) {
    EXPECT_EQ(shown({"jdbc:postgresql://ann:p@ss@db/shop"}), "jdbc:postgresql://***@db/shop");
    EXPECT_EQ(shown({"-Durl=jdbc:mysql://db/shop?user=ann&password=x&y"}),
              "-Durl=jdbc:mysql://db/shop?user=ann&password=***");
    EXPECT_EQ(shown({"jdbc:oracle:thin:ann/x@db:1521"}), "jdbc:oracle:thin:***@db:1521");
}

} // namespace
