#include "resolve/kernel_code.h"

#include "profile/profile.h"

typedef struct {
    uint64_t start, size;
    const char *name; // interned
} piece;

struct pm_kernel_code {
    GArray *pieces;
    GStringChunk *names;
};

pm_kernel_code *pm_kernel_code_new(void) {
    pm_kernel_code *code = g_new(pm_kernel_code, 1);
    *code = (pm_kernel_code){g_array_new(FALSE, FALSE, sizeof(piece)), g_string_chunk_new(256)};
    return code;
}

void pm_kernel_code_free(pm_kernel_code *code) {
    if (code != NULL) {
        g_array_unref(code->pieces);
        g_string_chunk_free(code->names);
        g_free(code);
    }
}

void pm_kernel_code_add(pm_kernel_code *code, uint64_t start, uint64_t size, const char *name) {
    piece added = {start, size, g_string_chunk_insert_const(code->names, name)};
    g_array_append_val(code->pieces, added);
}

const char *pm_kernel_code_find(const pm_kernel_code *code, uint64_t address) {
    const char *name = NULL;
    for (guint i = 0; i < code->pieces->len; i++) {
        const piece *known = &g_array_index(code->pieces, piece, i);
        if (address - known->start < known->size) {
            name = name == NULL || name == known->name ? known->name : PM_NAME_AMBIGUOUS;
        }
    }
    return name;
}
