#include "support/support.h"

#include "disasm/disasm.h"

namespace {

// "FLOW LENGTH [TARGET] [WORK] MOVES... [!CLOBBERED...]", of an instruction at offset 16.
std::string describe(pm_arch arch, std::vector<uint8_t> bytes) {
    bytes.insert(bytes.begin(), 16, 0);
    pm_machine_code code{arch, bytes.data(), static_cast<uint32_t>(bytes.size())};
    pm_instruction quick;
    pm_instruction is;
    pm_effects effects;
    bool is_valid = pm_disasm_decode_effects(&code, 16, &is, &effects);
    EXPECT_EQ(pm_disasm_decode(&code, 16, &quick), is_valid);
    if (!is_valid) {
        return "invalid";
    }
    EXPECT_EQ(std::tie(quick.flow, quick.work, quick.length, quick.target),
              std::tie(is.flow, is.work, is.length, is.target));
    std::ostringstream text;
    text << Args{"next", "call", "branch", "jump", "return", "trap"}[is.flow] << ' ' << +is.length
         << (is.is_direct ? " to " + std::to_string(is.target) : "")
         << Args{"", " nop", " poll", " multiply", " divide", " atomic"}[is.work];
    for (const pm_move &move : std::vector(effects.moves, effects.moves + effects.move_count)) {
        text << ' ' << +move.operand << Args{"=", "<", ">"}[move.kind] << +move.base << std::showpos
             << move.offset << std::noshowpos;
    }
    for (int number = 0; number < PM_REGISTERS; number++) {
        text << ((effects.clobbered >> number & 1) != 0 ? " !" + std::to_string(number) : "");
    }
    return text.str();
}

std::string x86_64(const std::vector<uint8_t> &bytes) {
    return describe(PM_ARCH_X86_64, bytes);
}

std::string aarch64(uint32_t word) {
    std::vector<uint8_t> bytes(sizeof word);
    memcpy(bytes.data(), &word, sizeof word);
    return describe(PM_ARCH_AARCH64, bytes);
}

} // namespace

TEST(Disasm, GivesTheFlowOfX86_64) {
    EXPECT_EQ(x86_64({0xe8, 0xf0, 0xff, 0xff, 0xff}), "call 5 to 5");
    EXPECT_EQ(x86_64({0x74, 0x80}), "branch 2 to -110");
    EXPECT_EQ(x86_64({0xff, 0xe1}), "jump 2");
    EXPECT_EQ(x86_64({0xc3}), "return 1");
    EXPECT_EQ(x86_64({0x0f, 0x0b}), "trap 2");
    EXPECT_EQ(x86_64({0x62, 0xf1, 0xfe, 0x48, 0x6f, 0x06}), "next 6"); // AVX-512
    EXPECT_EQ(x86_64({0xe8, 0}), "invalid");
}

TEST(Disasm, GivesTheFlowOfAArch64) {
    EXPECT_EQ(aarch64(0x94000400), "call 4 to 4112");
    EXPECT_EQ(aarch64(0x17fffc00), "jump 4 to -4080");
    EXPECT_EQ(aarch64(0x54000048), "branch 4 to 24");
    EXPECT_EQ(aarch64(0x360fffe0), "branch 4 to 12"); // tbz
    EXPECT_EQ(aarch64(0xd63f0100), "call 4");
    EXPECT_EQ(aarch64(0xd65f0bff), "return 4"); // retaa
    EXPECT_EQ(aarch64(0xd4200020), "trap 4");
    EXPECT_EQ(aarch64(0), "trap 4");
    EXPECT_EQ(describe(PM_ARCH_AARCH64, {1, 2, 3}), "invalid");
}

TEST(Disasm, KnowsCostlyInstructions) {
    EXPECT_EQ(x86_64({0x41, 0x85, 0x02}), "next 3 poll");
    EXPECT_EQ(x86_64({0x48, 0xf7, 0xf9}), "next 3 divide !0 !2");
    EXPECT_EQ(x86_64({0xf0, 0x83, 0x04, 0x24, 0}), "next 5 atomic");
    EXPECT_EQ(aarch64(0xb940011f), "next 4 poll");
    EXPECT_EQ(aarch64(0x9b027c20), "next 4 multiply !0");
    EXPECT_EQ(aarch64(0x9ac20c20), "next 4 divide !0");
    EXPECT_EQ(aarch64(0xc8e0fc41), "next 4 atomic");
    EXPECT_EQ(aarch64(0xf8e00041), "next 4 atomic");
}

TEST(Disasm, SaysHowAddressesMove) {
    EXPECT_EQ(x86_64({0x55}), "next 1 29>31-8 31=31-8");
    EXPECT_EQ(x86_64({0xc9}), "next 1 31=29+0 29<31+0 31=31+8");
    EXPECT_EQ(x86_64({0xbd, 1, 0, 0, 0}), "next 5 !29"); // mov ebp, 1
    EXPECT_EQ(aarch64(0xa9bf7bfd), "next 4 29>31-16 30>31-8 31=31-16");
    EXPECT_EQ(aarch64(0xa8c17bfd), "next 4 29<31+0 30<31+8 31=31+16");
    EXPECT_EQ(aarch64(0xa9400400), "next 4 1<0+8 0<0+0"); // ldp x0, x1, [x0]
    EXPECT_EQ(aarch64(0xd14007ff), "next 4 31=31-4096");
    EXPECT_EQ(aarch64(0x4cdfafe0), "next 4 31=31+32"); // ld1 {v0.2d, v1.2d}, [sp], #32
    EXPECT_EQ(aarch64(0x0c882fe0), "next 4 31=31-32"); // st1 {v0.1d-v3.1d}, [sp], x8
    EXPECT_EQ(aarch64(0x5280003d), "next 4 !29");      // mov w29, #1
    EXPECT_EQ(aarch64(0xf10007bf), "next 4");          // cmp x29, #1
}

TEST(Disasm, DecodesAnyBytesTheSameWithAndWithoutEffects) {
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat
    for (int i = 0; i < 20000; i++) {
        std::vector<uint8_t> bytes(15);
        std::generate(bytes.begin(), bytes.end(), std::ref(random));
        describe(PM_ARCH_X86_64, bytes);
        EXPECT_NE(describe(PM_ARCH_AARCH64, bytes), "invalid");
    }
}
