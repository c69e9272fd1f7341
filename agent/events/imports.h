// Redirects the calls that loaded libraries make to functions of other libraries, by changing their
// global offset tables. No code is changed, and each slot is switched by one atomic store.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    void *hook;
    void **target; // where pm_imports_resolve puts the function that the name stands for
    // Whether to leave alone the library that has malloc, which gets its own memory this way.
    bool outside_allocator;
} pm_import;

// Finds the targets that are not known yet. An import without one is never redirected.
void pm_imports_resolve(const pm_import *imports, size_t count);
// Points the imports of all libraries but the agent to the hooks, or back to the targets.
// A hook's address may have been copied meanwhile, so it must work for ever.
// Returns whether any slot was changed. Waits for libraries that are being loaded.
bool pm_imports_redirect(const pm_import *imports, size_t count, bool to_hooks);
// A number that changes whenever a library is loaded.
uint64_t pm_imports_generation(void);
