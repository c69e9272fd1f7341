#include "support/support.h"

#include "native/demangle.h"

namespace {

std::string name_of(const std::string &symbol) {
    g_autofree char *name = pm_native_name(symbol.c_str());
    return name;
}

TEST(NativeName, DemanglesWithoutParameters) {
    EXPECT_EQ(name_of("_ZN9JavaCalls11call_helperEP9JavaValueRK12methodHandle"),
              "JavaCalls::call_helper");
    EXPECT_EQ(name_of("_ZNK3FooclEi"), "Foo::operator()");
    EXPECT_EQ(name_of("_ZThn8_N3Foo3runEi"), "non-virtual thunk to Foo::run");
    EXPECT_EQ(name_of("_Z3maxIiET_S0_S0_"), "max<int>");
    EXPECT_EQ(name_of("_ZN12_GLOBAL__N_13runEv"), "(anonymous namespace)::run");
    EXPECT_EQ(name_of("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
    EXPECT_EQ(name_of("_RNvCs1234_4shop5total"), "shop::total");
    EXPECT_EQ(name_of("_Znot_mangled"), "_Znot_mangled");
}

TEST(NativeName, DropsVersionsAndCloneSuffixes) {
    EXPECT_EQ(name_of("memcpy@@GLIBC_2.14"), "memcpy");
    EXPECT_EQ(name_of("_ZN3Foo3barEv@GLIBCXX_3.4"), "Foo::bar");
    EXPECT_EQ(name_of("_Znwm@plt"), "operator new@plt");
    EXPECT_EQ(name_of("tcp_ack.isra.0.cold"), "tcp_ack");
    EXPECT_EQ(name_of("_ZN3Foo3barEv.constprop.12"), "Foo::bar");
    EXPECT_EQ(name_of("copy.llvm.123456"), "copy");
    EXPECT_EQ(name_of("Foo::bar(int) const [clone .part.0]"), "Foo::bar");
}

TEST(NativeName, CutsOnlyTheLastParameterList) {
    EXPECT_EQ(name_of("std::function<void (int)>::operator()(int) const"),
              "std::function<void (int)>::operator()");
    EXPECT_EQ(name_of("Foo::operator->()"), "Foo::operator->");
    EXPECT_EQ(name_of("Parser::binary_operator(int)"), "Parser::binary_operator");
    for (const char *kept :
         {"Foo::operator()", "(anonymous namespace)::run", "net/http.(*Client).Do",
          "main.partition", "Box<void (*)(int)>::get", "(", ")", "", "@"}) {
        EXPECT_EQ(name_of(kept), kept);
    }
}

TEST(NativeName, IsValidUtf8) {
    EXPECT_EQ(name_of("caf\xe9"), "caf\uFFFD");
}

TEST(NativeName, LeavesANameThatExplodesMangled) {
    std::string symbol = "_Z1fI1AIiE";
    for (char level : std::string("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
        symbol += std::string("S0_IS") + level + "_S" + level + "_E";
    }
    symbol += "Evv";
    EXPECT_EQ(name_of(symbol), symbol);
    EXPECT_EQ(name_of("_RMIC1aFGzzzzzzzzzz_EuEu"), "_RMIC1aFGzzzzzzzzzz_EuEu");
}

} // namespace
