#include "support/support.h"

#include "jvm/counters.h"

namespace {

std::string word(uint32_t value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

std::string counter(const std::string &name, char type, const std::string &value) {
    const uint32_t header = 20;
    auto value_at = static_cast<uint32_t>(header + name.size() + 1);
    return word(value_at + value.size()) + word(header) + word(0) + word(type) + word(value_at) +
           name + '\0' + value;
}

std::string counters_file() {
    return std::string("\xca\xfe\xc0\xc0\x01\x02") + std::string(18, '\0') + word(32) + word(2) +
           counter("text", 'B', std::string("17.0") + '\0') +
           counter("number", 'J', word(42) + word(0));
}

GHashTable *parse(const std::string &bytes) {
    std::vector<uint8_t> exact(bytes.begin(), bytes.end());
    return pm_counters_parse(exact.data(), exact.size());
}

TEST(Counters, ReadsTextAndNumbers) {
    g_autoptr(GHashTable) counters = parse(counters_file());
    EXPECT_STREQ(static_cast<char *>(g_hash_table_lookup(counters, "text")), "17.0");
    EXPECT_STREQ(static_cast<char *>(g_hash_table_lookup(counters, "number")), "42");
}

TEST(Counters, KeepsOnlyWholeCountersOfAFileCutAnywhere) {
    std::string file = counters_file();
    for (size_t size = 0; size < file.size(); size++) {
        g_autoptr(GHashTable) counters = parse(file.substr(0, size));
        EXPECT_EQ(g_hash_table_size(counters), size >= 62 ? 1U : 0U) << size;
    }
}

} // namespace
