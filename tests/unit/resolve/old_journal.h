// A journal of version 1, which must open for ever, of a JVM that has libjvm at address 0.
#pragma once

#include <string>
#include <vector>

#include "perfmap/journal.h"

class OldJournal {
  public:
    explicit OldJournal(uint32_t inner_pid = 1) {
        bytes.append("\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 16);
        record(PM_JOURNAL_PROCESS, numbers({inner_pid, 7, 0, 0, 0, 0, 0, 0, 1}));
        record(PM_JOURNAL_START, numbers({1, PM_START_LAUNCH}));
        record(PM_JOURNAL_STRINGS, std::string("run\0()V\0", 8));
    }

    // A class whose one method, `run`, has its Method at `address`.
    void load_class(const std::string &name, uint64_t time, uint64_t address) {
        record(PM_JOURNAL_CLASS, numbers({time, PM_SEEN_EVENT, 1}) + "L" + name + ';' + '\0' +
                                     numbers({0, 0, 1, address * 2, 1, 9, 0}));
        methods++;
    }

    // 256 bytes of code for a new class's method. Codes are numbered from 0.
    void compile(const std::string &name, uint64_t time, uint64_t start) {
        load_class(name, time, 0x7000000 + methods * 64);
        record(METHOD_CODE,
               numbers({time, PM_SEEN_EVENT, start, 256, 0, 4, methods, 0, 0, 0, methods - 1}));
    }

    void unload(uint64_t code, uint64_t time) {
        record(PM_JOURNAL_UNLOAD, numbers({time, code}));
    }

    void name_thread(uint32_t inner_tid, const std::string &name) {
        record(PM_JOURNAL_THREAD, numbers({1, inner_tid}) + name + '\0');
    }

    std::string bytes = PM_JOURNAL_MAGIC;

  private:
    static constexpr uint64_t METHOD_CODE = 6; // later versions have another

    static std::string numbers(const std::vector<uint64_t> &values) {
        std::string text;
        for (uint64_t value : values) {
            do {
                text += static_cast<char>(value % 128 + (value >= 128 ? 128 : 0));
                value /= 128;
            } while (value > 0);
        }
        return text;
    }

    void record(uint64_t type, const std::string &body) {
        bytes += numbers({body.size() + 1, type}) + body;
    }

    uint64_t methods = 0;
};
