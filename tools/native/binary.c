#include "native/binary.h"

#include "base/error.h"
#include "native/identity.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_segments(pm_binary *binary) {
    size_t count = 0;
    elf_getphdrnum(binary->elf, &count);
    for (size_t i = 0; i < MIN(count, PN_XNUM); i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(binary->elf, (int)i, &segment) != NULL && segment.p_type == PT_LOAD) {
            g_array_append_val(binary->segments, segment);
        }
    }
}

pm_binary *pm_binary_open(int fd, const char *name, GError **error) {
    elf_version(EV_CURRENT);
    g_autoptr(pm_binary) binary = g_new0(pm_binary, 1);
    binary->fd = fd;
    binary->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
    binary->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (binary->elf == NULL || gelf_getehdr(binary->elf, &binary->header) == NULL) {
        pm_fail(error, "%s is not an ELF file", name);
        return NULL;
    }
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(binary->elf, &id);
    binary->build_id = pm_build_id_of(id, (size_t)MAX(id_size, 0));
    read_segments(binary);
    return g_steal_pointer(&binary);
}

pm_binary *pm_binary_of_bytes(const void *bytes, size_t size) {
    int fd = memfd_create("elf", MFD_CLOEXEC);
    if (fd < 0) {
        return NULL;
    }
    if (write(fd, bytes, size) != (ssize_t)size) {
        close(fd);
        return NULL;
    }
    return pm_binary_open(fd, "", NULL);
}

void pm_binary_free(pm_binary *binary) {
    if (binary == NULL) {
        return;
    }
    elf_end(binary->elf);
    close(binary->fd);
    g_array_unref(binary->segments);
    g_free(binary);
}

bool pm_binary_address(const pm_binary *binary, uint64_t offset, uint64_t *address) {
    for (guint i = 0; i < binary->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(binary->segments, GElf_Phdr, i);
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

Elf_Scn *pm_binary_section(const pm_binary *binary, const char *name, GElf_Shdr *header) {
    size_t names = 0;
    if (elf_getshdrstrndx(binary->elf, &names) != 0) {
        return NULL;
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section)) != NULL;) {
        if (gelf_getshdr(section, header) != NULL && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(binary->elf, names, header->sh_name), name) == 0) {
            return section;
        }
    }
    return NULL;
}

Elf_Data *pm_binary_data(Elf_Scn *section) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == NULL || header.sh_size > PM_BINARY_MAX_SECTION_SIZE ||
        (header.sh_flags & SHF_COMPRESSED) != 0) {
        return NULL;
    }
    Elf_Data *data = elf_getdata(section, NULL);
    return data != NULL && data->d_buf != NULL ? data : NULL;
}

pm_cursor pm_binary_bytes(Elf_Scn *section) {
    const Elf_Data *data = pm_binary_data(section);
    return data != NULL ? pm_cursor_of(data->d_buf, data->d_size) : pm_cursor_of(NULL, 0);
}

static Elf_Scn *find_table(const pm_binary *binary, GElf_Word type, GElf_Shdr *header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section)) != NULL;) {
        if (gelf_getshdr(section, header) != NULL && header->sh_type == type) {
            return section;
        }
    }
    return NULL;
}

bool pm_binary_has_symtab(const pm_binary *binary) {
    GElf_Shdr header;
    return find_table(binary, SHT_SYMTAB, &header) != NULL;
}

// Assembly often gives no size or type. Such a symbol reaches at most to its section's end.
static bool limit_to_section(const pm_binary *binary, const GElf_Sym *entry, pm_symbol *symbol) {
    GElf_Shdr section;
    if (gelf_getshdr(elf_getscn(binary->elf, entry->st_shndx), &section) == NULL ||
        (section.sh_flags & SHF_EXECINSTR) == 0 ||
        symbol->start - section.sh_addr >= section.sh_size) {
        return false;
    }
    symbol->size = (uint32_t)MIN(section.sh_addr + section.sh_size - symbol->start, UINT32_MAX);
    return true;
}

// `complete` is whether the table lists every function, so that each ends before the next.
static bool to_symbol(const pm_binary *binary, const GElf_Sym *entry, bool complete,
                      pm_symbol *symbol) {
    unsigned type = GELF_ST_TYPE(entry->st_info);
    bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
    // Arm marks code and data with `$x` and `$d`, and assemblers keep some `.L` labels.
    bool label = type == STT_NOTYPE && symbol->name[0] != '$' && symbol->name[0] != '.';
    if ((!function && !label) || entry->st_shndx == SHN_UNDEF || entry->st_size > UINT32_MAX) {
        return false;
    }
    bool thumb = function && binary->header.e_machine == EM_ARM;
    symbol->start = entry->st_value & ~(uint64_t)thumb;
    symbol->size = (uint32_t)entry->st_size;
    symbol->sized = entry->st_size > 0;
    symbol->rank = label                                       ? PM_RANK_LABEL
                   : GELF_ST_BIND(entry->st_info) == STB_LOCAL ? PM_RANK_LOCAL
                                                               : PM_RANK_EXPORTED;
    return symbol->sized || (complete && limit_to_section(binary, entry, symbol));
}

static void add_table(const pm_binary *binary, GElf_Word type, pm_symbols *symbols) {
    GElf_Shdr header = {0};
    Elf_Data *table = pm_binary_data(find_table(binary, type, &header));
    const Elf_Data *strings =
        table != NULL ? pm_binary_data(elf_getscn(binary->elf, header.sh_link)) : NULL;
    const char *names = strings != NULL ? strings->d_buf : NULL;
    const char *last_nul = names != NULL ? memrchr(names, 0, strings->d_size) : NULL;
    if (last_nul == NULL) {
        return;
    }
    pm_symbols_reserve(symbols, table->d_size / gelf_fsize(binary->elf, ELF_T_SYM, 1, EV_CURRENT));
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(table, i, &entry) != NULL; i++) {
        if (entry.st_name == 0 || entry.st_name >= (size_t)(last_nul - names)) {
            continue;
        }
        pm_symbol symbol = {.name = names + entry.st_name};
        if (to_symbol(binary, &entry, type == SHT_SYMTAB, &symbol)) {
            pm_symbols_add(symbols, symbol);
        }
    }
}

void pm_binary_add_symbols(const pm_binary *binary, pm_symbols *symbols) {
    add_table(binary, SHT_SYMTAB, symbols);
    add_table(binary, SHT_DYNSYM, symbols);
}

// .eh_frame_hdr ends in a sorted table of function starts and their frame descriptions. Every
// linker writes both as 32-bit distances from the section (LSB, "Exception Frames").
bool pm_binary_starts_function(const pm_binary *binary, uint64_t after, uint64_t address) {
    GElf_Shdr header = {0};
    pm_cursor cursor = pm_binary_bytes(pm_binary_section(binary, ".eh_frame_hdr", &header));
    const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                             DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const uint8_t *encodings = pm_cursor_take(&cursor, sizeof usual + sizeof(uint32_t));
    uint32_t high = pm_cursor_u32(&cursor);
    const uint8_t *table = pm_cursor_array(&cursor, high, sizeof(uint64_t));
    if (cursor.failed || memcmp(encodings, usual, sizeof usual) != 0) {
        return false;
    }
    for (uint32_t low = 0; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint64_t start = header.sh_addr + (uint64_t)(int32_t)pm_word_at(table, middle);
        if (start <= after) {
            low = middle + 1;
        } else if (start > address) {
            high = middle;
        } else {
            return true;
        }
    }
    return false;
}
