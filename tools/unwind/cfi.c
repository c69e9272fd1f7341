#include "unwind/cfi.h"

#include "unwind/follow.h"
#include "unwind/processor.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>

enum { DWARF_RIP = 16 };

// The bytes of `_start`, which often has no call frame information.
enum { START_SIZE = 48 };

// Code is read a page at a time, with a margin on each side for the functions that cross its edges.
enum { PAGE = 1 << 14, MARGIN = 1 << 11 };

typedef struct {
    uint64_t start;
    Elf_Data *data; // null when unreadable; it belongs to the module
} window;

typedef struct {
    pm_cfi_span span;
    pm_rule rule;
    // The rule is sure from here to the span's end. After DW_CFA_restore_state, libdw gives the
    // start of the row that was remembered, which would take in the epilogue between the two.
    uint64_t sure_from;
} row;

// Rows are found again by granules of the file, within reach of the offset that was asked for.
enum { GRANULE = 128, REACH = 4096, SHORTEST_KEPT = 32, MAX_ROWS = 1 << 17 };

struct pm_cfi {
    pm_module *module;
    Dwarf_CFI *tables;
    uint64_t entry; // where a process starts; 0 in most libraries
    const pm_processor *processor;
    pm_follower follower;
    GArray *rows;
    pm_table rows_by_granule; // to the place in `rows` plus one
    GHashTable *windows;      // by page number
};

pm_cfi *pm_cfi_new(pm_module *module) {
    pm_cfi *cfi = g_new0(pm_cfi, 1);
    cfi->module = module;
    cfi->windows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    cfi->rows = g_array_new(FALSE, FALSE, sizeof(row));
    Elf *elf = pm_module_elf(module);
    GElf_Ehdr header;
    if (elf == NULL || gelf_getehdr(elf, &header) == NULL) {
        return cfi;
    }
    cfi->entry = header.e_entry;
    cfi->tables = dwarf_getcfi_elf(elf);
    cfi->processor = pm_processor_of(pm_arch_of_machine(header.e_machine));
    return cfi;
}

void pm_cfi_free(pm_cfi *cfi) {
    if (cfi != NULL) {
        dwarf_cfi_end(cfi->tables);
        g_hash_table_unref(cfi->windows);
        pm_follower_clear(&cfi->follower);
        g_array_unref(cfi->rows);
        pm_table_clear(&cfi->rows_by_granule);
        g_free(cfi);
    }
}

const pm_processor *pm_cfi_processor(const pm_cfi *cfi) {
    return cfi->processor;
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
    pm_facts code = {.processor = cfi->processor, .kind = PM_FACTS_STUB};
    *at = 0;
    if (cfi->processor == NULL) {
        return code;
    }
    void *key = GSIZE_TO_POINTER(offset / PAGE);
    window *known = g_hash_table_lookup(cfi->windows, key);
    if (known == NULL) {
        known = read_window(cfi, offset);
        g_hash_table_insert(cfi->windows, key, known);
    }
    if (known->data != NULL && offset - known->start < known->data->d_size) {
        code.code = (pm_machine_code){cfi->processor->arch, known->data->d_buf,
                                      (uint32_t)known->data->d_size};
        *at = (uint32_t)(offset - known->start);
    }
    return code;
}

pm_rule pm_cfi_follow(pm_cfi *cfi, uint64_t offset) {
    uint32_t at = 0;
    pm_facts code = pm_cfi_code(cfi, offset, &at);
    return pm_follower_rule(&cfi->follower, &code, at);
}

static pm_value register_plus(const pm_cfi *cfi, uint64_t number, uint64_t offset) {
    if (cfi->processor == NULL || number >= cfi->processor->in_dwarf.count) {
        return pm_value_unknown();
    }
    return pm_value_plus(pm_value_of(cfi->processor->in_dwarf.numbers[number], 0), (int64_t)offset);
}

// The expressions that compilers and assembly use are a register, additions and loads.
static pm_value evaluate(const pm_cfi *cfi, const Dwarf_Op *ops, size_t count, pm_value cfa) {
    pm_value value = pm_value_unknown();
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom == DW_OP_call_frame_cfa) {
            value = cfa;
        } else if (op->atom == DW_OP_bregx) {
            value = register_plus(cfi, op->number, op->number2);
        } else if (op->atom == DW_OP_regx) {
            value = register_plus(cfi, op->number, 0);
        } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
            value = register_plus(cfi, op->atom - DW_OP_breg0, op->number);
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

// The exception is the linker's for the x86-64 PLT: rsp + 8 + ((rip & 15) >= N) * 8.
static bool is_plt_rule(const Dwarf_Op *ops, size_t count) {
    enum { PLT_OPS = 9 };
    return count == PLT_OPS && ops[1].atom == DW_OP_breg0 + DWARF_RIP && ops[5].atom == DW_OP_ge;
}

static pm_value cfa_of(const pm_cfi *cfi, Dwarf_Frame *frame, uint64_t address) {
    enum { PLT_ENTRY = 16 };
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0) {
        return pm_value_unknown();
    }
    if (is_plt_rule(ops, count)) {
        bool has_pushed = address % PLT_ENTRY >= (uint64_t)(ops[4].atom - DW_OP_lit0);
        return pm_value_of(PM_SP, has_pushed ? 2 * PM_WORD : PM_WORD);
    }
    return evaluate(cfi, ops, count, pm_value_unknown());
}

// The caller's value of a register. Returns false when the tables say that it has none.
static bool find_register(const pm_cfi *cfi, Dwarf_Frame *frame, int number, pm_value cfa,
                          pm_value *value) {
    Dwarf_Op storage[3];
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0) {
        *value = pm_value_unknown();
        return true;
    }
    *value = register_plus(cfi, (uint64_t)number, 0);
    if (count == 0) {
        return ops == NULL;
    }
    pm_value found = evaluate(cfi, ops, count, cfa);
    if (ops[count - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx) {
        *value = found;
    } else if (found.base != PM_SP || found.loads != 0 || found.offsets[0] >= 0) {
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

static int dwarf_number_of(const pm_cfi *cfi, uint8_t number) {
    const pm_register_list *list = &cfi->processor->in_dwarf;
    return (int)((const uint8_t *)memchr(list->numbers, number, list->count) - list->numbers);
}

static pm_rule rule_of(const pm_cfi *cfi, Dwarf_Frame *frame, uint64_t address) {
    bool is_signal = false;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    pm_rule rule = {.kind = PM_RULE_RETURN, .sp = cfa_of(cfi, frame, address)};
    if (!find_register(cfi, frame, return_column, rule.sp, &rule.pc)) {
        return (pm_rule){.kind = PM_RULE_ROOT};
    }
    if (cfi->processor == NULL || is_signal) {
        return (pm_rule){.kind = cfi->processor != NULL ? PM_RULE_SIGNAL : PM_RULE_NONE};
    }
    find_register(cfi, frame, dwarf_number_of(cfi, PM_FP), rule.sp, &rule.fp);
    for (size_t i = 0; i < PM_PRESERVED; i++) {
        pm_value value;
        find_register(cfi, frame, dwarf_number_of(cfi, cfi->processor->preserved[i]), rule.sp,
                      &value);
        rule.saved[i] = words_below(rule.sp, value);
    }
    return rule;
}

static row read_row(const pm_cfi *cfi, uint64_t offset) {
    row read = {.span = {offset, offset + 1}, .sure_from = offset};
    uint64_t address = 0;
    Dwarf_Frame *frame = NULL;
    if (cfi->tables == NULL || !pm_module_address(cfi->module, offset, &address)) {
        return read;
    }
    if (dwarf_cfi_addrframe(cfi->tables, address, &frame) != 0) {
        bool starts_process = cfi->entry != 0 && address - cfi->entry < START_SIZE;
        read.rule.kind = starts_process ? PM_RULE_ROOT : PM_RULE_NONE;
        return read;
    }
    read.rule = rule_of(cfi, frame, address);
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) == 0 && !is_plt_rule(ops, count)) {
        Dwarf_Addr start = address;
        Dwarf_Addr end = address + 1;
        dwarf_frame_info(frame, &start, &end, NULL);
        read.span = (pm_cfi_span){offset - (address - start), offset + (end - address)};
    }
    free(frame);
    return read;
}

// A function's body is usually one long row, which many sampled addresses share.
static void keep_row(pm_cfi *cfi, const row *read, uint64_t offset) {
    if (read->span.end - offset < SHORTEST_KEPT || cfi->rows->len == MAX_ROWS) {
        return;
    }
    g_array_append_val(cfi->rows, *read);
    uint64_t last = (offset + MIN(read->span.end - 1 - offset, REACH)) / GRANULE;
    for (uint64_t granule = offset / GRANULE; granule <= last; granule++) {
        *pm_table_at(&cfi->rows_by_granule, granule) = cfi->rows->len;
    }
}

pm_rule pm_cfi_rule(pm_cfi *cfi, uint64_t offset, pm_cfi_span *span) {
    uint32_t place = pm_table_get(&cfi->rows_by_granule, offset / GRANULE);
    row found = place != 0 ? g_array_index(cfi->rows, row, place - 1) : (row){0};
    if (offset < found.sure_from || offset >= found.span.end) {
        found = read_row(cfi, offset);
        keep_row(cfi, &found, offset);
    }
    if (span != NULL) {
        *span = found.span;
    }
    return found.rule;
}
