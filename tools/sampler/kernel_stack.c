#include "sampler/kernel_stack.h"

#include <string.h>

// Threads wait in few functions, so the text is searched for each, and no index is built.
struct pm_kernel_addresses {
    char *kallsyms;
    GHashTable *known; // by name; 0 for one that is not listed
};

pm_kernel_addresses *pm_kernel_addresses_new(char *kallsyms) {
    pm_kernel_addresses *addresses = g_new(pm_kernel_addresses, 1);
    *addresses = (pm_kernel_addresses){
        kallsyms, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return addresses;
}

void pm_kernel_addresses_free(pm_kernel_addresses *addresses) {
    if (addresses != NULL) {
        g_free(addresses->kallsyms);
        g_hash_table_unref(addresses->known);
        g_free(addresses);
    }
}

// A line reads "ADDRESS TYPE NAME", perhaps with a tab and a module.
static uint64_t search(const char *kallsyms, const char *name) {
    g_autofree char *field = g_strconcat(" ", name, NULL);
    for (const char *at = kallsyms; (at = strstr(at, field)) != NULL; at++) {
        char next = at[strlen(field)];
        if (at > kallsyms && strchr("tTwW", at[-1]) != NULL && (next == '\n' || next == '\t')) {
            const char *before = memrchr(kallsyms, '\n', (size_t)(at - kallsyms));
            return g_ascii_strtoull(before != NULL ? before + 1 : kallsyms, NULL, 16);
        }
    }
    return 0;
}

static uint64_t address_of(pm_kernel_addresses *addresses, const char *name) {
    void *address = NULL;
    if (!g_hash_table_lookup_extended(addresses->known, name, NULL, &address)) {
        address = GSIZE_TO_POINTER(search(addresses->kallsyms, name));
        g_hash_table_insert(addresses->known, g_strdup(name), address);
    }
    return GPOINTER_TO_SIZE(address);
}

// A line reads "[<0>] NAME+OFFSET/SIZE". Several functions may have one name, so the offset could
// lead out of the one that is found.
uint32_t pm_kernel_addresses_of_stack(pm_kernel_addresses *addresses, const char *stack,
                                      uint64_t *chain, uint32_t room) {
    uint32_t depth = 0;
    for (const char *at = stack; depth < room && (at = strstr(at, ">] ")) != NULL;) {
        at += strlen(">] ");
        g_autofree char *name = g_strndup(at, strcspn(at, "+\n"));
        uint64_t address = address_of(addresses, name);
        if (address != 0) {
            chain[depth++] = address + 1; // as a return address would be
        }
    }
    return depth;
}
