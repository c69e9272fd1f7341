#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>

// DWARF's register numbers, from the System V psABI.
enum { DWARF_RBP = 6, DWARF_RIP = 16 };
static const uint8_t from_dwarf[] = {
    PM_RAX, PM_RDX, PM_RCX, PM_RBX, PM_RSI, PM_RDI, PM_RBP, PM_RSP,
    PM_R8,  PM_R9,  PM_R10, PM_R11, PM_R12, PM_R13, PM_R14, PM_R15,
};
static const int preserved_in_dwarf[PM_PRESERVED] = {3, 12, 13};

// The bytes of `_start`, which often has no call frame information.
enum { START_SIZE = 48 };

// Code is read a page at a time, with a margin on each side for the functions that cross its edges.
enum { PAGE = 1 << 14, MARGIN = 1 << 11 };

typedef struct {
    uint64_t start;
    Elf_Data *data; // null when unreadable; it belongs to the module
} window;

struct pm_cfi {
    pm_module *module;
    Dwarf_CFI *tables;
    uint64_t entry; // where a process starts; 0 in most libraries
    bool is_x86_64;
    GHashTable *windows; // by page number
};

pm_cfi *pm_cfi_new(pm_module *module) {
    pm_cfi *cfi = g_new0(pm_cfi, 1);
    cfi->module = module;
    cfi->windows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Elf *elf = pm_module_elf(module);
    GElf_Ehdr header;
    if (elf == NULL || gelf_getehdr(elf, &header) == NULL) {
        return cfi;
    }
    cfi->entry = header.e_entry;
    cfi->tables = dwarf_getcfi_elf(elf);
    cfi->is_x86_64 = header.e_machine == EM_X86_64;
    return cfi;
}

void pm_cfi_free(pm_cfi *cfi) {
    if (cfi != NULL) {
        dwarf_cfi_end(cfi->tables);
        g_hash_table_unref(cfi->windows);
        g_free(cfi);
    }
}

// Reads the part of the file around a page, within the executable segment that holds `offset`.
static window *read_window(const pm_cfi *cfi, uint64_t offset) {
    window *read = g_new0(window, 1);
    Elf *elf = pm_module_elf(cfi->module);
    uint64_t page = offset - offset % PAGE;
    GElf_Phdr segment;
    for (int i = 0; read->data == NULL && gelf_getphdr(elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
            offset - segment.p_offset < segment.p_filesz) {
            uint64_t left = segment.p_filesz - (offset - segment.p_offset);
            uint64_t end = offset + MIN(left, page + PAGE + MARGIN - offset);
            read->start = MAX(page - MIN(page, MARGIN), segment.p_offset);
            read->data =
                elf_getdata_rawchunk(elf, (int64_t)read->start, end - read->start, ELF_T_BYTE);
        }
    }
    return read;
}

pm_facts pm_cfi_code(pm_cfi *cfi, uint64_t offset, uint32_t *at) {
    pm_facts code = {.kind = PM_FACTS_STUB};
    *at = 0;
    if (!cfi->is_x86_64) {
        return code;
    }
    void *key = GSIZE_TO_POINTER(offset / PAGE);
    window *known = g_hash_table_lookup(cfi->windows, key);
    if (known == NULL) {
        known = read_window(cfi, offset);
        g_hash_table_insert(cfi->windows, key, known);
    }
    if (known->data != NULL && offset - known->start < known->data->d_size) {
        code.bytes = known->data->d_buf;
        code.size = (uint32_t)known->data->d_size;
        *at = (uint32_t)(offset - known->start);
    }
    return code;
}

static pm_value register_plus(uint64_t number, uint64_t offset) {
    return number < G_N_ELEMENTS(from_dwarf)
               ? pm_value_plus(pm_value_of(from_dwarf[number], 0), (int64_t)offset)
               : pm_value_unknown();
}

// The expressions that compilers and assembly use are a register, additions and loads.
static pm_value evaluate(const Dwarf_Op *ops, size_t count, pm_value cfa) {
    pm_value value = pm_value_unknown();
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom == DW_OP_call_frame_cfa) {
            value = cfa;
        } else if (op->atom == DW_OP_bregx) {
            value = register_plus(op->number, op->number2);
        } else if (op->atom == DW_OP_regx) {
            value = register_plus(op->number, 0);
        } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
            value = register_plus(op->atom - DW_OP_breg0, op->number);
        } else if (op->atom == DW_OP_plus_uconst) {
            value = pm_value_plus(value, (int64_t)op->number);
        } else if (op->atom == DW_OP_deref) {
            value = pm_value_load(value);
        } else if (op->atom != DW_OP_stack_value) {
            return pm_value_unknown();
        }
    }
    return value;
}

// The exception is the linker's for the PLT: rsp + 8 + ((rip & 15) >= N) * 8.
static pm_value cfa_of(Dwarf_Frame *frame, uint64_t address) {
    enum { PLT_OPS = 9, PLT_ENTRY = 16 };
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0) {
        return pm_value_unknown();
    }
    if (count == PLT_OPS && ops[1].atom == DW_OP_breg0 + DWARF_RIP && ops[5].atom == DW_OP_ge) {
        bool has_pushed = address % PLT_ENTRY >= (uint64_t)(ops[4].atom - DW_OP_lit0);
        return pm_value_of(PM_RSP, has_pushed ? 2 * PM_WORD : PM_WORD);
    }
    return evaluate(ops, count, pm_value_unknown());
}

// The caller's value of a register. Returns false when the tables say that it has none.
static bool find_register(Dwarf_Frame *frame, int number, pm_value cfa, pm_value *value) {
    Dwarf_Op storage[3];
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0) {
        *value = pm_value_unknown();
        return true;
    }
    *value = register_plus((uint64_t)number, 0);
    if (count == 0) {
        return ops == NULL;
    }
    pm_value found = evaluate(ops, count, cfa);
    if (ops[count - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx) {
        *value = found;
    } else if (found.base != PM_RSP || found.loads != 0 || found.offsets[0] >= 0) {
        *value = pm_value_load(found);
    } // else it has been popped, which GCC does not record
    return true;
}

static uint8_t words_below(pm_value cfa, pm_value value) {
    int64_t words = ((int64_t)cfa.offsets[cfa.loads] - value.offsets[cfa.loads]) / PM_WORD;
    return value.base == cfa.base && value.loads == cfa.loads + 1 && words > 0 && words <= UINT8_MAX
               ? (uint8_t)words
               : 0;
}

static pm_rule rule_of(const pm_cfi *cfi, Dwarf_Frame *frame, uint64_t address, uint64_t *length) {
    Dwarf_Addr end = address;
    bool is_signal = false;
    int return_column = dwarf_frame_info(frame, NULL, &end, &is_signal);
    *length = end - address;
    pm_rule rule = {.kind = PM_RULE_RETURN, .sp = cfa_of(frame, address)};
    if (!find_register(frame, return_column, rule.sp, &rule.pc)) {
        return (pm_rule){.kind = PM_RULE_ROOT};
    }
    if (!cfi->is_x86_64 || is_signal) {
        return (pm_rule){.kind = cfi->is_x86_64 ? PM_RULE_SIGNAL : PM_RULE_NONE};
    }
    find_register(frame, DWARF_RBP, rule.sp, &rule.fp);
    for (size_t i = 0; i < PM_PRESERVED; i++) {
        pm_value value;
        find_register(frame, preserved_in_dwarf[i], rule.sp, &value);
        rule.saved[i] = words_below(rule.sp, value);
    }
    return rule;
}

pm_rule pm_cfi_rule(pm_cfi *cfi, uint64_t offset, uint64_t *next) {
    pm_rule rule = {0};
    uint64_t address = 0;
    uint64_t length = 1;
    Dwarf_Frame *frame = NULL;
    bool is_mapped = cfi->tables != NULL && pm_module_address(cfi->module, offset, &address);
    if (is_mapped && dwarf_cfi_addrframe(cfi->tables, address, &frame) == 0) {
        rule = rule_of(cfi, frame, address, &length);
        free(frame);
    } else if (is_mapped && cfi->entry != 0 && address - cfi->entry < START_SIZE) {
        rule.kind = PM_RULE_ROOT;
    }
    if (next != NULL) {
        *next = offset + length;
    }
    return rule;
}
