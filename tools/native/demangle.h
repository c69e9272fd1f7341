// The one spelling of native functions.
#pragma once

#include <glib.h>

G_BEGIN_DECLS

// The name of `symbol`, which is mangled (C++, Rust), plain or already demangled: valid UTF-8,
// without parameter list, symbol version or the compiler's clone suffixes. Free it with g_free.
char *pm_native_name(const char *symbol);

G_END_DECLS
