// One open ELF file. It is read and never mapped, so that a file which shrinks cannot end in
// SIGBUS.
#pragma once

#include "base/build_id.h"
#include "base/cursor.h"
#include "native/symbols.h"

#include <gelf.h>

G_BEGIN_DECLS

// Larger sections are treated as absent.
#define PM_BINARY_MAX_SECTION_SIZE (1U << 30)

typedef struct {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    pm_build_id build_id;
    GArray *segments; // GElf_Phdr of each PT_LOAD
} pm_binary;

// Takes over `fd`, also when it fails. `name` is for the message.
pm_binary *pm_binary_open(int fd, const char *name, GError **error);
// A binary made of a copy of `bytes`, or null.
pm_binary *pm_binary_of_bytes(const void *bytes, size_t size);
void pm_binary_free(pm_binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_binary, pm_binary_free)

// Turns a file offset into the address that the binary's own tables use.
bool pm_binary_address(const pm_binary *binary, uint64_t offset, uint64_t *address);

// The section with this name, or null.
Elf_Scn *pm_binary_section(const pm_binary *binary, const char *name, GElf_Shdr *header);
// A section's content, which lives as long as the binary; null when absent or damaged.
Elf_Data *pm_binary_data(Elf_Scn *section);
// The same as a cursor, which is then empty.
pm_cursor pm_binary_bytes(Elf_Scn *section);

bool pm_binary_has_symtab(const pm_binary *binary);
// Adds the functions of .symtab and .dynsym. Their names live as long as the binary.
void pm_binary_add_symbols(const pm_binary *binary, pm_symbols *symbols);
// Whether the unwind table knows of a function that starts after `after`, up to `address`.
bool pm_binary_starts_function(const pm_binary *binary, uint64_t after, uint64_t address);

// What the PLT entry at `address` jumps to: a symbol's name, or else the address of an indirect
// function's resolver. False outside the PLT.
typedef struct {
    const char *name;
    uint64_t resolver;
} pm_plt_target;
bool pm_binary_plt_target(const pm_binary *binary, uint64_t address, pm_plt_target *target);

G_END_DECLS
