#include "walking.h"

namespace {

// Bits of perf's register mask.
enum Register { RAX = 0, RBX = 1, RDX = 3, RBP = 6, RSP = 7, RIP = 8, R13 = 21, REGISTERS = 24 };

const std::string PUSHING = "89842400c0feff 55 4883ec20";
const std::string LINKING = "89842400c0feff 55 488bec 4883ec20";
const std::string STORING = "4881ec28000000 48896c2420 488bec 4883c520";
const std::string BODY = " e800000000 90 ";
const std::string EPILOGUE = "4883c420 5d 493b6728 0f8701000000 c3 90";
const std::string DISPATCH = " 41ff24da";

class Walk : public Walking {
  protected:
    Walk() : Walking({PM_ARCH_X86_64, &pm_x86_64_reader, RSP, RIP, REGISTERS}) {
        caller = method(PUSHING + BODY + EPILOGUE).at(4);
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
};

// A virtual thread with one thawed frame, on a carrier.
class Frozen : public Walk {
  protected:
    // The chunks start at addresses that have nothing to do with the stack's.
    Words walk_with(const std::vector<Words> &heap, uint64_t pc = 0) {
        std::vector<pm_stack_chunk> chunks(heap.size() + 1);
        for (size_t i = 0; i < heap.size(); i++) {
            chunks[i] = {(i + 1) << 32, reinterpret_cast<const uint8_t *>(heap[i].data()),
                         static_cast<uint32_t>(heap[i].size() * sizeof(uint64_t))};
        }
        copy.chunks = chunks.data();
        copy.chunk_count = heap.size();
        return walk(pc != 0 ? pc : caller, stack);
    }

    // A chunk of compiled frames. The last one's return address means nothing.
    static Words compiled(const Words &addresses) {
        Words words;
        for (uint64_t address : addresses) {
            words.insert(words.end(), {JUNK, address, JUNK, JUNK, JUNK, JUNK});
        }
        words.insert(words.end(), {JUNK, JUNK});
        return words;
    }

    const uint64_t barrier = stub("cont_returnBarrier", "90 c3").at(0);
    const uint64_t root = method(PUSHING + BODY, {}, "jdk.internal.vm.Continuation.enter").at(4);
    const uint64_t run = method(PUSHING + BODY, {}, "jdk.internal.vm.Continuation.run").at(4);
    // Between the barrier and the carrier lies a stale return address.
    Words stack = then_callers(
        {JUNK, JUNK, JUNK, JUNK, JUNK, barrier, JUNK, caller, JUNK, run, 0, 0, 0, 0, 0}, 1);
    const Words with_gap{caller, barrier + 1, run, caller};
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
        EXPECT_EQ(last.frames[0].method_address, METHOD) << i;
    }
}

TEST_F(Walk, GivesAnInterpretedFrameItsBytecodeOrNoName) {
    uint64_t pc = stub("Interpreter", "90" + DISPATCH).at(0);
    expect_callers(pc, interpreted_frame(METHOD, BYTECODES + 7), {{RBP, SP + 64}});
    EXPECT_EQ(last.frames[0].bci, 7);
    expect_callers(pc, interpreted_frame(METHOD, BYTECODES),
                   {{RBP, SP + 64}, {R13, BYTECODES + 9}});
    EXPECT_EQ(last.frames[0].bci, 9);
    // The Method's memory now holds another one, with other bytecodes.
    expect_callers(pc, interpreted_frame(METHOD, BYTECODES + 500), {{RBP, SP + 64}});
    EXPECT_EQ(last.frames[0].method_address, 0);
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

TEST_F(Walk, KnowsAnAdapterFromAnAotCacheByItsName) {
    Code adapter = stub("LI(0xba)", "58 4c8bec 4883ec10 50 ffe1");
    EXPECT_THAT(walk(adapter.at(3), then_callers({JUNK}, 2), {{RAX, caller}, {R13, SP + 16}}),
                ElementsAre(adapter.at(3), caller, caller));
}

TEST_F(Walk, CrossesAHoleButReadsNothingInIt) {
    // sub rsp, 0x2000; add rsp, 0x2000; ret
    uint64_t pc = stub("large", "4881ec00200000 4881c400200000 c3").at(1);
    std::vector<uint8_t> holes{0b0011};
    copy.holes = holes.data();
    expect_callers(pc, Words(1024, caller));
    holes[0] = 0b0100;
    EXPECT_THAT(walk(pc, then_callers(Words(1024, caller))), ElementsAre(pc));
    EXPECT_FALSE(last.out_of_stack);
}

TEST_F(Walk, ReachesTheEndOfAMegabyte) {
    const int frames = (1 << 20) / 48;
    EXPECT_EQ(walk(caller, then_callers(Words(5, JUNK), frames)).size(), frames + 1);
}

TEST_F(Walk, FollowsTheFramePointerThroughAMapOnlyWhereItIsKept) {
    uint64_t pc = stub("scratch", "90 90").at(1); // it has no facts
    const Words stack{SP + 16, pc, SP + 16, pc};  // the second link leads nowhere
    jit.identity.source = PM_JIT_MAP;
    EXPECT_EQ(walk(pc, stack, {{RBP, SP}}).size(), 3);
    jit.identity.frame_pointers = false;
    pm_unwinder_forget_code(unwinder, &jit);
    EXPECT_EQ(walk(pc, stack, {{RBP, SP}}).size(), 1);
    jit.codes[1].kind = PM_CODE_OTHER;
    pm_unwinder_forget_code(unwinder, &jit);
    EXPECT_EQ(walk(pc, stack, {{RBP, SP}}).size(), 3);
}

TEST_F(Frozen, FramesOfEveryChunkFollowTheThawedOnes) {
    EXPECT_THAT(walk_with({compiled({caller, caller}), compiled({caller, root})}),
                ElementsAre(caller, caller, caller, caller, root));
    EXPECT_TRUE(last.is_virtual);
    EXPECT_FALSE(last.truncated);
    EXPECT_EQ(last.frozen, PM_FROZEN_WHOLE);
}

TEST_F(Frozen, InterpretedFramesCountInWords) {
    uint64_t pc = stub("Interpreter", "90" + DISPATCH).at(0);
    // The way to fp, the return address, and the frame: its locals and its caller's sp are 2 words
    // above fp.
    Words chunk{10, pc, BYTECODES + 7, 2, JUNK, JUNK, JUNK, METHOD, 0, 2};
    Words rest = compiled({root});
    chunk.insert(chunk.end(), rest.begin(), rest.end());
    EXPECT_THAT(walk_with({chunk}), ElementsAre(caller, pc, root));
    EXPECT_EQ(last.frames[1].bci, 7);
}

TEST_F(Frozen, FramesThatAreMissingLeaveAGapAndItsCause) {
    EXPECT_EQ(walk(caller, stack), with_gap);
    EXPECT_EQ(last.frozen, PM_FROZEN_NOT_COPIED);
    EXPECT_TRUE(last.is_virtual);
    for (const std::vector<Words> &heap :
         {std::vector<Words>{}, {compiled({caller})}, {compiled({caller, JUNK, root})}, {{JUNK}}}) {
        EXPECT_EQ(walk_with(heap), with_gap);
        EXPECT_EQ(last.frozen, PM_FROZEN_UNREADABLE);
    }
}

TEST_F(Frozen, FramesAreShownOnceWhileTheyAreFrozen) {
    uint64_t yield = method(PUSHING + BODY, {}, "jdk.internal.vm.Continuation.doYield").at(4);
    stack.insert(stack.begin(), {JUNK, JUNK, JUNK, JUNK, JUNK, caller});
    EXPECT_THAT(walk_with({compiled({root})}, yield), ElementsAre(yield, caller, root));
    EXPECT_THAT(walk_with({compiled({caller, root})}, yield), ElementsAre(yield, caller, root));
    EXPECT_THAT(walk_with({compiled({JUNK, root})}, yield),
                ElementsAre(yield, caller, barrier + 1, run, caller));
    EXPECT_EQ(last.frozen, PM_FROZEN_IN_TRANSIT);
}

TEST_F(Frozen, AThawBelongsToTheFramesThatAreStillFrozen) {
    EXPECT_THAT(walk_with({compiled({caller, root})}, barrier), ElementsAre(barrier, caller, root));
    EXPECT_THAT(walk_with({}, barrier), ElementsAre(barrier, run, caller));
    EXPECT_EQ(last.frozen, PM_FROZEN_IN_TRANSIT);
}

TEST_F(Frozen, AThreadWithNoneEndsAtItsOwnRoot) {
    uint64_t entry = method(PUSHING + BODY, {}, "jdk.internal.vm.Continuation.enterSpecial").at(4);
    EXPECT_THAT(walk(root, {0, 0, 0, 0, 0, entry, 0, 0, 0, 0, 0, run}), ElementsAre(root));
    EXPECT_TRUE(last.is_virtual);
    EXPECT_FALSE(last.truncated);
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
            pm_unwinder_forget_code(unwinder, &jit);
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
