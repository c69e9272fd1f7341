// The check of inline records, on small methods that are assembled here for both processors. Their
// tables and outlines go through the agent's writers.
#include "unit/jit/journals.h"

#include <array>
#include <deque>
#include <elf.h>

extern "C" {
#include "compiled.h"
#include "outline.h"
}

using namespace journals;
using namespace std::string_literals;

namespace {

constexpr int64_t trap_offset = -0x1000;
constexpr int64_t callee_offset = -0x2000;

const std::string invoke = "\xb8\0\0"s;

// The methods A to E, by their bytecode.
const std::string bytecodes[] = {
    invoke + invoke + invoke + "\xb1",             // A calls at 0, 3 and 6
    "\x99\0\x0a\x68\x60\x82\x60\xa7\xff\xf9\xb1"s, // B loops over 0 to 7, and multiplies at 3
    invoke + "\xb1",                               // C calls at 0
    "\x6d\x61\x6d\xad",                            // D divides at 0 and 2
    "\xb4\0\0\x60\xb4\0\0\xac"s,                   // E loads at 0 and 4
};

// Frames, outermost first.
using Position = std::vector<std::pair<char, jint>>;

class Checked : public testing::TestWithParam<int> {
  protected:
    uint32_t here() const {
        return code.size();
    }
    void emit(const std::string &x86_64, uint32_t aarch64) {
        code += GetParam() == EM_X86_64 ? x86_64 : word(aarch64, 4);
    }
    // These return the instruction's offset.
    uint32_t add(int count = 1) {
        uint32_t first = here();
        for (int i = 0; i < count; i++) {
            emit("\x48\x01\xd8", 0x8b010000);
        }
        return first;
    }
    uint32_t divide() {
        uint32_t at = here();
        emit("\x48\xf7\xfb", 0x9ac10c00);
        return at;
    }
    uint32_t call_leaf() {
        uint32_t at = here();
        emit("\x41\xff\xd2", 0xd63f0100);
        return at;
    }
    uint32_t call(int64_t target, const Position &position) {
        uint32_t at = here();
        emit("\xe8" + word(target - at - 5, 4), 0x94000000 | ((target - at) / 4 & 0x3ffffff));
        record(position);
        return at;
    }
    void branch(int64_t target) {
        int64_t distance = target - here();
        emit("\x0f\x85" + word(distance - 6, 4), 0x54000001 | (distance / 4 & 0x7ffff) << 5);
    }
    void poll(const Position &position) {
        record(position);
        emit("\x41\x85\x02", 0xb940011f);
    }
    void leave() {
        emit("\xc3", 0xd65f03c0);
    }
    // Traps follow the method, from a known offset on.
    void pad_to(uint32_t offset) {
        while (here() < offset) {
            emit("\xf4", 0xd4200000);
        }
    }
    void record(const Position &position) {
        records.emplace_back(here(), position);
    }
    void hint(const Position &position) {
        add();
        record(position);
    }

    // The agent's view of the method. It lasts as long as the test.
    pm_compiled compiled() {
        for (const auto &[end, position] : records) {
            std::vector<jmethodID> &ids = all_ids.emplace_back();
            std::vector<jint> &bcis = all_bcis.emplace_back();
            for (auto frame = position.rbegin(); frame != position.rend(); frame++) {
                ids.push_back(reinterpret_cast<jmethodID>(&methods.at(frame->first - 'A')));
                bcis.push_back(frame->second);
            }
            stacks.push_back({&code[end], static_cast<jint>(ids.size()), ids.data(), bcis.data()});
        }
        table = {{JVMTI_CMLR_INLINE_INFO}, static_cast<jint>(stacks.size()), stacks.data()};
        return pm_compiled_of(nullptr, methods.data(), code.data(), static_cast<jint>(code.size()),
                              &table);
    }

    static std::string take(pm_buffer &buffer) {
        std::string bytes(buffer.bytes, buffer.bytes + buffer.size);
        pm_buffer_free(&buffer);
        return bytes;
    }

    // The agent attaches at one second, and finds the method.
    void load() {
        Writer writer(second, PM_START_ATTACH, 7, varint(GetParam()));
        writer.stub("UncommonTrapBlob", second, PM_SEEN_REPLAY, place + trap_offset, 16);
        pm_buffer bytes{};
        for (size_t i = 0; i < methods.size(); i++) {
            methods.at(i).id = writer.type(static_cast<char>('A' + i), second, 0);
            pm_outline_encode(reinterpret_cast<const uint8_t *>(bytecodes[i].data()),
                              bytecodes[i].size(), &bytes);
            writer.add(PM_JOURNAL_OUTLINE, varint(i) + take(bytes));
        }
        agents = compiled();
        pm_compiled_encode(&agents, true, &bytes);
        writer.code(PM_JOURNAL_METHOD_CODE, second + 1, PM_SEEN_REPLAY, place, code.size(),
                    varint(4) + word(0, 4) + varint(0) + varint(code.size()) + code +
                        varint(null_checks.size()) + null_checks + take(bytes));
        reader = std::make_unique<Reader>(writer.bytes);
        ASSERT_EQ(reader->error, "");
    }

    // The frames' letters, and a question mark for `[inlined code]`.
    std::string at(uint32_t offset) const {
        pm_jit *jit = reader->jit.get();
        pm_inlined_stack stack =
            pm_jit_inlined_stack(jit, pm_jit_find(jit, place, 2 * second).code, offset, false);
        std::string letters;
        for (size_t i = 0; i < stack.count; i++) {
            letters += pm_method_name(jit, stack.frames[i].method, false)[0];
        }
        return letters + (stack.is_undecided ? "?" : "");
    }

    // The same as the map and the jitdump have it.
    std::string mapped_at(uint32_t offset) const {
        pm_range range = pm_compiled_checked_ranges(&agents);
        while (pm_compiled_next_range(&agents, &range) && range.end <= offset) {
        }
        std::string letters;
        for (uint32_t i = 0; i < range.depth; i++) {
            letters += static_cast<char>('A' + pm_compiled_frame(&agents, &range, i).method->id);
        }
        return letters;
    }

    std::string code, null_checks;
    std::unique_ptr<Reader> reader;

  private:
    std::vector<std::pair<uint32_t, Position>> records;
    std::array<pm_method_info, std::size(bytecodes)> methods{};
    std::deque<std::vector<jmethodID>> all_ids;
    std::deque<std::vector<jint>> all_bcis;
    std::vector<PCStackInfo> stacks;
    jvmtiCompiledMethodLoadInlineRecord table{};
    pm_compiled agents{};
};

} // namespace

TEST_P(Checked, SoundHintsAreBelieved) {
    hint({{'A', -1}});
    uint32_t operand = add(2);
    hint({{'A', 0}, {'E', 0}});
    uint32_t other = add();
    hint({{'A', 3}, {'D', 1}});
    leave();
    load();
    EXPECT_EQ(at(0), "A");
    EXPECT_EQ(at(operand), "AE");
    EXPECT_EQ(at(other), "AD");
}

TEST_P(Checked, AStrewnHintDoesNotTakeALoop) {
    const Position strewn{{'A', 6}, {'C', 0}};
    hint({{'A', -1}});
    for (int i = 0; i < 4; i++) {
        hint(strewn);
        hint({{'A', 0}, {'E', i % 2 * 4}});
    }
    hint({{'A', 3}, {'B', 0}});
    uint32_t head = add(40);
    hint(strewn);
    branch(head);
    poll({{'A', 3}, {'B', 7}});
    branch(head);
    leave();
    load();
    EXPECT_EQ(at(head + 12), "AB");
    EXPECT_EQ(mapped_at(head + 12), "AB");
}

TEST_P(Checked, TheFirstPollsHintDoesNotTakeALaterLoop) {
    hint({{'A', -1}});
    poll({{'A', 0}, {'B', 7}});
    uint32_t head = here();
    hint({{'A', 3}, {'B', 3}});
    uint32_t body = add(40);
    branch(head);
    record({{'A', 0}, {'B', 7}});
    add();
    poll({{'A', 3}, {'B', 7}});
    branch(head);
    leave();
    load();
    EXPECT_EQ(at(body + 12), "AB");
}

TEST_P(Checked, WithoutHintsALoopIsItsPolls) {
    uint32_t head = add(20);
    poll({{'A', 3}, {'B', 7}});
    branch(head);
    call(callee_offset, {{'A', 6}, {'C', 0}});
    leave();
    load();
    EXPECT_EQ(at(head + 12), "AB");
}

// The next record by address is C's.
TEST_P(Checked, TrapsFarAwayTellWhereTheirChecksAre) {
    add(2);
    branch(0x100);
    uint32_t division = divide();
    branch(0x120);
    divide();
    uint32_t real_call = call(callee_offset, {{'A', 3}, {'C', 0}});
    leave();
    pad_to(0x100);
    call(trap_offset, {{'A', 0}, {'D', 0}});
    pad_to(0x120);
    call(trap_offset, {{'A', 0}, {'D', 2}});
    load();
    EXPECT_EQ(at(division), "AD");
    EXPECT_EQ(at(real_call), "AC");
}

TEST_P(Checked, AnAccessThatChecksForNullIsAWitness) {
    uint32_t access = add(2);
    call(callee_offset, {{'A', 3}, {'C', 0}});
    leave();
    null_checks = word(access, 4) + word(here(), 4);
    call(trap_offset, {{'A', 0}, {'E', 0}});
    load();
    EXPECT_EQ(at(access), "AE");
}

TEST_P(Checked, AMethodThatNoRecordShowsIsNotBlamedOnItsNeighbours) {
    call(callee_offset, {{'A', 0}, {'C', 0}});
    uint32_t hidden = add(30);
    uint32_t stub = call_leaf();
    call(callee_offset, {{'A', 6}, {'C', 0}});
    leave();
    load();
    EXPECT_EQ(at(hidden), "A?");
    EXPECT_EQ(at(stub), "A?");
}

TEST_P(Checked, AStubIsCalledByTheMethodThatPreparedItsArguments) {
    hint({{'A', -1}});
    hint({{'A', 0}, {'C', -1}});
    uint32_t stub = call_leaf();
    hint({{'A', 3}, {'E', 0}});
    leave();
    load();
    EXPECT_EQ(at(stub), "AC");
}

TEST_P(Checked, AStubBetweenTwoHintsOfTheOutermostMethodMayBeAnothers) {
    hint({{'A', -1}});
    hint({{'A', 0}});
    uint32_t stub = call_leaf();
    hint({{'A', 6}});
    leave();
    load();
    EXPECT_EQ(at(stub), "A?");
}

TEST_P(Checked, BeforeTheAttachAnAddressMustFitTheCodeThatWasFound) {
    uint32_t plain = add(2);
    call(callee_offset, {{'A', 0}});
    uint32_t after_call = here();
    leave();
    load();
    auto is_named = [&](uint32_t offset, uint64_t time, bool is_call) {
        pm_code_match match = pm_jit_find_frame(reader->jit.get(), place + offset, time, is_call);
        EXPECT_EQ(match.ambiguous, match.code == nullptr);
        EXPECT_TRUE(time >= second || match.until <= second);
        return match.code != nullptr;
    };
    EXPECT_TRUE(is_named(after_call - 1, ms, true));
    EXPECT_FALSE(is_named(plain + 2, ms, true));
    EXPECT_TRUE(is_named(after_call, ms, false));
    EXPECT_FALSE(is_named(plain + 1, ms, false));
    EXPECT_TRUE(is_named(plain + 2, 2 * second, true)) << "the agent has seen the code since";
}

TEST_P(Checked, ASampleAtALoopsHeadStaysInTheLoop) {
    add();
    uint32_t head = add();
    uint32_t inside = add();
    branch(head);
    leave();
    load();
    pm_jit *jit = reader->jit.get();
    const pm_code *found = pm_jit_find(jit, place, 2 * second).code;
    EXPECT_EQ(pm_jit_offset_before(jit, found, head), head);
    EXPECT_EQ(pm_jit_offset_before(jit, found, inside), inside - 1);
}

INSTANTIATE_TEST_SUITE_P(, Checked, testing::Values(EM_X86_64, EM_AARCH64), [](const auto &info) {
    return info.param == EM_X86_64 ? "x86_64" : "aarch64";
});
