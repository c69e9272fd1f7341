// What the reader of one kind of file provides, and how it fills a pm_jit. Private to this folder.
#pragma once

#include "base/cursor.h"
#include "jit/jit.h"

G_BEGIN_DECLS

typedef struct {
    pm_jit_source source;
    // Whether a file that begins with `head` (up to 4 KiB, never empty) is of this kind.
    bool (*recognise)(pm_cursor head);
    void *(*create)(pm_jit *jit);
    // Reads whole records from `bytes`, which lie at `offset` in the file and reach to its present
    // end, and returns how many bytes it used. The rest is offered again when the file has grown.
    // Take a reference to keep the bytes. Returns -1 with an error when the file is of no use.
    gssize (*read)(void *reader, GBytes *bytes, uint64_t offset, GError **error);
    void (*destroy)(void *reader);
    // Optional. Called after each reading, with the start of the file as it was before it and the
    // number of bytes used so far. Returns whether any answer may have changed.
    bool (*review)(void *reader, pm_cursor head, uint64_t used);
} pm_jit_format;

// Tried in this order.
extern const pm_jit_format pm_journal_format, pm_dump_format, pm_map_format;

// The name that was given to pm_jit_open, for messages.
const char *pm_jit_get_name(const pm_jit *jit);
pm_jit_identity *pm_jit_edit_identity(pm_jit *jit);
// Adds a sentence to the warnings, unless it is there already.
void pm_jit_warn(pm_jit *jit, const char *format, ...) G_GNUC_PRINTF(2, 3);

// The method with these names, in the forms of pm_method_name and pm_method_file. Equal names give
// the same method. `signed_name` and `file` may be null. The strings are copied.
const pm_method *pm_jit_add_method(pm_jit *jit, const char *name, const char *signed_name,
                                   const char *file);

// Adds a copy of `code` and its name, loaded at `time`. It replaces what it overlaps from then on,
// except that a stub may lie inside another. A map has no times: pass 0, and an address with
// different owners is ambiguous. `method` is the outermost method of a PM_CODE_METHOD, else null.
pm_code *pm_jit_add_code(pm_jit *jit, const pm_code *code, const pm_method *method, uint64_t time);
// Gives the frames, outermost first, from the end of the code's previous range up to, excluding,
// offset `end`. They are copied. Code past the last range is the outermost method's alone.
void pm_jit_add_range(pm_jit *jit, pm_code *code, uint32_t end, const pm_java_frame *frames,
                      size_t count);

G_END_DECLS
