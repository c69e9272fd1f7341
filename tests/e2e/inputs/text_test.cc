// `perf script` text and folded stacks, in the forms that perf, other tools and editors give them.
#include <unistd.h>

#include "support/support.h"

namespace {

Result read_text(const std::string &text, const Args &options = {}) {
    TempDir dir;
    // No map of this machine is at hand, unless the options name another folder.
    return run(Args{perfmap(), "resolve", "-i", dir.write("input", text), "--jit-dir", dir.path()} +
               options);
}

std::string fold(const std::string &text, const Args &options = {}) {
    Result result = read_text(text, options);
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
}

std::string error_of(const std::string &text, const Args &options = {}) {
    Result result = read_text(text, options);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_EQ(result.out, "");
    return result.err;
}

std::string replaced(std::string text, const std::string &from, const std::string &to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
        text.replace(at, from.size(), to);
    }
    return text;
}

// A sample of process 10, with these frame lines, innermost first.
std::string sample(const std::vector<std::string> &frames,
                   const std::string &heading = "java 10 5.000001: 1 cycles: ") {
    return heading + "\n\t" + join(frames, "\n\t") + "\n\n";
}

std::string leaf(const std::string &frame, const Args &options = {}) {
    return fold(sample({frame}), options);
}

const char *const TWO_SAMPLES =
    "C2 CompilerThre 10/12 [001] 5.000100:       1000 cpu-clock:pppH: \n"
    "\tffffffff81000010 do_syscall_64+0x1f ([kernel.kallsyms])\n"
    "\t            1a30 Compile::run(int)+0x3 (/jdk/libjvm.so)\n"
    "\n"
    "GC Thread 1 10/13 [000] 6.000100:       1000 cpu-clock:pppH: \n"
    "\t            1b30 mark+0x3 (/jdk/libjvm.so)\n"
    "\t             a30 start_thread+0x3 (/lib/libc.so.6)\n"
    "\n";
const char *const TWO_STACKS = "C2 CompilerThre;Compile::run;do_syscall_64_[k] 1\n"
                               "GC Thread 1;start_thread;mark 1\n";

} // namespace

TEST(Script, FilesAsPeopleSaveThem) {
    std::string text = TWO_SAMPLES;
    for (const std::string &variant :
         {text, text.substr(0, text.size() - 1), text.substr(0, text.size() - 2),
          replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"),
          replaced(text, "\t", "        "), replaced(replaced(text, "\t", ""), "  ", ""),
          replaced(text, "\n\n", "\n"), replaced(text, "\n", "\n\n"),
          "    " + replaced(text, "\n", "\n    "), "\t" + replaced(text, "\n", "\n\t"),
          "\xef\xbb\xbf" + text, "# cmdline : perf record\n#\n" + text, "$ perf script\n" + text,
          text + "Warning:\nProcessed 9 events and lost 1 chunks!\n"}) {
        EXPECT_EQ(fold(variant), TWO_STACKS) << variant;
    }
}

TEST(Script, HeadingsWithAnyFields) {
    for (const char *heading :
         {"GC Thread 1 10 5.1: 1 cycles:", "GC Thread 1 10/11 [003] K 5.000000001: cycles:u:",
          "GC Thread 1    10 cycles:", "GC Thread 1    10      20000 cycles:", "GC Thread 1    10",
          "GC Thread 1      20000", "GC Thread 1 -1/-1 [000] 5.1: a:b: next=x 7.5: y: 12",
          "GC Thread 1    10 [001] 5.1:"}) {
        EXPECT_EQ(fold(sample({"a30 main (/bin/a)"}, heading)), "GC Thread 1;main 1\n") << heading;
    }
    EXPECT_EQ(fold(sample({"a30 main (/bin/a)"}, "#1: a 10 cycles:")), "#1: a;main 1\n");
    EXPECT_EQ(fold("\n\ta30 f\n\tb30 main\n\n\n\tb30 main\n\n"),
              "[unknown];main 1\n[unknown];main;f 1\n");
}

TEST(Script, SamplesWithoutChains) {
    EXPECT_EQ(fold("              dd    10 5.1:  9 cycles:  ffffffff81000010 read+0x1 "
                   "([kernel.kallsyms])\n"
                   "  read_write.c:12\n"
                   "              dd    10 5.2:  9 cycles:            400000 main+0x1 (/bin/dd)\n"
                   "dd 10 5.3: 9 cycles: 400000 main+0x1 (/bin/dd)\n"
                   "              dd    10 5.4:  9 cycles:\n"),
              "dd;[unknown] 1\ndd;main 2\ndd;read_[k] 1\n");
    EXPECT_EQ(
        fold("              dd            400000 main\n              dd  ffffffff81000010 read\n"),
        "dd;main 1\ndd;read_[k] 1\n");
}

TEST(Script, NativeNames) {
    EXPECT_EQ(leaf("a Ptr<int>::operator->() const+0x1 (/a)"), "java;Ptr<int>::operator-> 1\n");
    EXPECT_EQ(leaf("a std::function<void (int)>::swap(int) (/a)"),
              "java;std::function<void (int)>::swap 1\n");
    EXPECT_EQ(leaf("a (anonymous namespace)::f(int) (/a)"), "java;(anonymous namespace)::f 1\n");
    EXPECT_EQ(leaf("a _ZN1a1bEv (/a)"), "java;a::b 1\n");
    EXPECT_EQ(leaf("a memcpy@@GLIBC_2.14+0x1 (/my dir (old)/libc.so (deleted))"),
              "java;memcpy 1\n");
    EXPECT_EQ(leaf("a [unknown] (/lib/libz.so.1)"), "java;[libz.so.1] 1\n");
    EXPECT_EQ(leaf("a [unknown] (/lib/modules/6.1/ext4.ko.xz)"), "java;[ext4]_[k] 1\n");
    EXPECT_EQ(leaf("a [unknown] ([kernel.kallsyms])"), "java;[kernel]_[k] 1\n");
    EXPECT_EQ(leaf("a __vdso_time ([vdso])"), "java;__vdso_time 1\n");
    EXPECT_EQ(leaf("0 [unknown] ([unknown])"), "java;[unknown] 1\n");
}

TEST(Script, OnlyTheKernelsModulesInBracketsAreKernelCode) {
    EXPECT_EQ(leaf("7f3a12345678 shop.Cart.total+0x4 ([JIT app cache])"),
              "java;shop.Cart.total_[j] 1\n");
    EXPECT_EQ(leaf("7f3a12345678 work+0x4 ([mine])"), "java;work 1\n");
    EXPECT_EQ(leaf("ffffffffc0123456 work+0x4 ([ext4])"), "java;work_[k] 1\n");
    EXPECT_EQ(leaf("3456 work+0x4 ([ext4])"), "java;work_[k] 1\n");
}

TEST(Script, JavaNamesAndInlining) {
    std::string chain = "7f00 La/B;::run->La/C;::get(I)V+0x1 (/tmp/perf-10.map)";
    EXPECT_EQ(leaf(chain), "java;a.B.run_[j];a.C.get_[i] 1\n");
    EXPECT_EQ(leaf(chain, {"--signatures"}), "java;a.B.run_[j];a.C.get(int)_[i] 1\n");
    EXPECT_EQ(leaf(chain, {"--no-inline"}), "java;a.B.run_[j] 1\n");
    EXPECT_EQ(leaf("7f00 void a.B.run(int)+0x1 (/home/jitted-10-3.so)"), "java;a.B.run_[j] 1\n");
    EXPECT_EQ(leaf("7f00 Interpreter+0x1 (/tmp/perf-10.map)"), "java;[interpreted] 1\n");
    EXPECT_EQ(fold(sample({"a Klass::run", "b a.B.run", "c La/C;::get", "d Foo.cold"})),
              "java;Foo;a.C.get_[j];a.B.run_[j];Klass::run 1\n");

    std::string native = sample({"a0 small (inlined)", "a0 clone (inlined)", "b0 main (/a)"});
    EXPECT_EQ(fold(native), "java;main;clone;small_[i] 1\n");
    EXPECT_EQ(fold(native, {"--no-inline"}), "java;main;clone 1\n");
}

TEST(Script, AChainAtTheKernelsLimitIsTruncated) {
    std::string at_limit = sample(std::vector<std::string>(127, "a f (/a)"));
    EXPECT_THAT(fold(at_limit), testing::StartsWith("java;[truncated];f;"));
    EXPECT_THAT(fold(at_limit + sample(std::vector<std::string>(128, "a f (/a)"))),
                Not(HasSubstr("[truncated]")));
}

TEST(Script, OptionsChooseEventTimeWeightAndOwners) {
    std::string text = sample({"a one (/a)"}, "java 10/10 5.0: 100 cpu_core/cycles/P:") +
                       sample({"b other (/a)"}, "java 10/10 5.5: 7 page-faults:") +
                       sample({"c two (/a)"}, "worker 10/11 6.0: 300 cpu_atom/cycles/P:");
    EXPECT_EQ(fold(text), "java;one 100\njava;two 300\n");
    EXPECT_THAT(read_text(text).err, HasSubstr("left out: page-faults"));
    EXPECT_EQ(fold(text, {"--event", "faults", "--weight", "period"}), "java;other 7\n");
    EXPECT_EQ(fold(text, {"--to", "0.9"}), "java;one 1\n");
    EXPECT_EQ(fold(text, {"--from", "0.9"}), "java;two 1\n");
    EXPECT_EQ(fold(text, {"--from", "900ms", "--to", "5m"}), "java;two 1\n");
    EXPECT_EQ(fold(text, {"--exclude", "one"}), "java;two 300\n");
    EXPECT_EQ(fold(text, {"--threads", "--pids", "--weight", "samples"}),
              "java-10;[java];one 1\njava-10;[worker];two 1\n");
    EXPECT_THAT(error_of(text, {"--event", "branches"}), HasSubstr("page-faults"));

    std::string bare = sample({"a one (/a)"}, "java 10 cycles:");
    EXPECT_THAT(error_of(bare, {"--from", "1"}), HasSubstr("timestamps"));
    EXPECT_THAT(error_of(bare, {"--weight", "period"}), HasSubstr("-F +period"));
}

TEST(Script, UnnamedFramesAreNamedOnlyFromTheRecordedMap) {
    TempDir dir;
    dir.write("perf-10.map", "7f00 10 La/B;::caller\n7f10 10 La/B;::callee\n");
    Args with_map{"--jit-dir", dir.path()};
    // A return address at the end of its method still belongs to it.
    std::string text =
        sample({"7f10 [unknown] (/tmp/perf-10.map)", "7f10 [unknown] (/tmp/perf-10.map)"});
    EXPECT_EQ(fold(text, with_map), "java;a.B.caller_[j];a.B.callee_[j] 1\n");
    EXPECT_EQ(leaf("7f10 [unknown] ([unknown])", with_map), "java;a.B.callee_[j] 1\n");
    EXPECT_THAT(read_text(text).err, HasSubstr("perf-10.journal or .map"));

    Result other = read_text(text + sample({"7f04 Lx/Y;::other (/tmp/perf-10.map)"}), with_map);
    EXPECT_EQ(other.out, "java;[unknown];[unknown] 1\njava;x.Y.other_[j] 1\n");
    EXPECT_THAT(other.err, HasSubstr("contradicts the names in the text"));
}

TEST(Script, AMapOfThisHostDoesNotNameAnotherHostsText) {
    std::string pid = std::to_string(getpid());
    remove_files_at_exit(getpid());
    write_file(map_path(getpid()), "7f00 10 La/B;::run\n");
    std::string text = sample({"7f00 [unknown] (/tmp/perf-" + pid + ".map)"});
    Args command{perfmap(), "resolve", "-i", "-"};
    EXPECT_EQ(run_ok(command, {.input = text}).out, "java;a.B.run_[j] 1\n");
    EXPECT_EQ(run_ok(command, {.input = "# hostname : not this one\n" + text}).out,
              "java;[unknown] 1\n");
}

// A cut at the end of a line cannot be seen, because a text need not end with a blank line.
TEST(Script, ACutInsideALineDropsThatSampleAndSaysSo) {
    std::string text = TWO_SAMPLES;
    for (size_t size = text.find("GC") + 1; size < text.size(); size++) {
        std::string part = text.substr(0, size);
        std::string last = part.substr(part.rfind('\n') + 1);
        if (last.find_first_not_of(" \t") == std::string::npos || last.back() == ')') {
            continue;
        }
        Result result = read_text(part);
        ASSERT_EQ(result.out, split(TWO_STACKS)[0] + "\n") << part;
        ASSERT_THAT(result.err, HasSubstr("cut short")) << part;
    }
}

TEST(FoldedText, MarksLinesAndTiersReadBackUnchanged) {
    std::string text =
        "java-10;[GC Thread#0];[libz.so.1];a::f;net/http.(*Client).Do 2\n"
        "java-10;[main];[truncated];a.B.main:3_[0];a.B$$Lambda.run(int, a.C[]):7_[1];"
        "a.C.get:12_[i];a.C.put_[j];read_[k] 18446744073\n"
        "node;JS:*f /a/b.js:1:2 1\n";
    EXPECT_EQ(fold(text), text);
    EXPECT_EQ(fold("a;b_[j];c_[i];d 1\na;b_[j];d 2\n", {"--no-inline"}), "a;b_[j];d 3\n");
}

TEST(FoldedText, OtherToolsNamesGetOurSpelling) {
    EXPECT_EQ(fold("java/lang/Thread.run;a/B$$Lambda$3/0x0000000800c01000.run_[j];_ZN1a1bEv 1\n"),
              "java.lang.Thread.run_[j];a.B$$Lambda.run_[j];a::b 1\n");
    EXPECT_EQ(fold("java;LBusy:::main_[j];java/io/File:::list;a/B:.get_[i] 1\n"),
              "java;Busy.main_[j];java.io.File.list_[j];a.B.get_[i] 1\n");
}

TEST(FoldedText, EveryJavaSpellingOfThePeersBecomesOurs) {
    const std::pair<const char *, const char *> spellings[] = {
        {"a.B$$Lambda$17.0x00007f1d01001228.run_[j]", "a.B$$Lambda.run_[j]"},
        {"Main$$Lambda.0x00007f1d01003228.run", "Main$$Lambda.run_[j]"},
        {"Main$$Lambda/0x00007f1d01003228.run_[0]", "Main$$Lambda.run_[0]"},
        {"a.B$$Lambda$11.175835262.apply_[i]", "a.B$$Lambda.apply_[i]"},
        {"a/B$$Lambda+0x00007f8177090218/543846639.run_[1]", "a.B$$Lambda.run_[1]"},
        {"a/B$$Lambda$_.run", "a.B$$Lambda.run_[j]"},
        {"B$$Lambda_.run", "B$$Lambda.run_[j]"},
        {"jdk/internal/reflect/GeneratedMethodAccessor_.invoke",
         "jdk.internal.reflect.GeneratedMethodAccessor.invoke_[j]"},
        {"java.lang.invoke.LambdaForm$MH.0x0000000800c00400.invoke",
         "java.lang.invoke.LambdaForm$MH.invoke_[j]"},
        {"a/B.get(Ljava/lang/String|[I)La/C|", "a.B.get(java.lang.String, int[])_[j]"},
        {"B.get(J)V", "B.get(long)_[j]"},
        {"a.B.get(La/C|)V_[i]", "a.B.get(a.C)_[i]"},
        {"a/B.get:12@7_[j]", "a.B.get:12_[j]"},
        {"void a.B.run_[j]", "a.B.run_[j]"},
        {"libjvm.so`Thread::call_run", "Thread::call_run"},
        {"libjvm.so.Parse::do_call(int)", "Parse::do_call"},
        {"libc.so.6.read", "read"},
        {"/usr/lib/libz.so.1.2", "[libz.so.1.2]"},
        {"main.Server.Run", "main.Server.Run"},
        {"small::inner_[i]", "small::inner_[i]"},
        {"lock com.shop.Till", "lock com.shop.Till"},
        {"new a.B$C[]", "new a.B$C[]"},
    };
    for (auto [theirs, ours] : spellings) {
        EXPECT_EQ(fold(std::string("app;f;") + theirs + " 1\n"),
                  std::string("app;f;") + ours + " 1\n");
    }
    EXPECT_EQ(fold("[main tid=77];f 1\n[main tid=78];f 1\n"), "[main];f 2\n");
}

TEST(FoldedText, OneProfileAsTextAndAsStacksDoesNotDiffer) {
    TempDir dir;
    std::string text =
        sample({"ffffffff81000100 do_read.isra.0+0x4 ([kernel.kallsyms])",
                "ffffffff81000200 [unknown] ([kernel.kallsyms])", "7f0000000100 [unknown] ([vdso])",
                "7f0000001000 copy_block.isra.3+0x4 (/lib/libc.so.6)",
                "7f0000003000 La/B;::get(I)V+0x4 (/tmp/perf-10.map)",
                "7f0000002000 Interpreter+0x4 (/tmp/perf-10.map)"},
               "C2 CompilerThre 10 1.0: 1 cpu-clock:");
    std::string stacks = "C2_CompilerThre;Interpreter;a/B.get(I)V;copy_block.isra.3;[[vdso]];"
                         "[[kernel.kallsyms]];do_read.isra.0 1\n";
    Result result = run_ok({perfmap(), "diff", dir.write("stacks", stacks), dir.write("text", text),
                            "--jit-dir", dir.path()});
    EXPECT_THAT(split(result.out), testing::ElementsAre(testing::EndsWith(" 1 1"))) << result;
}

TEST(FoldedText, FractionsKeepTheirShares) {
    EXPECT_EQ(fold("a;b 12.000\na;c 3.000\n"), "a;b 12\na;c 3\n");
    EXPECT_EQ(fold("a;b 2.\na;c 3.000000\na;d 1\n"), "a;b 2\na;c 3\na;d 1\n");
    EXPECT_EQ(fold("a;b 1.5\na;c 2\na;d 0.25\n"), "a;b 150\na;c 200\na;d 25\n");
    EXPECT_EQ(fold("a;b 1e-05\na;c 0.0003\n"), "a;b 1\na;c 30\n");
    EXPECT_THAT(read_text("a;b 1.5\n").err, HasSubstr("multiplied by 10"));
}

TEST(FoldedText, WeightsAreNotTakenForSamples) {
    auto marks_a_change = [](const std::string &before, const std::string &after, Args more = {}) {
        TempDir dir;
        Args command{perfmap(),  "diff", dir.write("1", before), dir.write("2", after),
                     "--format", "text"};
        return testing::Value(run_ok(command + more).out, testing::ContainsRegex("[0-9]\\*"));
    };
    EXPECT_TRUE(marks_a_change("a;b 1100\na;c 900\n", "a;b 900\na;c 1100\n"));
    EXPECT_FALSE(marks_a_change("a;b 11\na;c 9\n", "a;b 9\na;c 11\n"));
    std::string before = "a;b 111111110\na;c 90909090\n";
    std::string after = "a;b 90909090\na;c 111111110\n";
    EXPECT_FALSE(marks_a_change(before, after));
    EXPECT_TRUE(marks_a_change(before, after, {"--weight", "samples"}));
    EXPECT_FALSE(marks_a_change("a;b 1100.5\na;c 900\n", "a;b 900\na;c 1100.5\n"));
    std::string periods;
    for (int i = 0; i < 20; i++) {
        periods += "a;other" + std::to_string(i) + " 100\n";
    }
    EXPECT_FALSE(marks_a_change(periods + "a;b 1100\n", periods + "a;b 500\n"));
}

TEST(FoldedText, FilesAsPeopleSaveThem) {
    for (const char *text :
         {"a;b c 2\na;d 1", "a;d\t1\r\n\r\na;b c  2  \r\n", "# note\n  a;b c 1\na;d 1.0\na;b c 1\n",
          "\xef\xbb\xbf"
          "Profile\na;b c 2\na;;d; 1\na;e 0\n"}) {
        EXPECT_EQ(fold(text), "a;b c 2\na;d 1\n") << text;
    }
    Result cut = read_text("a;b 2\na;c");
    EXPECT_EQ(cut.out, "a;b 2\n");
    EXPECT_THAT(cut.err, HasSubstr("cut short in line 2"));
}

TEST(FoldedText, WhatWouldBeMisreadIsAnError) {
    for (const char *count : {"1,5", "1,234", "1.000", "1.234.567", "-3", "99999999999999999999"}) {
        EXPECT_THAT(error_of(std::string("a;b 1\na;c ") + count + "\n"),
                    HasSubstr(std::string("line 2: the count '") + count));
    }
    EXPECT_THAT(error_of("a;b 1\na;c\na;d 1\n"), HasSubstr("line 2: the stack is not followed"));
    EXPECT_THAT(error_of("a;b 1 2\na;c 3 4\n"), HasSubstr("two counts"));
    EXPECT_THAT(error_of("a 9999999999999999999\nb 9999999999999999999\n"), HasSubstr("add up"));
    EXPECT_THAT(error_of("a;b 1\n", {"--from", "1"}), HasSubstr("timestamps"));
    EXPECT_THAT(error_of("a;b 1\n", {"--event", "cycles"}), HasSubstr("no event"));
}

TEST(ForeignText, IsRefusedWithTheFileAndTheCause) {
    EXPECT_THAT(error_of(""), HasSubstr("input is empty"));
    EXPECT_THAT(error_of(" \n\n"), HasSubstr("input is empty"));
    EXPECT_THAT(error_of("# captured on\n"), HasSubstr("only comments"));
    EXPECT_THAT(error_of(std::string("FLR\0\0\2\0\1", 8)),
                testing::AllOf(HasSubstr("Flight Recorder"), HasSubstr("jfrconv")));
    EXPECT_THAT(error_of(read_file(perfmap())), HasSubstr("a program"));
    for (const char *file : {"LICENSE", "CMakeLists.txt", "tools/import/text/kind.c"}) {
        EXPECT_THAT(error_of(read_file(source_path(file))),
                    HasSubstr("input is not a perf recording"));
    }
    EXPECT_THAT(error_of("7f00 10 La/B;::run\n7f10 20 Interpreter\n"),
                HasSubstr("is not a perf recording"));
}
