// Code in the forms that HotSpot generates goes through the agent's summary and then the walker.
#include "support/support.h"

#include <array>
#include <deque>
#include <map>
#include <random>

#include "agent/hotspot/unwind_facts.h"
#include "fake_jit.h"

namespace {

using Words = std::vector<uint64_t>;
using testing::ElementsAre;

// Bits of perf's register mask.
enum Register { RAX = 0, RBX = 1, RDX = 3, RBP = 6, RSP = 7, RIP = 8, R13 = 21, REGISTERS = 24 };
using Registers = std::map<Register, uint64_t>;

constexpr uint64_t SP = 0x7000000;
constexpr uint64_t JUNK = 0x1234;
constexpr uint64_t METHOD = 0x5000000;
constexpr uint64_t BYTECODES = 0x6000000;

// Instructions are in hexadecimal, with spaces between them.
const std::string PUSHING = "89842400c0feff 55 4883ec20";
const std::string LINKING = "89842400c0feff 55 488bec 4883ec20";
const std::string STORING = "4881ec28000000 48896c2420 488bec 4883c520";
const std::string BODY = " e800000000 90 ";
const std::string EPILOGUE = "4883c420 5d 493b6728 0f8701000000 c3 90";
const std::string DISPATCH = " 41ff24da";

struct Code {
    const pm_code *code = nullptr;
    std::vector<uint32_t> offsets; // of each instruction

    uint64_t at(size_t instruction) const {
        return code->start + offsets.at(instruction);
    }
};

class Walk : public testing::Test {
  protected:
    void SetUp() override {
        jit.identity.frame_pointers = true;
        jit.methods[0] = {METHOD, BYTECODES, 100};
        caller = method(PUSHING + BODY + EPILOGUE).at(4);
    }

    ~Walk() override {
        pm_unwinder_free(unwinder);
    }

    // A compiled method with a frame of six words.
    Code method(const std::string &hex, pm_method_shape shape = {}) {
        return add(hex, "", [&](const uint8_t *bytes, pm_hotspot_code *out) {
            shape.code = bytes;
            shape.size = out->size;
            shape.frame_words = 6;
            pm_unwind_facts_of_method(&pm_x86_64_reader, &shape, out);
        });
    }

    Code stub(const char *name, const std::string &hex, uint32_t frame_words = 0) {
        return add(hex, name, [&](const uint8_t *bytes, pm_hotspot_code *out) {
            pm_unwind_facts_of_stub(&pm_x86_64_reader, name, bytes, frame_words, out);
        });
    }

    // The addresses of the frames, with return addresses as they were on the stack.
    Words walk(uint64_t pc, const Words &stack, const Registers &others = {}) {
        std::array<uint64_t, REGISTERS> registers{};
        registers[RSP] = SP;
        registers[RIP] = pc;
        for (const auto &[name, value] : others) {
            registers.at(name) = value;
        }
        pm_stack_copy copy{(1U << REGISTERS) - 1, reinterpret_cast<uint8_t *>(registers.data()),
                           reinterpret_cast<const uint8_t *>(stack.data()),
                           static_cast<uint32_t>(stack.size() * sizeof stack[0])};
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

    void expect_callers(uint64_t pc, const Words &frame, const Registers &registers = {}) {
        Words expected(7, caller);
        expected[0] = pc;
        EXPECT_EQ(walk(pc, then_callers(frame), registers), expected) << "at " << std::hex << pc;
        EXPECT_TRUE(last.out_of_stack);
    }

    // `depths` has the number of words below the return address at each instruction.
    void expect_depths(const Code &code, const std::vector<size_t> &depths) {
        for (size_t i = 0; i < depths.size(); i++) {
            expect_callers(code.at(i), Words(depths[i], JUNK), {{RBP, SP + 8 * (depths[i] - 1)}});
        }
    }

    // The words of an interpreted frame up to its return address; its rbp is at the ninth.
    static Words interpreted_frame(uint64_t method, uint64_t bytecode) {
        return {bytecode, SP, JUNK, JUNK, JUNK, method, 0, SP + 80, JUNK};
    }

    // A letter for each instruction: Own, Caller's, Unsure or Broken.
    std::string links(const Code &code) {
        std::string letters;
        for (uint32_t offset : code.offsets) {
            letters += "OCUB"[pm_link_of_code(unwinder, &jit, code.code, offset, true)];
        }
        return letters;
    }

    pm_jit jit{};
    pm_unwind_target target = fake_target(&jit);
    pm_unwinder *unwinder = pm_unwinder_new();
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
                bytes.push_back(std::stoi(instruction.substr(i, 2), nullptr, 16));
            }
        }
        pm_hotspot_code out{.size = static_cast<uint32_t>(bytes.size())};
        describe(bytes.data(), &out);
        auto &kept = facts.emplace_back(out.facts, out.facts + out.facts_size);
        kept.insert(kept.end(), bytes.begin(), bytes.begin() + out.code_size);
        pm_code &code = jit.codes[facts.size() - 1];
        code = {.start = facts.size() << 16,
                .size = out.size,
                .kind = PM_CODE_STUB,
                .name = name,
                .facts = kept.data(),
                .facts_size = static_cast<uint32_t>(kept.size())};
        added.code = &code;
        return added;
    }

    std::deque<std::vector<uint8_t>> facts;
};

} // namespace

TEST_F(Walk, PassesEveryInstructionOfAMethod) {
    expect_depths(method(PUSHING + BODY + EPILOGUE), {0, 0, 1, 5, 5, 5, 1, 0, 0, 0, 5});
    expect_depths(method(LINKING + BODY + EPILOGUE), {0, 0, 1, 1, 5, 5, 5, 1, 0, 0, 0, 5});
    expect_depths(method(STORING + BODY + EPILOGUE), {0, 5, 5, 5, 5, 5, 5, 1, 0, 0, 0, 5});
    expect_depths(method(LINKING + BODY + "c9 49837f0800 0f8501000000 c3 90", {.is_wrapper = true}),
                  {0, 0, 1, 1, 5, 5, 5, 0, 0, 0, 5});
}

TEST_F(Walk, PassesTheChecksBeforeAReturn) {
    expect_depths(method(PUSHING + " 4883c420 5d 493ba700040000 0f8201000000 f4 c3 90"),
                  {0, 0, 1, 5, 1, 0, 0, 0, 0, 5});
    expect_depths(method(LINKING + " c9 41f6472801 740c 4d899700040000e900100000 c3 90",
                         {.is_wrapper = true}),
                  {0, 0, 1, 1, 5, 0, 0, 0, 0, 5});
}

TEST_F(Walk, SeesThatAFrameIsGoneAfterAnUnknownEpilogue) {
    uint64_t pc = method(LINKING + " 488b6c2420 4883c428 c3").at(6);
    EXPECT_THAT(walk(pc, then_callers({}, 3), {{RSP, SP + 8}, {RBP, SP + 48}}),
                ElementsAre(pc, caller, caller, caller));
}

TEST_F(Walk, FindsThePrologueOfAnOnStackReplacement) {
    expect_depths(method("90 4883c420 5d c3 " + PUSHING + " 90", {.entry = 7}),
                  {5, 5, 1, 0, 0, 0, 1, 5});
}

TEST_F(Walk, ShowsAMethodOnceWhileItIsInItsOwnCallStub) {
    Code calling = method(PUSHING + BODY + "e900100000 90", {.stubs = 18, .exception_handler = 23});
    EXPECT_THAT(walk(calling.at(5), then_callers({calling.at(4), JUNK, JUNK, JUNK, JUNK, JUNK}, 1)),
                ElementsAre(calling.at(4), caller));
}

TEST_F(Walk, FollowsStubsToTheirExit) {
    expect_depths(stub("copy", "55 488bec 53 4883e4e0 48ffc9 75fb c9 c3"),
                  {0, 1, 1, 2, 9, 9, 9, 0});
    expect_depths(stub("check", "50 51 7401 f4 59 58 c3"), {0, 1, 2});
    expect_depths(stub("tail", "53 5b e900100000"), {0, 1, 0});
    expect_depths(stub("hands on", "55 488bec 90 e900100000"), {0, 1, 1, 1});
    expect_depths(stub("vtable stub", "00"), {0});
}

TEST_F(Walk, TakesTheCallersStackPointerFromAnAdapter) {
    // pop rax; mov r13, rsp; sub rsp, 16; push rax; jmp rcx
    Code adapter = stub("I2C/C2I adapters", "58 4c8bec 4883ec10 50 ffe1");
    expect_callers(adapter.at(0), {});
    EXPECT_THAT(walk(adapter.at(3), then_callers({JUNK}, 2), {{RAX, caller}, {R13, SP + 16}}),
                ElementsAre(adapter.at(3), caller, caller));
}

TEST_F(Walk, FindsAReturnAddressThatAnExceptionStubHasPopped) {
    Code forward = stub("forward exception", "5a ffe3"); // pop rdx; jmp rbx
    expect_callers(forward.at(0), {});
    // call; mov [rsp], rax; pop rcx; jmp rcx
    expect_callers(stub("handle", "e800000000 48890424 59 ffe1").at(0), {});
}

TEST_F(Walk, NamesAnInterpretedFrameFromItsFirstInstruction) {
    // push rbp; mov rbp, rsp; push r13; push 0; push rbx
    Code interpreter = stub("Interpreter", "55 488bec 4155 6a00 53" + DISPATCH);
    const std::vector<Words> frames{{}, {JUNK}, {JUNK}, {SP + 24, JUNK}, {0, SP + 32, JUNK}};
    for (size_t i = 0; i < frames.size(); i++) {
        uint64_t end = SP + 8 * (frames[i].size() + 1);
        expect_callers(interpreter.at(i), frames[i], {{RBX, METHOD}, {R13, end}, {RBP, end - 16}});
        EXPECT_EQ(last.frames[0].method, &jit.methods[0]) << i;
    }
}

TEST_F(Walk, GivesAnInterpretedFrameItsLineOrNoName) {
    uint64_t pc = stub("Interpreter", "90" + DISPATCH).at(0);
    expect_callers(pc, interpreted_frame(METHOD, BYTECODES + 7), {{RBP, SP + 64}});
    EXPECT_EQ(last.frames[0].line, 8);
    expect_callers(pc, interpreted_frame(METHOD, BYTECODES),
                   {{RBP, SP + 64}, {R13, BYTECODES + 9}});
    EXPECT_EQ(last.frames[0].line, 10);
    // The Method's memory now holds another one, with other bytecodes.
    expect_callers(pc, interpreted_frame(METHOD, BYTECODES + 500), {{RBP, SP + 64}});
    EXPECT_EQ(last.frames[0].method, nullptr);
}

TEST_F(Walk, LeavesOutAnInterpretedFrameThatIsGone) {
    // leave; pop r13; mov rsp, rbx; jmp r13
    Code interpreter = stub("Interpreter", "c9 415d 488be3 41ffe5");
    expect_callers(interpreter.at(0), interpreted_frame(METHOD, BYTECODES), {{RBP, SP + 64}});
    EXPECT_THAT(walk(interpreter.at(1), then_callers({}, 2), {{RBX, SP + 8}}),
                ElementsAre(caller, caller));
}

TEST_F(Walk, FindsTheRealAddressOfADeoptimisedFrame) {
    Code retired = method(PUSHING + BODY + "90", {.deopt_handlers = {18}, .original_pc = 8});
    uint64_t leaf = stub("vtable stub", "00").at(0);
    EXPECT_THAT(walk(leaf, then_callers({retired.at(5), JUNK, retired.at(4), JUNK, JUNK, JUNK}, 1)),
                ElementsAre(leaf, retired.at(4), caller));
}

TEST_F(Walk, PassesTheDeoptimiserByItsFrameSize) {
    // push rbp; call; push [rax]; ret
    uint64_t called = stub("UncommonTrapBlob", "55 e800000000 ff30 c3", 2).at(2);
    uint64_t leaf = stub("vtable stub", "00").at(0);
    EXPECT_THAT(walk(leaf, then_callers({called, JUNK}, 1)), ElementsAre(leaf, called, caller));
}

TEST_F(Walk, PassesAMethodThatHasMovedItsStackPointer) {
    expect_callers(method(PUSHING + BODY).at(4), Words(7, JUNK));
    expect_callers(method(LINKING + BODY).at(4), Words(25, JUNK), {{RBP, SP + 24 * 8UL}});
}

TEST_F(Walk, IsNotMisledByAStaleReturnAddressInABarrier) {
    Code barrier = method(PUSHING + " 4883ec30" + BODY + "4883c430 90");
    expect_depths(barrier, {0, 0, 1, 5, 11, 11, 11, 5});
    expect_callers(barrier.at(5),
                   {JUNK, JUNK, JUNK, JUNK, JUNK, caller, JUNK, JUNK, JUNK, JUNK, JUNK});
}

TEST_F(Walk, DropsAReturnAddressThatLeadsNowhere) {
    Code moved = method(PUSHING + BODY);
    expect_callers(moved.at(4), {JUNK, JUNK, JUNK, JUNK, JUNK, moved.at(4), JUNK});
    Words stack(400, JUNK);
    stack[5] = caller;
    EXPECT_THAT(walk(moved.at(4), stack), ElementsAre(moved.at(4)));
    EXPECT_FALSE(last.out_of_stack);
}

TEST_F(Walk, AcceptsOnlyAddressesThatACallReturnsTo) {
    Code frameless = stub("vtable stub", "00");
    Code calling = stub("runtime", "90 e800000000 c3");
    EXPECT_EQ(walk(frameless.at(0), then_callers({calling.at(2)})).size(), 8);
    EXPECT_TRUE(pm_is_call_in_code(calling.code, calling.offsets[2] - 1));
    EXPECT_FALSE(pm_is_call_in_code(calling.code, calling.offsets[1] - 1));
    for (uint64_t address : {calling.at(1), method(PUSHING + BODY).at(1), JUNK}) {
        EXPECT_THAT(walk(frameless.at(0), then_callers({address})), ElementsAre(frameless.at(0)));
    }
}

TEST_F(Walk, UsesTheCodeOfTheSamplesTime) {
    uint64_t pc = stub("old", "5b c3").at(0);
    stub("new", "90 c3");
    jit.codes[2].start = pc;
    jit.unloaded[1] = 10;
    for (uint64_t time : {5, 10, 9}) {
        target.time = time;
        expect_callers(pc, Words(time < 10 ? 1 : 0, JUNK));
    }
}

TEST_F(Walk, SaysWhoseFramePointerEachInstructionHas) {
    EXPECT_EQ(links(method(LINKING + BODY + EPILOGUE)), "CCCOOOOOCCCO");
    EXPECT_EQ(links(method(STORING + BODY + EPILOGUE)), "CCCBOOOOCCCO");
    EXPECT_EQ(links(method(PUSHING + BODY + EPILOGUE)), "BBBBBBBBBBB");
    EXPECT_EQ(links(stub("Interpreter", "55 488bec 4155 c9 415d 41ffe5")), "CCOOCC");
    Code copy = stub("copy", "55 488bec 90 c9 c3");
    EXPECT_EQ(links(copy), "CCOOC");
    EXPECT_EQ(links(stub("saves all", "55 488bec 55 90 5d c9 c3")), "CCOOOOC");
    EXPECT_EQ(links(stub("trap", "55 90 5d c3")), "CCCC");
    jit.identity.frame_pointers = false;
    EXPECT_EQ(links(copy), "BBOOB");
}

TEST_F(Walk, GivesAPrefixOfTheStackForEveryCutOfCopyOrFacts) {
    Code leaf = stub("copy", "55 488bec 90 c9 c3");
    Words stack = then_callers({JUNK, JUNK});
    const Words whole = walk(leaf.at(2), stack, {{RBP, SP + 8}});
    auto expect_prefix = [&](const Words &words) {
        Words part = walk(leaf.at(2), words, {{RBP, SP + 8}});
        ASSERT_LE(part.size(), whole.size());
        EXPECT_TRUE(std::equal(part.begin(), part.end(), whole.begin()));
    };
    for (Words cut = stack; !cut.empty(); cut.pop_back()) {
        expect_prefix(cut);
        EXPECT_TRUE(last.out_of_stack);
    }
    for (pm_code *code : {&jit.codes[0], &jit.codes[1]}) {
        for (; code->facts_size > 0; code->facts_size--) {
            pm_unwinder_forget(unwinder);
            expect_prefix(stack);
        }
    }
}

TEST_F(Walk, FindsNoFrameInRandomWords) {
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat
    for (int i = 0; i < 100; i++) {
        Words stack(500);
        std::generate(stack.begin(), stack.end(), std::ref(random));
        EXPECT_THAT(walk(caller, stack, {{RBP, random()}}), ElementsAre(caller));
    }
}

TEST(HotSpot, AnUnknownJvmGivesNoFactsAndSaysWhatIsLost) {
    JNIInvokeInterface_ functions{};
    functions.DestroyJavaVM = [](JavaVM *) -> jint { return JNI_OK; };
    JavaVM vm{&functions};
    pm_hotspot_init(&vm);
    pm_hotspot_enable_frame_pointers();
    EXPECT_FALSE(pm_hotspot_has_frame_pointers());
    EXPECT_THAT(pm_hotspot_start(nullptr, nullptr), HasSubstr("not a known HotSpot"));

    pm_hotspot_code code;
    pm_hotspot_describe_method(&vm, sizeof vm, &code);
    EXPECT_EQ(code.size, sizeof vm);
    EXPECT_EQ(code.facts_size, 0);
    size_t count = 1;
    EXPECT_EQ(pm_hotspot_class_methods(nullptr, nullptr, nullptr, &count), nullptr);
    EXPECT_EQ(count, 0);
    EXPECT_EQ(pm_hotspot_thread_id(nullptr, nullptr), 0);
}
