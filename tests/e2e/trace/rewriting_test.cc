// Rewritten classes pass the JVM's verifier and compute what they did before.
#include "e2e/trace/tracing.h"

using testing::StartsWith;

namespace {

const std::string h2_jar = "/usr/share/java/h2.jar";
const Args xml_packages = {"javax.xml", "com.sun.org.apache", "org.w3c.dom", "org.xml.sax"};

Args patterns_for(const Args &packages) {
    Args patterns;
    for (const std::string &package : packages) {
        patterns.push_back(package + ".*");
    }
    return patterns;
}

Args linker(const Jdk &jdk, const std::string &source, const Args &packages) {
    return Args{jdk.tool("java"),
                "-Xverify:all",
                "-XX:TieredStopAtLevel=1",
                "-cp",
                workload_classes() + ":" + require_file(h2_jar),
                "TraceLink",
                source} +
           packages;
}

// Real code is refused only where the JVM would treat it differently.
uint64_t refusals_in(const Result &result) {
    uint64_t count = 0;
    for (const std::string &line : split(result.err)) {
        if (contains(line, "cannot trace")) {
            EXPECT_THAT(line, testing::ContainsRegex("would exceed 8,000 bytes|empty finalizer"));
            count++;
        }
    }
    EXPECT_LT(count, 5U);
    return count;
}

// The classes that cannot be linked, for want of optional libraries, are the same with tracing.
void expect_all_rewritten(const Jdk &jdk, const std::string &source, const Args &packages) {
    Result plain = run_ok(linker(jdk, source, packages));
    if (contains(plain.out, "org.h2.Driver java.lang.UnsupportedClassVersionError")) {
        skip("this build of H2 needs a newer JDK");
    }
    Result traced =
        run_ok(trace(patterns_for(packages) + Args{"--"} + linker(jdk, source, packages)));
    EXPECT_THAT(traced.out, StartsWith(plain.out));
    EXPECT_THAT(plain.out, Not(HasSubstr("VerifyError")));
    uint64_t methods = number_after(plain.out, "methods ");
    EXPECT_GT(methods, 10000U);
    EXPECT_GE(number_after(traced.err, "lack of calls: ") + refusals_in(traced), methods)
        << traced.err;
}

std::string repeat(int count, const std::function<std::string(const std::string &)> &piece) {
    std::string text;
    for (int i = 0; i < count; i++) {
        text += piece(std::to_string(i));
    }
    return text;
}

// Each is 7 bytes of bytecode, and grows by 14 when it is traced.
std::string exits(int count) {
    return repeat(count, [](const std::string &) { return "if (x == 1) return 1;\n"; });
}

// Each is 6 bytes of bytecode.
std::string filler(int count) {
    return repeat(count, [](const std::string &) { return "x += 999;"; });
}

// Valid for every version of Java. Its main prints what each method gives for a few arguments.
std::string shapes_source() {
    std::string methods = repeat(4, [](const std::string &padding) {
        std::string shift = repeat(std::stoi(padding), [](const std::string &) { return "x++;"; });
        return "static int table" + padding + "(int x) { if (x == 9) return 0;" + shift +
               "switch (x) { case 1: return 5; case 2: x *= 7; case 3: break; case 4: return 8; }"
               "switch (x) { case -9999: return 1; case 14: return 2; default: return x; } }\n";
    });
    methods +=
        "static double locals(int x) {" +
        repeat(150, [](const std::string &i) { return "long v" + i + " = x + " + i + ";"; }) +
        "int i; for (i = 0; i < 300; i += 200) { if (v149 == 150) return 0.5; }"
        "return v0 + v149 + i; }\n";
    // The loop's backward goto no longer fits in 16 bits.
    methods += "static int wide(int x) { for (;;) { if (x > 20000) return x;" + exits(300) +
               filler(4750) + "} }\n";
    methods += R"java(
        static long cleanup(int x) {
            long total = 1;
            try {
                try { if (x == 1) return 10 / (x - 1); if (x == 2) return total; }
                finally { total += 2; if (x == 3) return -1; }
            } catch (ArithmeticException e) { return total; }
            synchronized (Shapes.class) { if (x == 4) throw new Error(); return total + x; }
        }
        static float[][] arrays(int x) { return x == 2 ? null : new float[x][x]; }
        static boolean made(int x) {
            if (x == 0) return false;
            return new Shapes(x > 2 ? new Shapes(x) : null).value > 3;
        }
        int value;
        Shapes(int x) { this(x > 3 ? new Shapes(x - 1) : new Object()); if (x == 4) return; value++; }
        Shapes(Object other) { value = other instanceof Shapes ? ((Shapes) other).value + 1 : 0; }
        public static void main(String[] names) throws Exception {
            for (int i = 0; i < names.length; i++) {
                for (int x = 0; x < 5; x++) {
                    try {
                        Object result = Shapes.class
                            .getDeclaredMethod(names[i], new Class[] {Integer.TYPE})
                            .invoke(null, new Object[] {Integer.valueOf("" + x)});
                        System.out.println(result instanceof float[][] ? "array" : result);
                    } catch (java.lang.reflect.InvocationTargetException e) {
                        System.out.println(e.getTargetException().getStackTrace()[0]);
                    }
                }
            }
        })java";
    return methods;
}

// Compiles class Shapes with `members`, and runs the named ones with and without tracing.
Result trace_shapes(const Jdk &jdk, const Args &javac, const std::string &members,
                    const Args &names) {
    TempDir dir;
    run_ok(javac + Args{"-J-XX:TieredStopAtLevel=1", "-g",
                        dir.write("Shapes.java", "class Shapes {\n" + members + "}\n")});
    Args java = Args{jdk.tool("java"), "-Xverify:all", "-cp", dir.path(), "Shapes"} + names;
    Result traced = run_ok(trace(Args{"Shapes.*", "--"} + java));
    EXPECT_THAT(traced.out, StartsWith(run_ok(java).out));
    return traced;
}

void expect_shapes_kept(const Jdk &jdk, const Args &javac) {
    Args names = {"table0", "table1",  "table2", "table3", "locals",
                  "wide",   "cleanup", "arrays", "made"};
    Result traced = trace_shapes(jdk, javac, shapes_source(), names);
    EXPECT_THAT(traced.err, Not(HasSubstr("cannot trace")));
    Table table(traced);
    for (const std::string &name : names) {
        EXPECT_EQ(table.counts("Shapes." + name), name == "cleanup" ? "5/1" : "5/0") << name;
    }
    EXPECT_EQ(table.counts("Shapes.<init>(int)"), "3/0");
}

} // namespace

class Rewriting : public JdkTest {};
PM_ON_JDKS(Rewriting, 8);

TEST_P(Rewriting, EveryMethodOfJavaXmlIsVerified) {
    expect_all_rewritten(jdk, "java.xml", xml_packages);
}

TEST_P(Rewriting, EveryMethodOfH2IsVerified) {
    expect_all_rewritten(jdk, h2_jar, {"org.h2"});
}

TEST_P(Rewriting, KeepsSwitchesHandlersWideJumpsAndConstructors) {
    expect_shapes_kept(jdk, {jdk.tool("javac")});
}

TEST(Rewritten, OldClassFilesWithSubroutinesRun) {
    for (const char *target : {"1.1", "1.6"}) {
        expect_shapes_kept(default_jdk(), {require_jdk(8).tool("javac"), "-source", "1.3",
                                           "-target", target, "-XDjsrlimit=0"});
    }
}

TEST(Rewritten, AClassThatCannotBeReadIsRefusedWithTheCause) {
    enum { VERSION_AT = 4, FIRST_TAG_AT = 10 };
    std::string unknown_tag = read_file(workload_classes() + "/Spin.class");
    std::string ancient = unknown_tag;
    unknown_tag[FIRST_TAG_AT] = 99;
    ancient.replace(VERSION_AT, 4, std::string{0, 0, 0, 45});
    for (const auto &[bytes, cause] : {std::pair{unknown_tag, "has a kind of constant"},
                                       {ancient, "is older than version 45.3"}}) {
        TempDir dir;
        dir.write("Spin.class", bytes);
        Result result = run(
            trace({"Spin.main", "--", default_jdk().tool("java"), "-cp", dir.path(), "Spin", "0"}));
        EXPECT_THAT(result.err,
                    HasSubstr("cannot trace Spin.*: its class file " + std::string(cause)));
        EXPECT_THAT(result.err, Not(HasSubstr("matches no")));
    }
}

TEST(Rewritten, MethodsPastALimitAreRefusedAndStillRun) {
    Jdk jdk = default_jdk();
    std::string members = shapes_source();
    members += "static int huge(int x) {" + exits(200) + filler(10500) + "return x; }\n";
    members +=
        "static int far(int x) { if (x > 2) {" + exits(300) + filler(4750) + "} return x; }\n";
    members += "static int hot(int x) {" + filler(1330) + "return x; }\n";
    Result traced = trace_shapes(jdk, {jdk.tool("javac")}, members, {"huge", "far", "hot", "made"});
    EXPECT_THAT(traced.err, HasSubstr("Shapes.huge(int): its code would exceed the JVM's limit"));
    EXPECT_THAT(traced.err, HasSubstr("Shapes.far(int): a conditional jump"));
    EXPECT_THAT(traced.err, HasSubstr("Shapes.hot(int): its code would exceed 8,000 bytes"));
    EXPECT_EQ(Table(traced).counts("Shapes.huge"), "none");
    EXPECT_EQ(Table(traced).counts("Shapes.made"), "5/0");
}

TEST(Rewritten, LoadedClassesOfH2AreRetransformedAndRestored) {
    Process jvm(linker(default_jdk(), h2_jar, {"org.h2"}));
    jvm.wait_for("methods ");
    Result result = run_ok(trace({"org.h2.*", "-d", "0.01", "-p", jvm.pid_text()}));
    EXPECT_GE(number_after(result.err, "tracing ") + refusals_in(result),
              number_after(jvm.out(), "methods "));
    EXPECT_EQ(jvm.wait().status, 0);
}

TEST(Rewritten, H2StillWorks) {
    Result result = run_ok(trace(Args{"org.h2.*", "--"} + h2_workload({}, 500)));
    EXPECT_GT(Table(result).size(), 1000U);
}
