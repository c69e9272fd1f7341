// Writes the pieces of a perf recording, for the kinds that the local perf cannot make.
#pragma once

#include <cstdint>
#include <linux/perf_event.h>
#include <string>
#include <vector>
#include <zstd.h>

namespace perf_bytes {

using Words = std::vector<uint64_t>;

constexpr uint64_t KERNEL = PERF_CONTEXT_KERNEL;
constexpr uint64_t USER = PERF_CONTEXT_USER;
constexpr uint64_t DEFERRED = -640;
constexpr uint64_t USUAL_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;

template <typename T> std::string raw(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

inline std::string words(const Words &values) {
    std::string bytes;
    for (uint64_t value : values) {
        bytes += raw(value);
    }
    return bytes;
}

inline uint64_t pair(uint32_t first, uint32_t second) {
    return first | uint64_t{second} << 32;
}

// Terminated, and padded to whole words.
inline std::string text(const std::string &value) {
    return value + std::string(8 - value.size() % 8, '\0');
}

inline std::string record(uint32_t type, const std::string &body, uint16_t misc = 0) {
    return raw(perf_event_header{type, misc, static_cast<uint16_t>(8 + body.size())}) + body;
}

inline perf_event_attr usual_attr() {
    perf_event_attr attr{};
    attr.type = PERF_TYPE_SOFTWARE;
    attr.size = sizeof attr;
    attr.sample_type = USUAL_FIELDS;
    attr.sample_id_all = 1;
    attr.exclude_guest = 1;
    return attr;
}

inline std::string attr_record(const perf_event_attr &attr, uint64_t id) {
    return record(64, raw(attr) + raw(id));
}

inline std::string pipe_start(const perf_event_attr &attr = usual_attr()) {
    return "PERFILE2" + words({16}) + attr_record(attr, 1);
}

inline std::string event_name(uint64_t id, const std::string &name) {
    return record(78, words({2, id}) + text(name));
}

inline std::string end_of_round() {
    return record(68, "");
}

// A sample with USUAL_FIELDS.
struct Sample {
    uint64_t time = 1;
    Words chain = {USER, 0x1000};
    uint32_t tid = 7;
    uint64_t id = 1;
    uint16_t mode = PERF_RECORD_MISC_USER;
    Words counters; // before the chain
    Words rest;     // after it

    std::string bytes() const {
        return record(PERF_RECORD_SAMPLE,
                      words({id, 0xabc, pair(7, tid), time, 10}) + words(counters) +
                          words({chain.size()}) + words(chain) + words(rest),
                      mode);
    }
};

inline std::string sample(const Sample &fields) {
    return fields.bytes();
}

// Another kernel record, with the trailer of USUAL_FIELDS.
inline std::string side_record(uint32_t type, const std::string &body, uint64_t time,
                               uint16_t misc = 0, uint32_t tid = 7) {
    return record(type, body + words({pair(7, tid), time, 1}), misc);
}

// One zstd stream, cut into records of type 81 or 83 with `step` bytes each.
inline std::string compressed(const std::string &records, uint32_t type, size_t step) {
    std::string packed(ZSTD_compressBound(records.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), records.data(), records.size(), 1));
    std::string bytes;
    for (size_t at = 0; at < packed.size(); at += step) {
        std::string part = packed.substr(at, step);
        bytes += record(type, type == 81 ? part : words({part.size()}) + text(part));
    }
    return bytes;
}

// A recording in the format of a file, with one event and at most one feature.
inline std::string file(const std::string &records, int feature = 0,
                        const std::string &content = "") {
    constexpr uint64_t HEADER = 104;
    constexpr uint64_t ENTRY = sizeof(perf_event_attr) + 16;
    constexpr uint64_t DATA = HEADER + 8 + ENTRY;
    uint64_t features = feature > 0 ? uint64_t{1} << feature : 0;
    return "PERFILE2" +
           words(
               {HEADER, ENTRY, HEADER + 8, ENTRY, DATA, records.size(), 0, 0, features, 0, 0, 0}) +
           words({1}) + raw(usual_attr()) + words({HEADER, 8}) + records +
           (feature > 0 ? words({DATA + records.size() + 16, content.size()}) + content : "");
}

} // namespace perf_bytes
