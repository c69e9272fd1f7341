// OTLP, decoded with the protocol's own schema from the folder that PERFMAP_CORPUS names.
#include "examples.h"
#include "output/otlp.h"

#include <cstdlib>
#include <map>
#include <set>
#include <sstream>

using testing::Pair;

namespace {

// A message, or one value, in protobuf's text format.
struct Message {
    std::string text;
    std::map<std::string, std::vector<Message>> fields;

    const std::vector<Message> &all(const std::string &name) const {
        static const std::vector<Message> none;
        return fields.count(name) > 0 ? fields.at(name) : none;
    }
    const Message &operator[](const std::string &name) const {
        static const Message absent;
        return all(name).empty() ? absent : all(name)[0];
    }
    size_t number() const {
        return text.empty() ? 0 : std::stoull(text);
    }
};

Message parse(std::istream &lines) {
    Message message;
    for (std::string name, rest; lines >> name && name != "}" && std::getline(lines, rest);) {
        EXPECT_FALSE(g_ascii_isdigit(name[0])) << "the schema has no field " << name;
        bool is_value = name.back() == ':';
        std::string value = rest.substr(1);
        Message field = is_value
                            ? Message{value[0] == '"' ? value.substr(1, value.size() - 2) : value}
                            : parse(lines);
        message.text += name + "{" + field.text + "}";
        message.fields[is_value ? name.substr(0, name.size() - 1) : name].push_back(field);
    }
    return message;
}

Message decode(const std::string &request) {
    const char *corpus = std::getenv("PERFMAP_CORPUS");
    if (corpus == nullptr || *corpus == '\0') {
        skip("PERFMAP_CORPUS does not name a folder with OTLP's schema");
    }
    std::istringstream lines(
        run_ok({require_tool("protoc-c"), "--proto_path=" + std::string(corpus) + "/otlp",
                "--decode=opentelemetry.proto.collector.profiles.v1development."
                "ExportProfilesServiceRequest",
                "opentelemetry/proto/collector/profiles/v1development/profiles_service.proto"},
               {.input = request})
            .out);
    return parse(lines);
}

using References = std::map<std::string, std::set<size_t>>;

void find_references(const Message &message, References &found) {
    for (const auto &[name, values] : message.fields) {
        std::string table = name.substr(0, name.find("_ind")) + "_table";
        for (const Message &value : values) {
            if (contains(name, "_strindex") || contains(name, "_ind")) {
                found[contains(name, "_strindex") ? "string_table" : table].insert(value.number());
            }
            find_references(value, found);
        }
    }
}

// Each table starts with its zero value, and has neither a duplicate nor an orphan.
void expect_table_rules(const Message &request) {
    References references;
    find_references(request, references);
    EXPECT_EQ(request["dictionary"].fields.size(), 7U);
    for (const auto &[table, entries] : request["dictionary"].fields) {
        std::set<std::string> distinct;
        for (const Message &entry : entries) {
            distinct.insert(entry.text);
        }
        references[table].insert(0);
        EXPECT_EQ(distinct.size(), entries.size()) << table;
        EXPECT_EQ(references[table].size(), entries.size()) << table;
        EXPECT_LT(*references[table].rbegin(), entries.size()) << table;
        EXPECT_THAT(entries[0].text,
                    testing::MatchesRegex(table == "link_table"
                                              ? R"(trace_id:\{(\\000){16}\}span_id:\{(\\000){8}\})"
                                              : "^$"));
    }
}

struct Reader {
    const Message &request;

    const Message &entry(const std::string &table, const Message &index) const {
        return request["dictionary"].all(table + "_table").at(index.number());
    }
    std::string type(const Message &value_type) const {
        return entry("string", value_type["type_strindex"]).text + "/" +
               entry("string", value_type["unit_strindex"]).text;
    }

    // Innermost first, with `<` after an inlined frame.
    std::string stack(const Message &sample) const {
        std::vector<std::string> locations;
        for (const Message &index : entry("stack", sample["stack_index"]).all("location_indices")) {
            std::vector<std::string> lines;
            for (const Message &line : entry("location", index).all("lines")) {
                const Message &function = entry("function", line["function_index"]);
                lines.push_back(entry("string", function["name_strindex"]).text + ":" +
                                line["line"].text);
            }
            locations.push_back(join(lines, "<"));
        }
        return join(locations, " ");
    }

    template <typename Visit> void each_sample(Visit visit) const {
        for (const Message &resource : request.all("resource_profiles")) {
            for (const Message &profile : resource["scope_profiles"].all("profiles")) {
                for (const Message &sample : profile.all("samples")) {
                    visit(resource["resource"], profile, sample);
                }
            }
        }
    }
};

} // namespace

TEST(Otlp, HoldsEveryEventWithItsTypeAndTotal) {
    Message request = decode(service_profile().write("otlp"));
    expect_table_rules(request);
    Reader reader{request};
    std::map<std::string, uint64_t> totals;
    std::set<std::string> stacks;
    reader.each_sample([&](const Message &, const Message &profile, const Message &sample) {
        totals[reader.type(profile["sample_type"]) + " " + reader.type(profile["period_type"])] +=
            sample["values"].number();
        stacks.insert(reader.stack(sample));
        EXPECT_EQ(profile["time_unix_nano"].number(), 1700000000 * second);
        EXPECT_EQ(profile["duration_nano"].number(), 600 * second);
        EXPECT_EQ(sample.all("attribute_indices").size(), 2U);
    });
    EXPECT_THAT(totals, testing::UnorderedElementsAre(
                            Pair("samples/count cpu/nanoseconds", 30000),
                            Pair("wall/nanoseconds wall/nanoseconds", 1857 * second),
                            Pair("alloc_space/bytes space/bytes", 1500000000),
                            Pair("delay/nanoseconds delay/nanoseconds", 200 * millisecond)));
    EXPECT_THAT(stacks, testing::Contains(testing::StartsWith(
                            "java.util.HashMap.get:<" + long_package + "Cart.total:97 com.")));
}

TEST(Otlp, EachProcessIsAResourceWithItsLabels) {
    Message request = decode(host_profile().write("otlp"));
    expect_table_rules(request);
    std::map<std::string, uint64_t> totals;
    Reader{request}.each_sample(
        [&](const Message &resource, const Message &, const Message &sample) {
            std::vector<std::string> labels;
            for (const Message &label : resource.all("attributes")) {
                const Message &value = label["value"];
                labels.push_back(label["key"].text + "=" + value["string_value"].text +
                                 value["int_value"].text);
            }
            totals[join(labels, " ")] += sample["values"].number();
        });
    EXPECT_EQ(totals.size(), 4U);
    EXPECT_EQ(totals["service.name=shop process.executable.name=java container.id=bbbb "
                     "process.pid=200 host.name=node-1"],
              20U);
    EXPECT_EQ(totals["process.executable.name=nginx process.pid=400 host.name=node-1"], 10U);
}

TEST(Otlp, RequestsThatAreSplitStandAloneWithinTheirLimits) {
    Profile profile = awkward_profile();
    pm_report report = {.profile = profile.assessed()};
    for (pm_otlp_limits limits : {pm_otlp_limits{16, SIZE_MAX}, pm_otlp_limits{SIZE_MAX, 3000}}) {
        std::vector<std::string> requests;
        auto keep = [](GBytes *bytes, void *data) {
            static_cast<std::vector<std::string> *>(data)->emplace_back(
                static_cast<const char *>(g_bytes_get_data(bytes, nullptr)),
                g_bytes_get_size(bytes));
        };
        pm_otlp_encode(&report, limits, keep, &requests);
        EXPECT_GE(requests.size(), 3U);
        uint64_t total = 0;
        for (const std::string &bytes : requests) {
            Message request = decode(bytes);
            expect_table_rules(request);
            size_t samples = 0;
            Reader{request}.each_sample(
                [&](const Message &, const Message &, const Message &sample) {
                    total += sample["values"].number();
                    samples++;
                });
            EXPECT_LE(samples, limits.samples);
            EXPECT_LE(bytes.size(), limits.bytes);
        }
        EXPECT_EQ(total, 100000U);
    }
}
