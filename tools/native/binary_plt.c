// PLT entries have no symbols. Their order differs between linkers and from that of the
// relocations, so an entry is named by decoding its jump and finding the relocation of that slot.
#include "native/binary.h"

enum { X86_ENTRY_SIZE = 16, X86_SHORT_ENTRY_SIZE = 8, ARM64_WORD = 4, ARM64_MAX_ENTRY_WORDS = 6 };

typedef struct {
    const pm_binary *binary;
    GElf_Shdr header;
    pm_cursor bytes;
} plt;

static pm_cursor code_at(const plt *table, uint64_t offset) {
    pm_cursor code = table->bytes;
    pm_cursor_take(&code, offset);
    return code;
}

// Steps over an instruction of `size` bytes, if it starts with `opcode`.
static bool skip(pm_cursor *code, const char *opcode, size_t size) {
    return pm_cursor_left(code) >= size && memcmp(code->at, opcode, strlen(opcode)) == 0 &&
           pm_cursor_take(code, size) != NULL;
}

static bool skip_endbr(pm_cursor *code) {
    return skip(code, "\xf3\x0f\x1e", 4);
}

// These return the address of the slot that the entry at `offset` jumps through, or 0.

static uint64_t x86_slot(const plt *table, uint64_t offset, bool short_entries) {
    pm_cursor first = table->bytes;
    uint64_t size = short_entries && !skip_endbr(&first) ? X86_SHORT_ENTRY_SIZE : X86_ENTRY_SIZE;
    pm_cursor code = code_at(table, offset - offset % size);
    skip_endbr(&code);
    skip(&code, "\x41\xbb", 6); // mold's mov $index, %r11d
    skip(&code, "\xf2", 1);     // bnd
    bool wide = table->binary->header.e_machine == EM_X86_64;
    if (skip(&code, "\xff\x25", 2)) { // jmp *slot(%rip), or jmp *slot on i386
        uint32_t operand = pm_cursor_u32(&code);
        uint64_t next = table->header.sh_addr + (uint64_t)(code.at - table->bytes.at);
        return wide ? next + (uint64_t)(int32_t)operand : operand;
    }
    GElf_Shdr got;
    if (!wide && skip(&code, "\xff\xa3", 2) && // jmp *slot(%ebx)
        (pm_binary_section(table->binary, ".got.plt", &got) != NULL ||
         pm_binary_section(table->binary, ".got", &got) != NULL)) {
        return (uint32_t)(got.sh_addr + pm_cursor_u32(&code));
    }
    return 0;
}

// An entry is `adrp x16, page; ldr x17, [x16, offset]; add; br`, perhaps after `bti c`.
static uint64_t arm64_slot(const plt *table, uint64_t offset) {
    const uint32_t bti_c = 0xd503245f;
    offset -= offset % ARM64_WORD;
    pm_cursor code = code_at(table, offset);
    offset += pm_cursor_u32(&code) == bti_c ? ARM64_WORD : 0;
    for (size_t back = 0; back < ARM64_MAX_ENTRY_WORDS; back++, offset -= ARM64_WORD) {
        code = code_at(table, offset);
        uint32_t adrp = pm_cursor_u32(&code);
        uint32_t ldr = pm_cursor_u32(&code);
        if ((adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211) {
            uint64_t pages = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3);
            pages = (pages ^ 0x100000) - 0x100000; // 21 bits with a sign
            uint64_t page = ((table->header.sh_addr + offset) >> 12) + pages;
            return (page << 12) + (uint64_t)(ldr >> 10 & 0xfff) * sizeof(uint64_t);
        }
    }
    return 0;
}

static uint64_t find_slot(const pm_binary *binary, uint64_t address) {
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        plt table = {.binary = binary};
        Elf_Scn *section = pm_binary_section(binary, names[i], &table.header);
        uint64_t offset = address - table.header.sh_addr;
        if (section == NULL || offset >= table.header.sh_size) {
            continue;
        }
        table.bytes = pm_binary_bytes(section);
        switch (binary->header.e_machine) {
        case EM_386:
        case EM_X86_64:
            return x86_slot(&table, offset,
                            strcmp(names[i], ".plt.got") == 0 ||
                                table.header.sh_entsize == X86_SHORT_ENTRY_SIZE);
        case EM_AARCH64:
            return arm64_slot(&table, offset);
        default:
            return 0;
        }
    }
    return 0;
}

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *relocation) {
    if (data->d_type == ELF_T_RELA) {
        return gelf_getrela(data, index, relocation) != NULL;
    }
    GElf_Rel plain;
    if (gelf_getrel(data, index, &plain) == NULL) {
        return false;
    }
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static const char *symbol_name(const pm_binary *binary, size_t table_index, uint32_t index) {
    Elf_Scn *table = elf_getscn(binary->elf, table_index);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (index == 0 || gelf_getshdr(table, &header) == NULL ||
        gelf_getsym(pm_binary_data(table), (int)index, &symbol) == NULL) {
        return NULL;
    }
    return elf_strptr(binary->elf, header.sh_link, symbol.st_name);
}

bool pm_binary_plt_target(const pm_binary *binary, uint64_t address, pm_plt_target *target) {
    static const char *const names[] = {".rela.plt", ".rel.plt", ".rela.dyn", ".rel.dyn"};
    uint64_t slot = find_slot(binary, address);
    for (size_t i = 0; slot != 0 && i < G_N_ELEMENTS(names); i++) {
        GElf_Shdr header;
        Elf_Data *data = pm_binary_data(pm_binary_section(binary, names[i], &header));
        GElf_Rela relocation;
        for (int j = 0; data != NULL && get_relocation(data, j, &relocation); j++) {
            if (relocation.r_offset == slot) {
                target->name = symbol_name(binary, header.sh_link, GELF_R_SYM(relocation.r_info));
                target->resolver = (uint64_t)relocation.r_addend;
                return true;
            }
        }
    }
    return false;
}
