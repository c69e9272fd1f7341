// The parts of the agent that need no JVM: patterns and the class-file rewriter.
#include "support/support.h"

extern "C" {
#include "agent/trace/class_loops.h"
#include "agent/trace/class_rewrite.h"
#include "agent/trace/patterns.h"
}

namespace {

struct Rewriting : pm_class_chooser {
    std::string bytes, refusal;
    std::vector<std::string> refusals; // Of methods.

    explicit Rewriting(const std::string &original) : pm_class_chooser() {
        choose = [](pm_class_chooser *, const pm_class_method *, uint32_t *site) {
            *site = 1;
            return true;
        };
        report = [](pm_class_chooser *self, uint32_t, const char *reason) {
            if (reason != nullptr) {
                static_cast<Rewriting *>(self)->refusals.emplace_back(reason);
            }
        };
        std::vector<uint8_t> input(original.begin(), original.end());
        pm_buffer out = {};
        const char *reason = pm_class_rewrite(input.data(), input.size(), this, &out);
        refusal = reason != nullptr ? reason : "";
        bytes.assign(out.bytes, out.bytes + out.size);
        pm_buffer_free(&out);
    }
};

std::string number(size_t value, int size) {
    std::string bytes;
    while (size-- > 0) {
        bytes += static_cast<char>(value >> (8 * size));
    }
    return bytes;
}

std::string text(const std::string &value) {
    return "\1" + number(value.size(), 2) + value;
}

// Version 49 of `class A` with one constructor. Constant 9 is Object's constructor.
std::string class_with_constructor(const std::vector<uint8_t> &code, size_t spare_constants = 0) {
    std::string pool = text("A") + "\7" + number(1, 2) + text("java/lang/Object") + "\7" +
                       number(3, 2) + text("<init>") + text("()V") + text("Code") + "\14" +
                       number(0x50006, 4) + "\12" + number(0x40008, 4);
    for (size_t i = 0; i < spare_constants; i++) {
        pool += text("");
    }
    std::string body = number(0x40002, 4) + number(code.size(), 4) +
                       std::string(code.begin(), code.end()) + number(0, 4);
    return number(0xcafebabe00000031, 8) + number(10 + spare_constants, 2) + pool +
           number(0x2100020004, 6) + number(0, 4) + number(1, 2) + number(0x1000500060001, 8) +
           number(7, 2) + number(body.size(), 4) + body + number(0, 2);
}

const std::vector<uint8_t> plain_constructor = {0x2a, 0xb7, 0, 9, 0xb1};

// The instruction at `offset` in javap's listing of one method.
std::string instruction_at(const std::string &listing, const std::string &offset) {
    size_t start = listing.find(" " + offset + ": ") + offset.size() + 3;
    return listing.substr(start, listing.find_first_of(" \n", start) - start);
}

std::string word_after(const std::string &listing, const std::string &label) {
    size_t start = listing.find(label) + label.size();
    return listing.substr(start, listing.find_first_not_of("0123456789", start) - start);
}

bool matches(const char *pattern, const char *class_name, const char *method) {
    pm_patterns patterns = {};
    EXPECT_TRUE(pm_patterns_add(&patterns, pattern)) << pattern;
    pm_choice choice =
        pm_patterns_match(&patterns, pm_class_text_of(class_name), pm_class_text_of(method));
    pm_patterns_clear(&patterns);
    return choice != PM_CHOSEN_NOT;
}

} // namespace

TEST(Patterns, MatchTheClassAndTheMethodApart) {
    for (const char *pattern :
         {"com.shop.Cart.total", "com/shop/Cart::total", "com.shop.Cart#total", "*.total",
          "*Cart.t*l", "com.*", "com.shop.*", "com.*.Cart.*", "*.*"}) {
        EXPECT_TRUE(matches(pattern, "com/shop/Cart", "total")) << pattern;
    }
    for (const char *pattern : {"Cart.total", "com.shop.Cart.tot", "com.shop.Car.*", "com.sho.*",
                                "*.shop*", "com.shop.total", "com.shop.Cart.total.*"}) {
        EXPECT_FALSE(matches(pattern, "com/shop/Cart", "total")) << pattern;
    }
    EXPECT_FALSE(matches("a.B.*", "a/B$Inner", "run"));
    EXPECT_TRUE(matches("a.\U0001F600.\u00e9", "a/\xed\xa0\xbd\xed\xb8\x80", "\u00e9"));
}

TEST(Patterns, NeedBothParts) {
    pm_patterns patterns = {};
    for (const char *pattern :
         {"", ".", "total", ".total", "::total", "Cart.", "Cart.total(int)"}) {
        EXPECT_FALSE(pm_patterns_add(&patterns, pattern)) << pattern;
    }
}

TEST(Rewriter, RefusesAClassThatIsCutAnywhere) {
    std::string whole = read_file(workload_classes() + "/TraceCalls$Late.class");
    ASSERT_NE(Rewriting(whole).bytes, "");
    for (size_t size = 0; size < whole.size(); size++) {
        Rewriting cut(whole.substr(0, size));
        ASSERT_THAT(cut.refusal, HasSubstr("malformed")) << size;
        ASSERT_EQ(cut.bytes, "");
    }
}

TEST(Rewriter, LeavesAloneAConstructorThatItCannotSplit) {
    ASSERT_NE(Rewriting(class_with_constructor(plain_constructor)).bytes, "");
    const std::vector<uint8_t> two_calls = {0x2a, 0x03, 0x99, 0, 7, 0xb7, 0,
                                            9,    0xb1, 0xb7, 0, 9, 0xb1};
    const std::vector<uint8_t> moves_this = {0x2a, 0x01, 0x4b, 0xb7, 0, 9, 0xb1};
    for (const auto &code : {two_calls, moves_this}) {
        Rewriting result(class_with_constructor(code));
        EXPECT_THAT(result.refusals, testing::ElementsAre(HasSubstr("one plain call of super()")));
        EXPECT_EQ(result.bytes, "");
    }
}

TEST(Rewriter, LeavesAloneAClassWithoutRoomForConstants) {
    Rewriting result(class_with_constructor(plain_constructor, 65520));
    EXPECT_THAT(result.refusals, testing::ElementsAre(HasSubstr("65,535 constants")));
    EXPECT_EQ(result.bytes, "");
}

TEST(Rewriter, LeavesAloneTheConstructorsOfAClassWithAStrictField) {
    std::string bytes = class_with_constructor(plain_constructor);
    const std::string no_fields = number(0x2100020004, 6) + number(0, 4);
    for (size_t access : {0x10, 0x810}) {
        std::string with_field = bytes;
        with_field.replace(bytes.find(no_fields) + no_fields.size() - 2, 2,
                           number(1, 2) + number(access, 2) + number(0x100010000, 6));
        Rewriting result(with_field);
        EXPECT_EQ(result.bytes.empty(), access == 0x810);
        EXPECT_EQ(contains(join(result.refusals, ""), "strict fields"), access == 0x810);
    }
}

TEST(Rewriter, LeavesAloneAClassOfANewerVersion) {
    std::string bytes = class_with_constructor(plain_constructor);
    EXPECT_NE(Rewriting(bytes.replace(6, 2, number(69, 2))).bytes, "");
    Rewriting result(bytes.replace(6, 2, number(72, 2)));
    EXPECT_THAT(result.refusals, testing::ElementsAre(HasSubstr("newer version")));
    EXPECT_EQ(result.bytes, "");
}

TEST(Loops, AreKnownAroundAndAheadOfAnInstruction) {
    // 0: nop  1: nop  2: nop  3: ifeq 2  6: ifeq 1  9: nop  10: goto 1  13: nop  14: goto 13  17:
    // return
    const uint8_t code[] = {0, 0,    0,    0x99, 0xff, 0xff, 0x99, 0xff, 0xfb,
                            0, 0xa7, 0xff, 0xf7, 0,    0xa7, 0xff, 0xff, 0xb1};
    enum { INNER = 1, OUTER = 2, LATER = 4 };
    pm_loops loops;
    pm_loops_find(&loops, code, sizeof code);
    EXPECT_TRUE(loops.returns);
    EXPECT_EQ(pm_loops_around(&loops, 0), 0U);
    EXPECT_EQ(pm_loops_around(&loops, 2), INNER | OUTER);
    EXPECT_EQ(pm_loops_around(&loops, 9), OUTER);
    EXPECT_EQ(pm_loops_repeating(&loops, 0), INNER | OUTER | LATER);
    EXPECT_EQ(pm_loops_repeating(&loops, 6), OUTER);
    EXPECT_EQ(pm_loops_ahead(&loops, 9), INNER | OUTER | LATER);
    EXPECT_EQ(pm_loops_ahead(&loops, 13), LATER);
    EXPECT_EQ(pm_loops_ahead(&loops, 17), 0U);
}

TEST(Rewriter, MovesLinesVariablesAndTypeAnnotations) {
    TempDir dir;
    Jdk jdk = default_jdk();
    run_ok({jdk.tool("javac"), "-g", dir.write("A.java", R"java(import java.lang.annotation.*;
        @Target(ElementType.TYPE_USE) @interface T { Target[] value() default {}; }
        interface A {
            static Object f(Object given) {
                if (given == null) return null;
                try {
                    java.util.@T List<String> made = new java.util.@T({@Target({})}) Vector<>();
                    return given instanceof @T String ? (@T String) given : made;
                } catch (@T IllegalStateException e) {
                    return e;
                }
            }
        })java")});
    dir.write("A.class", Rewriting(read_file(dir / "A.class")).bytes);
    std::string listing = run_ok({jdk.tool("javap"), "-v", dir / "A.class"}).out;

    EXPECT_EQ(instruction_at(listing, word_after(listing, "NEW, offset=")), "new");
    EXPECT_EQ(instruction_at(listing, word_after(listing, "INSTANCEOF, offset=")), "instanceof");
    EXPECT_EQ(instruction_at(listing, word_after(listing, "CAST, offset=")), "checkcast");
    EXPECT_EQ(instruction_at(listing, word_after(listing, "line 7: ")), "new");
    EXPECT_EQ(word_after(listing, "line 5: "), "0");
    EXPECT_EQ(word_after(listing, "exception_index="), "3"); // After the guards of three returns.
    std::string start = word_after(listing, "line 8: ");
    EXPECT_EQ(word_after(listing, "start_pc="), start);
    for (const char *type : {"Ljava/util/List;", "Ljava/util/List<"}) {
        EXPECT_THAT(listing,
                    testing::ContainsRegex(" " + start + " +" + word_after(listing, "length=") +
                                           " +1 +made +" + type));
    }
}
