// Methods that could be rewritten, but must not be.
#pragma once

#include "class_rewrite.h"

// Whether the JVM made this class at run time. Such a class cannot be restored, and is not traced.
bool pm_class_is_generated(pm_class_text name);
// Why a method of the boot loader's cannot be traced, or null. JDK 8 marks no intrinsics.
const char *pm_jdk_method_refusal(const pm_class_method *method, bool is_jdk_8);
