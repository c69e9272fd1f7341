#include "exclusions.h"

static bool starts_with(pm_class_text text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.at, prefix, strlen(prefix)) == 0;
}

static bool contains(pm_class_text text, const char *part) {
    return memmem(text.at, text.size, part, strlen(part)) != NULL;
}

bool pm_class_is_generated(pm_class_text name) {
    return contains(name, "$$Lambda") || contains(name, ".") ||
           starts_with(name, "java/lang/invoke/LambdaForm$") ||
           pm_class_text_is(name, PM_HOOKS_CLASS);
}

// Whether the name is one of a list's words, each of which ends with a space.
static bool is_listed(const char *list, pm_class_text name) {
    for (; *list != '\0'; list = strchr(list, ' ') + 1) {
        if (pm_class_text_equal((pm_class_text){list, strcspn(list, " ")}, name)) {
            return true;
        }
    }
    return false;
}

// The intrinsics of JDK 8's vmSymbols.hpp that are written in Java.
static bool is_jdk_8_intrinsic(const pm_class_method *method) {
    static const char integers[] = "numberOfLeadingZeros numberOfTrailingZeros bitCount "
                                   "reverseBytes valueOf intValue longValue toString ";
    static const char builders[] = "<init> append toString ";
    static const struct {
        const char *class_name, *methods;
    } intrinsics[] = {
        {"java/lang/Math",
         "abs sin cos tan atan2 sqrt log log10 pow exp min max addExact "
         "subtractExact multiplyExact incrementExact decrementExact negateExact "},
        {"java/lang/String", "<init> compareTo indexOf equals "},
        {"java/lang/StringBuilder", builders},
        {"java/lang/StringBuffer", builders},
        {"java/lang/Integer", integers},
        {"java/lang/Long", integers},
        {"java/lang/Short", "reverseBytes valueOf shortValue "},
        {"java/lang/Character", "reverseBytes valueOf charValue "},
        {"java/lang/Byte", "valueOf byteValue "},
        {"java/lang/Boolean", "valueOf booleanValue "},
        {"java/lang/Float", "floatToIntBits valueOf floatValue "},
        {"java/lang/Double", "doubleToLongBits valueOf doubleValue "},
        {"java/lang/Class", "cast "},
        {"java/lang/ref/Reference", "get "},
        {"java/lang/reflect/Method", "invoke "},
        {"java/lang/invoke/MethodHandleImpl", "profileBoolean "},
        {"java/math/BigInteger", "multiplyToLen implSquareToLen implMulAdd implMontgomeryMultiply "
                                 "implMontgomerySquare "},
        {"java/nio/Buffer", "checkIndex "},
        {"java/util/Arrays", "copyOf copyOfRange equals "},
        {"sun/misc/Unsafe",
         "getAndAddInt getAndAddLong getAndSetInt getAndSetLong getAndSetObject "},
        {"sun/nio/cs/ISO_8859_1$Encoder", "encodeISOArray "},
        {"sun/security/provider/DigestBase", "implCompressMultiBlock implCompressMultiBlock0 "},
        {"sun/security/provider/SHA", "implCompress implCompress0 "},
        {"sun/security/provider/SHA2", "implCompress implCompress0 "},
        {"sun/security/provider/SHA5", "implCompress implCompress0 "},
    };
    for (size_t i = 0; i < sizeof intrinsics / sizeof intrinsics[0]; i++) {
        if (pm_class_text_is(method->class_name, intrinsics[i].class_name)) {
            return is_listed(intrinsics[i].methods, method->name);
        }
    }
    return false;
}

const char *pm_jdk_method_refusal(const pm_class_method *method, bool is_jdk_8) {
    if ((method->access & PM_ACCESS_NATIVE) != 0) {
        return NULL; // which is the plainer reason
    }
    if (pm_class_text_is(method->class_name, "java/lang/Object") &&
        pm_class_text_is(method->name, "<init>")) {
        return "the JVM relies on its being empty";
    }
    if (method->switches_thread ||
        starts_with(method->class_name, "jdk/internal/vm/Continuation")) {
        return "it takes part in switching virtual threads";
    }
    if (method->intrinsic || (is_jdk_8 && is_jdk_8_intrinsic(method))) {
        return "the JIT compiler replaces it with code of its own, so calls would be missed";
    }
    return NULL;
}
