// Writes journals from the format's manual, and reads them with the product.
#pragma once

#include "support/support.h"

#include <fcntl.h>
#include <memory>

#include "jit/jit.h"
#include "perfmap/journal.h"

namespace journals {

constexpr uint64_t ms = 1000000;
constexpr uint64_t second = 1000 * ms;
constexpr uint64_t place = 0x20000;

inline std::string varint(uint64_t value) {
    std::string bytes;
    for (; value >= 0x80; value >>= 7) {
        bytes += static_cast<char>(value | 0x80);
    }
    return bytes + static_cast<char>(value);
}

inline std::string word(uint64_t value, size_t size = 8) {
    return {reinterpret_cast<const char *>(&value), size};
}

struct Writer {
    std::string bytes = PM_JOURNAL_MAGIC + word(1) + word(0);
    uint64_t methods = 0, codes = 0;

    explicit Writer(uint64_t time = second, pm_start_cause cause = PM_START_LAUNCH, int tag = 7,
                    const std::string &machine = "") {
        add(PM_JOURNAL_PROCESS, varint(1) + varint(tag) + std::string(7, '\0') + machine);
        start(time, cause);
    }
    void add(int type, const std::string &fields) {
        bytes += varint(fields.size() + 1) + varint(type) + fields;
    }
    void start(uint64_t time, pm_start_cause cause) {
        add(PM_JOURNAL_START, varint(time) + varint(cause));
        add(PM_JOURNAL_STRINGS, std::string("run\0()V\0", 8));
        methods = codes = 0;
    }
    void stop(uint64_t time, pm_stop_cause cause) {
        add(PM_JOURNAL_STOP, varint(time) + varint(cause));
    }
    // A class with the one method `run`.
    uint64_t type(char name, uint64_t time, uint64_t address, pm_seen seen = PM_SEEN_EVENT) {
        std::string where = address != 0 ? varint(address * 2) + varint(1) + varint(9) : varint(0);
        add(PM_JOURNAL_CLASS, varint(time) + varint(seen) + varint(1) + 'L' + name + ';' + '\0' +
                                  varint(0) + varint(0) + varint(1) + where + varint(0));
        return methods++;
    }
    uint64_t code(int record, uint64_t time, pm_seen seen, uint64_t start, uint64_t size,
                  const std::string &rest) {
        add(record, varint(time) + varint(seen) + varint(start) + varint(size) + varint(0) + rest);
        return codes++;
    }
    uint64_t load(char name, uint64_t time, pm_seen seen = PM_SEEN_EVENT, uint64_t start = place,
                  uint64_t size = 0x100) {
        std::string rest = varint(4) + word(name, 4) + varint(type(name, time, 0));
        return code(PM_JOURNAL_METHOD_CODE_1, time, seen, start, size, rest);
    }
    void stub(const std::string &name, uint64_t time, pm_seen seen, uint64_t start, uint64_t size) {
        code(PM_JOURNAL_STUB_CODE, time, seen, start, size, name + '\0');
    }
    void unload(uint64_t number, uint64_t time) {
        add(PM_JOURNAL_UNLOAD, varint(time) + varint(number));
    }
    void thread(uint64_t time, const char *name) {
        std::string fields = varint(time) + varint(5);
        add(name != nullptr ? PM_JOURNAL_THREAD : PM_JOURNAL_THREAD_END,
            name != nullptr ? fields + name + '\0' : fields);
    }
};

struct Reader {
    TempDir dir;
    std::string error;
    std::unique_ptr<pm_jit, decltype(&pm_jit_free)> jit{nullptr, pm_jit_free};

    explicit Reader(const std::string &bytes) {
        g_autoptr(GError) failure = nullptr;
        jit.reset(pm_jit_open(file("first", bytes), "the.journal", &failure));
        error = failure != nullptr ? failure->message : "";
    }
    int file(const std::string &name, const std::string &bytes) const {
        return open(dir.write(name, bytes).c_str(), O_RDONLY | O_CLOEXEC);
    }
    // Writes in place, as the agent does.
    bool refresh(const std::string &bytes) const {
        FILE *stream = fopen((dir / "first").c_str(), "we");
        fwrite(bytes.data(), 1, bytes.size(), stream);
        fclose(stream);
        return pm_jit_refresh(jit.get());
    }
    // The frames with their lines, a stub's name, "?" for ambiguous or "-" for unknown.
    std::string at(uint64_t time, uint64_t address = place) const {
        pm_code_match match = pm_jit_find(jit.get(), address, time);
        if (match.code == nullptr) {
            return match.ambiguous ? "?" : "-";
        }
        if (match.code->kind != PM_CODE_METHOD) {
            return match.code->name;
        }
        size_t count = 0;
        const auto *frames =
            pm_jit_frames(jit.get(), match.code, address - match.code->start, &count);
        std::vector<std::string> names;
        for (size_t i = 0; i < count; i++) {
            names.push_back(pm_method_name(jit.get(), frames[i].method, false) +
                            (frames[i].line != 0 ? ":" + std::to_string(frames[i].line) : ""));
        }
        return join(names, ";");
    }
    std::string method_at(uint64_t time) const {
        const pm_method *method = pm_jit_find_method(jit.get(), place, time).method;
        return method != nullptr ? pm_method_name(jit.get(), method, false) : "-";
    }
    std::string thread_at(uint64_t time, uint32_t tid = 5) const {
        const char *name = pm_jit_thread_name(jit.get(), tid, time);
        return name != nullptr ? name : "-";
    }
    std::string warnings() const {
        const GPtrArray *all = pm_jit_get_warnings(jit.get());
        auto **first = reinterpret_cast<char **>(all->pdata);
        return join({first, first + all->len}, "\n");
    }
};

} // namespace journals
