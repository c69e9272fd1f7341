// An emulator interrupts only between blocks of instructions, so only these tests stop at each one.
#include "walking.h"

namespace {

enum Register { X8 = 8, X12 = 12, X19 = 19, X20 = 20, FP = 29, LR = 30, XSP = 31, PC = 32 };

// sub sp, sp, #48; stp fp, lr, [sp, #32]
const std::string SMALL = "d100c3ff a9027bfd";
const std::string LINK = " 910083fd";            // add fp, sp, #32
const std::string ENTER = "a9bf7bfd 910003fd";   // stp fp, lr, [sp, #-16]!; mov fp, sp
const std::string LEAVE = " 910003bf a8c17bfd";  // mov sp, fp; ldp fp, lr, [sp], #16
const std::string BODY = " 94000400 d503201f";   // bl; nop
const std::string REMOVE = " a9427bfd 9100c3ff"; // ldp fp, lr, [sp, #32]; add sp, sp, #48
// ldr x8, [thread, #40]; cmp sp, x8; b.hi; ret
const std::string RETURN = " f9401788 eb2863ff 54000048 d65f03c0";
const std::string RET = " d65f03c0";
const std::string DISPATCH = " f8695aa9 d61f0120"; // ldr x9, [x21, w9, uxtw #3]; br x9

class WalkAArch64 : public Walking {
  protected:
    WalkAArch64() : Walking({PM_ARCH_AARCH64, &pm_aarch64_reader, XSP, PC, PC + 1}) {
        caller = method(SMALL + BODY + REMOVE + RETURN).at(3);
    }

    // The return address is only in lr, and the frame has `words`.
    void expect_in_register(uint64_t pc, size_t words, Registers registers = {}) {
        Words stack = then_callers(Words(words + 5, JUNK), 5);
        registers.emplace(LR, caller);
        expect_six_callers(pc, stack, registers);
    }

    // The size in words of each instruction's frame; negative if it ends with the return address.
    void expect_frames(const Code &code, const std::vector<int> &sizes) {
        for (size_t i = 0; i < sizes.size(); i++) {
            if (sizes[i] >= 0) {
                expect_in_register(code.at(i), sizes[i]);
            } else {
                uint64_t fp = SP + 8 * static_cast<uint64_t>(-sizes[i] - 2);
                expect_callers(code.at(i), Words(-sizes[i] - 1, JUNK), {{FP, fp}, {LR, JUNK}});
            }
        }
    }
};

} // namespace

TEST_F(WalkAArch64, PassesEveryInstructionOfAMethod) {
    expect_frames(method(SMALL + BODY + REMOVE + RETURN + " d503201f"),
                  {0, 6, -6, -6, -6, 6, 0, 0, 0, 0, -6});
    expect_frames(method(SMALL + LINK + BODY + REMOVE + RET), {0, 6, 6, -6, -6, -6, 6, 0});
    // sub sp, sp, #32, and the reverse
    expect_frames(method(ENTER + " d10083ff" + BODY + " 910083ff a8c17bfd" + RET),
                  {0, -2, -2, -6, -6, -6, -2, 0});
    expect_frames(method(ENTER + " d10083ff" + BODY + LEAVE + RET, {.is_wrapper = true}),
                  {0, -2, -2, -6, -6, -6, -2, 0});
}

TEST_F(WalkAArch64, KnowsThatThePollAfterAnEpilogueHasNoFrame) {
    // adr x8; str x8, [thread, #64]; b
    expect_frames(method(SMALL + REMOVE + RETURN + " 10000008 f9002388 14000400 d503201f"),
                  {0, 6, -6, 6, 0, 0, 0, 0, 0, 0, 0, -6});
}

TEST_F(WalkAArch64, PassesTheBodyOfAnOnStackReplacementBeforeItsEntry) {
    Code replacement = method(SMALL + BODY + REMOVE + RET + " " + SMALL + BODY, {.entry = 28});
    expect_frames(replacement, {-6, -6, -6, -6, -6, 6, 0, 0, 6, -6, -6});
}

TEST_F(WalkAArch64, FollowsTheRegistersThatABarrierSaves) {
    // x0 and x1, q0 and q1, and q0 are pushed, and popped again.
    expect_frames(method(SMALL + " a9bf07e0 adbf07e0 3c9f0fe0" + BODY +
                         " 3cc107e0 4cdfafe0 a8c107e0 d503201f"),
                  {0, 6, -6, -8, -12, -14, -14, -14, -12, -8, -6});
}

TEST_F(WalkAArch64, FollowsStubsToTheirExit) {
    expect_frames(stub("copy", ENTER + " a9bf07e0" + BODY + LEAVE + RET),
                  {0, -2, -2, -4, -4, -4, -2, 0});
    expect_frames(stub("signed", "d503231f a9bf7bfd 94000400 a8c17bfd d65f0bff"),
                  {0, 0, -2, -2, 0});
    expect_frames(stub("far", "90000008 d61f0100"), {0, 0}); // adrp x8; br x8
    expect_frames(stub("itable stub", "00000000"), {0});
}

TEST_F(WalkAArch64, FindsAReturnAddressThatAStubKeepsInAnotherRegister) {
    // mov x19, lr; bl; mov lr, x19; br x0
    Code forward = stub("forward exception", "aa1e03f3 94000400 aa1303fe d61f0000");
    expect_in_register(forward.at(0), 0);
    expect_in_register(forward.at(2), 0, {{LR, JUNK}, {X19, caller}});
}

TEST_F(WalkAArch64, PassesAStubThatReturnsToAHandler) {
    // bl; str x0, [fp, #8]
    Code handle = stub("handle_exception", ENTER + " 94000400 f90007a0" + LEAVE + RET, 2);
    expect_frames(handle, {0, -2, -2});
    uint64_t leaf = stub("vtable stub", "00000000").at(0);
    EXPECT_THAT(walk(leaf, then_callers({JUNK}, 1), {{LR, handle.at(3)}, {FP, SP}}),
                ElementsAre(leaf, handle.at(3), caller));
}

TEST_F(WalkAArch64, TakesTheCallersStackPointerFromAnAdapter) {
    // mov x19, sp; sub sp, sp, #32; ldr x8, [x12, #64]; br x8
    Code adapter = stub("I2C/C2I adapters", "910003f3 d10083ff f9402188 d61f0100");
    expect_in_register(adapter.at(0), 0);
    expect_in_register(adapter.at(2), 4, {{X19, SP + 32}});
}

TEST_F(WalkAArch64, NamesAnInterpretedFrameFromItsFirstInstruction) {
    // sub sp, sp, #96; the Method; fp and lr; add fp, sp, #80; the caller's sp
    Code interpreter =
        stub("Interpreter", "d10183ff a90333ff a9057bfd 910143fd a9044fff" + DISPATCH);
    for (size_t i = 0; i < 3; i++) {
        size_t words = i == 0 ? 0 : 12;
        expect_in_register(interpreter.at(i), words, {{X12, METHOD}, {X19, SP + 8 * words}});
        EXPECT_EQ(last.frames[0].method_address, METHOD) << i;
    }
    expect_callers(interpreter.at(4), Words(11, JUNK),
                   {{X12, METHOD}, {X19, SP + 96}, {FP, SP + 80}});
    EXPECT_EQ(last.frames[0].method_address, METHOD);
    expect_callers(interpreter.at(5),
                   {JUNK, BYTECODES + 7, JUNK, JUNK, JUNK, JUNK, JUNK, METHOD, 0, SP + 96, JUNK},
                   {{FP, SP + 80}});
    EXPECT_EQ(last.frames[0].bci, 7);
    EXPECT_EQ(links(interpreter), "CCCCOOO");
}

TEST_F(WalkAArch64, LeavesOutAnInterpretedFrameThatIsGone) {
    // ldur x20, [fp, #-8]; leave; and sp, x20, #-16
    Code interpreter = stub("Interpreter", "f85f83b4" + LEAVE + " 927cee9f" + RET);
    EXPECT_THAT(walk(interpreter.at(2), then_callers({JUNK}, 2), {{X20, SP + 16}, {FP, SP}}),
                ElementsAre(caller, caller));
    EXPECT_THAT(
        walk(interpreter.at(3), then_callers(Words(7, JUNK), 1), {{X20, SP + 16}, {LR, caller}}),
        ElementsAre(caller, caller));
}

TEST_F(WalkAArch64, TakesTheSignatureOffAReturnAddress) {
    const uint64_t signature = UINT64_C(0x007f80) << 40;
    uint64_t leaf = stub("vtable stub", "00000000").at(0);
    EXPECT_THAT(walk(leaf, {0, 0, 0, 0, 0, caller | signature}, {{LR, caller | signature}}),
                ElementsAre(leaf, caller, caller));

    const uint64_t lr = caller | signature;
    pm_stack_copy chain{.regs_mask = 1U << LR,
                        .regs = reinterpret_cast<const uint8_t *>(&lr),
                        .arch = PM_ARCH_AARCH64};
    EXPECT_EQ(pm_skipped_return_address(&chain, leaf), caller);
    chain.arch = PM_ARCH_X86_64;
    EXPECT_EQ(pm_skipped_return_address(&chain, leaf), 0);
}

TEST_F(WalkAArch64, SaysWhoseFramePointerEachInstructionHas) {
    EXPECT_EQ(links(method(SMALL + LINK + BODY + REMOVE + RETURN)), "CCCOOOCCCCC");
    EXPECT_EQ(links(method(SMALL + BODY)), "BBBB");
    EXPECT_EQ(links(stub("copy", ENTER + BODY + LEAVE + RET)), "CCOOOOC");
    // After its call, lr no longer has the address that the chain skips.
    EXPECT_EQ(links(stub("unlinked", "a9bf7bfd 94000400 a8c17bfd" + RET)), "CUUC");
}
