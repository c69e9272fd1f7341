#include "support/support.h"

#include "jit/names.h"

namespace {

std::string spell(const char *type, const char *method = "run", const char *descriptor = nullptr) {
    g_autoptr(GString) out = g_string_new(nullptr);
    pm_name_append_method(out, type, method, descriptor);
    return out->str;
}

// The frames with their parameters and files, or the kind and name of other code.
std::string parse(const std::string &text) {
    g_autoptr(pm_name_parser) parser = pm_name_parser_new();
    pm_name name = pm_name_parse(parser, text.data(), text.size());
    const char *const kinds[] = {"", "interpreter ", "stub ", "other "};
    std::vector<std::string> frames;
    for (const pm_name_frame *frame = name.frames; frame < name.frames + name.count; frame++) {
        frames.push_back(frame->signature +
                         (frame->file != nullptr ? " @" + std::string(frame->file) : ""));
    }
    return kinds[name.kind] + join(frames, " | ");
}

TEST(JavaName, HasSourceLikeParameters) {
    EXPECT_EQ(spell("Ljava/util/HashMap;", "get"), "java.util.HashMap.get");
    EXPECT_EQ(spell("LList;", "<init>", "()V"), "List.<init>()");
    EXPECT_EQ(spell("La/B$C;", "f", "(BCDFIJSZ[[La/L;[I)[La/R;"),
              "a.B$C.f(byte, char, double, float, int, long, short, boolean, a.L[][], int[])");
    for (const char *malformed : {"", "(", "(I", "(I)", "(La/B", "([)V", "(Q)V"}) {
        EXPECT_EQ(spell("LA;", "f", malformed), "A.f");
    }
}

TEST(JavaName, IsTheSameInEveryRunAndJdk) {
    for (const char *lambda :
         {"La/B$$Lambda$12/1834188994;", "La/B$$Lambda$7/0x0000000800060840;",
          "La/B$$Lambda$1.0x00007fe548001c00;", "La/B$$Lambda.0x800000010;", "La/B$$Lambda$3;"}) {
        EXPECT_EQ(spell(lambda), "a.B$$Lambda.run");
    }
    EXPECT_EQ(spell("Ljava/lang/invoke/LambdaForm$MH.0x0000000007045400;"),
              "java.lang.invoke.LambdaForm$MH.run");
    EXPECT_EQ(spell("LH_0x00007f0000001000$$Lambda$2.0x00007f0000002000;"), "H$$Lambda.run");
    EXPECT_EQ(spell("Ljdk/proxy2/$Proxy31;"), "jdk.proxy.$Proxy.run");
    EXPECT_EQ(spell("Lsun/reflect/GeneratedMethodAccessor17;"),
              "sun.reflect.GeneratedMethodAccessor.run");
    EXPECT_EQ(spell("La/B$$EnhancerBySpringCGLIB$$1f2e3d4c;"), "a.B$$EnhancerBySpringCGLIB.run");
}

TEST(JavaName, KeepsNumbersThatTheSourceGave) {
    EXPECT_EQ(spell("La/B$1;", "lambda$main$0"), "a.B$1.lambda$main$0");
    EXPECT_EQ(spell("Lh2/Sha256;"), "h2.Sha256.run");
    EXPECT_EQ(spell("La/Op_0x1f;"), "a.Op_0x1f.run");
    EXPECT_EQ(spell("La/B$Proxy2Server;"), "a.B$Proxy2Server.run");
}

TEST(JavaName, TurnsModifiedUtf8IntoUtf8) {
    EXPECT_EQ(spell("LCaf\xc3\xa9;", "\xed\xa0\xbd\xed\xb8\x80"), "Café.😀");
    EXPECT_EQ(spell("LA;", "x\xc0\x80y\xed\xa0\xbdz\xff"), "A.x?y?z\uFFFD");
}

TEST(JavaName, FileLiesInThePackage) {
    g_autoptr(GString) out = g_string_new("see.");
    pm_name_append_file(out, "La/b/C$$Lambda.0x0000000800060840;", "C.java");
    pm_name_append_file(g_string_append_c(out, ' '), "LTop;", "Top.kt");
    EXPECT_STREQ(out->str, "see.a/b/C.java Top.kt");
}

TEST(ForeignName, EverySpellingOfAMethodBecomesOurs) {
    for (const char *text : {"La/b/C;::run", "La.b.C;::run", "a/b/C::run", "a.b.C::run_[j]",
                             "La/b/C;.run", "a/b/C.run", "a.b.C.run_[j]", "a/b/C.run_[0]",
                             "La/b/C;.run(La/D;La/E", "La/b/C;.run(La/D;)"}) {
        EXPECT_EQ(parse(text), "a.b.C.run") << text;
    }
    for (const char *text :
         {"La/b/C;::run(I[La/D;)La/E;", "La/b/C;run(I[La/D;)La/E;", "a.E a.b.C.run(int, a.D[])",
          "a.b.C.run(int,a.D[])", "class a.E[] class a.b.C.run(int, class a.D[])",
          "a/b/C.run(I[La/D;)V_hot"}) {
        EXPECT_EQ(parse(text), "a.b.C.run(int, a.D[])") << text;
    }
    EXPECT_EQ(parse("int L$$Lambda/0x0000000007041800.get(L$$Lambda$1/0x0000000007041800)"),
              "L$$Lambda.get(L$$Lambda)");
    EXPECT_EQ(parse("void Main.<init>()"), "Main.<init>()");
    EXPECT_EQ(parse("void a.T.adds two items(int)"), "a.T.adds two items(int)");
    EXPECT_EQ(parse("La/B;::f()V(B.java:12)_[j]"), "a.B.f() @a/B.java");
}

TEST(ForeignName, ChainsAreOutermostFirst) {
    EXPECT_EQ(parse("LA;::a->LB;::<init>->LC;::c"), "A.a | B.<init> | C.c");
    EXPECT_EQ(parse("LA;::a(LX;)LY;;LB;::b()V"), "A.a(X) | B.b()");
    EXPECT_EQ(parse("p.A::a(A.java:1)_[j];p.B::b_[i]"), "p.A.a @p/A.java | p.B.b");
    EXPECT_EQ(parse("LB;::b in LA;::a_[i]"), "A.a | B.b");
    EXPECT_EQ(parse("LB;::logs in again in LA;::a"), "A.a | B.logs in again");
}

TEST(ForeignName, OtherCodeIsNotTakenForJava) {
    EXPECT_EQ(parse("Interpreter"), "interpreter Interpreter");
    EXPECT_EQ(parse("I2C/C2I adapters(0xbba0)@0x00007f3c6c003800"), "stub I2C/C2I adapters");
    for (const std::string stub :
         {"call_stub", "StubRoutines (1)", "C1 Runtime new_instance_blob", "vtable stub",
          "std::vector<int>::size", "upcall_stub_(I)V", "wasm[0]::function[1]",
          "void [System.Core] System.Text::Run(int32)[QuickJitted]"}) {
        EXPECT_EQ(parse(stub), "stub " + stub);
    }
    for (const std::string other :
         {"JS:*Cart.total /app/cart.js:1:11", "LazyCompile:~a->b x.js:3", "RegExp:a;b::c",
          "BytecodeHandler:Lda.Wide", "py::Cart.total:/app/cart.py"}) {
        EXPECT_EQ(parse(other), "other " + other);
    }
}

} // namespace
