#include "host/loaded_image.h"

#include "base/error.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_SEGMENTS = 64,
    MAX_DYNAMIC_ENTRIES = 512,
    MAX_FILE_SIZE = 1 << 30,
    CHUNK_SIZE = 1 << 20,
};

typedef struct {
    int memory, file;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    uint64_t bias; // from the binary's own addresses to the process's
    uint64_t size; // of the file so far
    GArray *sections;
    GString *section_names;
} image;

static bool read_memory(const image *it, uint64_t address, void *bytes, size_t size) {
    return pread(it->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool write_file(image *it, uint64_t offset, const void *bytes, size_t size) {
    it->size = MAX(it->size, offset + size);
    return pwrite(it->file, bytes, size, (off_t)offset) == (ssize_t)size;
}

static const Elf64_Phdr *first_segment(const image *it, uint32_t type) {
    for (unsigned i = 0; i < it->header.e_phnum; i++) {
        if (it->segments[i].p_type == type) {
            return &it->segments[i];
        }
    }
    return NULL;
}

static bool read_headers(image *it, uint64_t start) {
    const Elf64_Ehdr *header = &it->header;
    if (!read_memory(it, start, &it->header, sizeof it->header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MAX_SEGMENTS ||
        !read_memory(it, start + header->e_phoff, it->segments,
                     header->e_phnum * sizeof(Elf64_Phdr))) {
        return false;
    }
    const Elf64_Phdr *first = first_segment(it, PT_LOAD);
    if (first == NULL) {
        return false;
    }
    it->bias = start - (first->p_vaddr - first->p_offset);
    return true;
}

static bool is_copied(const Elf64_Phdr *segment) {
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_W) == 0;
}

static bool copy_segment(image *it, const Elf64_Phdr *segment) {
    if (segment->p_offset > MAX_FILE_SIZE ||
        segment->p_filesz > MAX_FILE_SIZE - segment->p_offset) {
        return false;
    }
    g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
    for (uint64_t done = 0; done < segment->p_filesz; done += CHUNK_SIZE) {
        size_t size = MIN(CHUNK_SIZE, segment->p_filesz - done);
        if (!read_memory(it, it->bias + segment->p_vaddr + done, chunk, size) ||
            !write_file(it, segment->p_offset + done, chunk, size)) {
            return false;
        }
    }
    return true;
}

static void add_section(image *it, const char *name, Elf64_Shdr section) {
    section.sh_name = (uint32_t)it->section_names->len;
    g_string_append_len(it->section_names, name, (gssize)strlen(name) + 1);
    g_array_append_val(it->sections, section);
}

// Leaves out a section that does not lie in what was copied.
static void add_loaded_section(image *it, const char *name, Elf64_Shdr section) {
    for (unsigned i = 0; i < it->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &it->segments[i];
        uint64_t into = section.sh_addr - segment->p_vaddr;
        if (is_copied(segment) && into < segment->p_filesz) {
            section.sh_flags |= SHF_ALLOC;
            section.sh_offset = segment->p_offset + into;
            section.sh_size = MIN(section.sh_size, segment->p_filesz - into);
            add_section(it, name, section);
            return;
        }
    }
}

static void describe_segment(image *it, const Elf64_Phdr *segment) {
    Elf64_Shdr section = {
        .sh_type = SHT_PROGBITS, .sh_addr = segment->p_vaddr, .sh_size = segment->p_filesz};
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0) {
        section.sh_flags = SHF_EXECINSTR;
        add_loaded_section(it, ".text", section);
    } else if (segment->p_type == PT_GNU_EH_FRAME) {
        add_loaded_section(it, ".eh_frame_hdr", section);
    } else if (segment->p_type == PT_NOTE) {
        section.sh_type = SHT_NOTE;
        section.sh_addralign = segment->p_align;
        add_loaded_section(it, ".note", section);
    }
}

// glibc's loader relocates the addresses in the dynamic section, and musl's does not.
static uint64_t dynamic_value(const image *it, const Elf64_Dyn *entries, size_t count,
                              int64_t tag) {
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        uint64_t value = entries[i].d_un.d_val;
        if (entries[i].d_tag == tag) {
            return value >= it->bias ? value - it->bias : value;
        }
    }
    return 0;
}

// Nothing gives the size of the symbol table, but it ends where the next of these tables starts.
static void describe_symbols(image *it) {
    static const int64_t tables[] = {DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
                                     DT_VERDEF, DT_VERNEED, DT_RELA,     DT_JMPREL};
    const Elf64_Phdr *dynamic = first_segment(it, PT_DYNAMIC);
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t count =
        dynamic != NULL ? MIN(dynamic->p_memsz / sizeof *entries, MAX_DYNAMIC_ENTRIES) : 0;
    if (count == 0 ||
        !read_memory(it, it->bias + dynamic->p_vaddr, entries, count * sizeof *entries)) {
        return;
    }
    uint64_t symbols = dynamic_value(it, entries, count, DT_SYMTAB);
    uint64_t end = UINT64_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        uint64_t table = dynamic_value(it, entries, count, tables[i]);
        end = table > symbols ? MIN(end, table) : end;
    }
    uint32_t strings = it->sections->len;
    add_loaded_section(it, ".dynstr",
                       (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                    .sh_addr = dynamic_value(it, entries, count, DT_STRTAB),
                                    .sh_size = dynamic_value(it, entries, count, DT_STRSZ)});
    add_loaded_section(
        it, ".dynsym",
        (Elf64_Shdr){.sh_type = SHT_DYNSYM,
                     .sh_addr = symbols,
                     .sh_size = (end - symbols) / sizeof(Elf64_Sym) * sizeof(Elf64_Sym),
                     .sh_link = strings,
                     .sh_entsize = sizeof(Elf64_Sym)});
}

// The section headers of the file itself are not loaded, so new ones go behind the segments.
static bool write_sections(image *it) {
    add_section(it, ".shstrtab", (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = it->size});
    Elf64_Shdr *names = &g_array_index(it->sections, Elf64_Shdr, it->sections->len - 1);
    names->sh_size = it->section_names->len;
    it->header.e_shoff = (names->sh_offset + names->sh_size + 7) & ~UINT64_C(7);
    it->header.e_shentsize = sizeof(Elf64_Shdr);
    it->header.e_shnum = (uint16_t)it->sections->len;
    it->header.e_shstrndx = (uint16_t)(it->sections->len - 1);
    return write_file(it, names->sh_offset, it->section_names->str, names->sh_size) &&
           write_file(it, it->header.e_shoff, it->sections->data,
                      it->sections->len * sizeof(Elf64_Shdr)) &&
           write_file(it, 0, &it->header, sizeof it->header);
}

static bool copy_image(image *it, uint64_t start) {
    if (!read_headers(it, start)) {
        return false;
    }
    add_section(it, "", (Elf64_Shdr){.sh_type = SHT_NULL});
    for (unsigned i = 0; i < it->header.e_phnum; i++) {
        if (is_copied(&it->segments[i]) && !copy_segment(it, &it->segments[i])) {
            return false;
        }
        describe_segment(it, &it->segments[i]);
    }
    describe_symbols(it);
    const struct timespec epoch[2] = {0};
    return write_sections(it) && futimens(it->file, epoch) == 0;
}

int pm_loaded_image_copy(const pm_process *process, uint64_t start, const char *name,
                         GError **error) {
    int memory = openat(process->directory, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        pm_fail_errno(error, "%s is gone, and the memory of process %d cannot be read", name,
                      process->pid);
        return -1;
    }
    g_autoptr(GArray) sections = g_array_new(FALSE, FALSE, sizeof(Elf64_Shdr));
    g_autoptr(GString) section_names = g_string_new(NULL);
    image it = {.memory = memory,
                .file = memfd_create("image", MFD_CLOEXEC),
                .sections = sections,
                .section_names = section_names};
    if (it.file < 0) {
        pm_fail_errno(error, "cannot copy %s", name);
    } else if (!copy_image(&it, start)) {
        pm_fail(error, "%s is gone, and process %d has no whole image of it", name, process->pid);
        close(it.file);
        it.file = -1;
    }
    close(memory);
    return it.file;
}
