// Code in the forms that HotSpot generates goes through the agent's summary and then the walker.
#pragma once

#include "support/support.h"

#include <deque>

#include "agent/hotspot/unwind_facts.h"
#include "fake_jit.h"

using Words = std::vector<uint64_t>;
using Registers = std::map<int, uint64_t>; // by the bit of perf's mask
using testing::ElementsAre;

constexpr uint64_t SP = 0x7000000;
constexpr uint64_t JUNK = 0x1234;
constexpr uint64_t METHOD = 0x5000000;
constexpr uint64_t BYTECODES = 0x6000000;

struct Code {
    const pm_code *code = nullptr;
    std::vector<uint32_t> offsets; // of each instruction

    uint64_t at(size_t instruction) const {
        return code->start + offsets.at(instruction);
    }
};

struct Processor {
    pm_arch arch;
    const pm_code_reader *reader;
    int sp, pc, registers;
};

// Instructions are in hexadecimal, with spaces between them: bytes on x86-64, words on AArch64.
class Walking : public testing::Test {
  protected:
    explicit Walking(Processor tested) : processor(tested) {
        jit.identity.frame_pointers = true;
        jit.methods[0] = {METHOD, BYTECODES, 100};
    }

    ~Walking() override {
        pm_unwinder_free(unwinder);
    }

    // A compiled method with a frame of six words.
    Code method(const std::string &hex, pm_method_shape shape = {}, const char *name = nullptr) {
        Code added = add(hex, nullptr, [&](const uint8_t *bytes, pm_hotspot_code *out) {
            shape.code = bytes;
            shape.size = out->size;
            shape.frame_words = 6;
            pm_unwind_facts_of_method(processor.reader, &shape, out);
        });
        jit.compiled[added.code - jit.codes].name = name;
        return added;
    }

    Code stub(const char *name, const std::string &hex, uint32_t frame_words = 0) {
        return add(hex, name, [&](const uint8_t *bytes, pm_hotspot_code *out) {
            pm_unwind_facts_of_stub(processor.reader, name, bytes, frame_words, out);
        });
    }

    // The addresses of the frames, with return addresses as they were on the stack.
    Words walk(uint64_t pc, const Words &stack, const Registers &others = {}) {
        Words registers(processor.registers);
        registers[processor.sp] = SP;
        registers[processor.pc] = pc;
        for (const auto &[name, value] : others) {
            registers.at(name) = value;
        }
        copy.regs_mask = (UINT64_C(1) << processor.registers) - 1;
        copy.regs = reinterpret_cast<uint8_t *>(registers.data());
        copy.stack = reinterpret_cast<const uint8_t *>(stack.data());
        copy.stack_size = stack.size() * sizeof stack[0];
        last = pm_unwinder_walk(unwinder, &target, &copy);
        Words addresses;
        for (uint32_t i = 0; i < last.depth; i++) {
            uint64_t address = last.frames[i].address;
            addresses.push_back(address == pc ? pc : address + 1);
        }
        return addresses;
    }

    // `words`, a return address, and `count` frames of the caller, which calls itself.
    Words then_callers(Words words, int count = 6) const {
        for (int i = 0; i < count; i++) {
            words.insert(words.end(), {caller, JUNK, JUNK, JUNK, JUNK, JUNK});
        }
        return words;
    }

    void expect_six_callers(uint64_t pc, const Words &stack, const Registers &registers) {
        Words expected(7, caller);
        expected[0] = pc;
        EXPECT_EQ(walk(pc, stack, registers), expected) << "at " << std::hex << pc;
        EXPECT_TRUE(last.out_of_stack);
    }

    // For a frame that is followed by its return address.
    void expect_callers(uint64_t pc, const Words &frame, const Registers &registers = {}) {
        expect_six_callers(pc, then_callers(frame), registers);
    }

    // A letter for each instruction: Own, Caller's, Unsure or Broken.
    std::string links(const Code &code) {
        std::string letters;
        for (uint32_t offset : code.offsets) {
            letters += "OCUB"[pm_link_of_code(unwinder, &jit, code.code, offset, true)];
        }
        return letters;
    }

    const Processor processor;
    pm_jit jit{};
    pm_unwind_target target = fake_target(&jit);
    pm_unwinder *unwinder = pm_unwinder_new();
    pm_stack_copy copy{.arch = processor.arch}; // a test may add holes and chunks
    pm_walk last{};
    uint64_t caller = 0; // a return address

  private:
    Code add(const std::string &hex, const char *name,
             const std::function<void(const uint8_t *, pm_hotspot_code *)> &describe) {
        Code added;
        std::vector<uint8_t> bytes;
        for (const std::string &instruction : split(hex, ' ')) {
            added.offsets.push_back(bytes.size());
            for (size_t i = 0; i < instruction.size(); i += 2) {
                size_t at = processor.arch == PM_ARCH_AARCH64 ? instruction.size() - 2 - i : i;
                bytes.push_back(std::stoi(instruction.substr(at, 2), nullptr, 16));
            }
        }
        pm_hotspot_code out{.size = static_cast<uint32_t>(bytes.size())};
        describe(bytes.data(), &out);
        auto &kept = facts.emplace_back(out.facts, out.facts + out.facts_size);
        kept.insert(kept.end(), bytes.begin(), bytes.begin() + out.code_size);
        pm_code &code = jit.codes[facts.size() - 1];
        code = {.start = facts.size() << 16,
                .size = out.size,
                .kind = name != nullptr ? PM_CODE_STUB : PM_CODE_METHOD,
                .name = name,
                .facts = kept.data(),
                .facts_size = static_cast<uint32_t>(kept.size())};
        added.code = &code;
        return added;
    }

    std::deque<std::vector<uint8_t>> facts;
};
