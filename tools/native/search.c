#include "native/search.h"

#include "base/error.h"
#include "native/debuginfod.h"
#include "native/identity.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum { CHUNK_SIZE = 64 * 1024, MAX_EMBEDDED_SIZE = 256 * 1024 * 1024 };

typedef enum { IN_TARGET, ON_HOST } place;

static const char *remedy(const pm_search *search) {
    if (search->origin->live) {
        return "";
    }
    return search->contested ? "; several files had that path, and `perf record --buildid-mmap` "
                               "tells them apart"
                             : "; pass --symfs with a copy of the recorded files";
}

static pm_binary *open_binary(const pm_search *search, place where, const char *path,
                              GError **error) {
    int fd = where == IN_TARGET ? search->files->open_path(search->files, search->pid, path, error)
                                : pm_file_open(AT_FDCWD, path, PM_OPEN_FOLLOW, error);
    return fd >= 0 ? pm_binary_open(fd, path, error) : NULL;
}

// What a file must be like when it is looked up by build id.
typedef bool requirement(const pm_binary *binary);

// A debug file has the same id, but its segments do not tell where the code was in the binary.
static bool has_code(const pm_binary *binary) {
    GElf_Shdr header;
    return pm_binary_section(binary, ".text", &header) != NULL;
}

// Takes over `path`, which may be null.
static pm_binary *open_with_id(const pm_search *search, place where, char *path,
                               const pm_build_id *id, requirement *required) {
    g_autoptr(pm_binary) binary = path != NULL ? open_binary(search, where, path, NULL) : NULL;
    g_free(path);
    bool right = binary != NULL && pm_build_id_equal(&binary->build_id, id) && required(binary);
    return right ? g_steal_pointer(&binary) : NULL;
}

// perf's cache has a directory for each id; before perf 4.8 it had the binary in that place.
// With --symfs, perf looks for the cache at the top of that tree.
static pm_binary *open_cached(const pm_search *search, const pm_build_id *id,
                              requirement *required) {
    static const char *const entries[] = {"/elf", "/debug", "/vdso", ""};
    pm_binary *binary = NULL;
    for (size_t i = 0; binary == NULL && i < G_N_ELEMENTS(entries); i++) {
        binary =
            open_with_id(search, ON_HOST, pm_build_id_path(id, NULL, entries[i]), id, required);
        if (binary == NULL && search->origin->vouched) {
            binary = open_with_id(search, IN_TARGET, pm_build_id_path(id, "/.debug", entries[i]),
                                  id, required);
        }
    }
    return binary;
}

static bool is_vdso(const pm_search *search) {
    return search->key.path[0] == '[';
}

// The kernel maps the whole image, and the section headers are its last part.
static pm_binary *open_own_vdso(void) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds addresses as numbers
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    if (header == NULL) {
        return NULL;
    }
    return pm_binary_of_bytes(header,
                              header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

static pm_binary *open_vdso(const pm_search *search, GError **error) {
    g_autoptr(pm_binary) own = strcmp(search->key.path, "[vdso]") == 0 ? open_own_vdso() : NULL;
    const pm_build_id *id = &search->key.build_id;
    if (own == NULL || !(id->size > 0 ? pm_build_id_equal(&own->build_id, id)
                                      : pm_origin_is_like_this_machine(search->origin))) {
        pm_fail(error, "%s is not this kernel's; resolve on the recorded machine",
                search->key.path);
        return NULL;
    }
    return g_steal_pointer(&own);
}

bool pm_search_confirm(const pm_search *search, const pm_binary *binary, GError **error) {
    const pm_module_key *key = &search->key;
    if (search->from_mapping) {
        return true;
    }
    if (key->build_id.size > 0 && !search->contested && !search->saved_apart) {
        g_autofree char *recorded = pm_build_id_hex(&key->build_id);
        return pm_build_id_equal(&binary->build_id, &key->build_id) ||
               pm_fail(error, "%s is not the recorded file (its build id is not %s)%s", key->path,
                       recorded, remedy(search));
    }
    // The one file that a user has for this path cannot stand for all that were there.
    pm_origin origin = *search->origin;
    origin.vouched &= !search->contested || search->saved_apart;
    const char *doubt = pm_origin_doubt_file(&origin, key, binary->fd);
    return doubt == NULL || pm_fail(error, "%s %s%s", key->path, doubt, remedy(search));
}

static pm_binary *open_checked(pm_search *search, const char *path, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(pm_binary) binary = open_binary(search, IN_TARGET, path, &cause);
    if (binary == NULL) {
        pm_fail(error, "%s%s", cause != NULL ? cause->message : path, remedy(search));
        return NULL;
    }
    if (binary->segments->len == 0 || elf_nextscn(binary->elf, NULL) == NULL) {
        pm_fail(error, "%s is cut short or has no sections%s", path, remedy(search));
        return NULL;
    }
    search->contested |= !search->origin->vouched &&
                         pm_origin_saw_replacement(search->origin, &search->key, binary->fd);
    return pm_search_confirm(search, binary, error) ? g_steal_pointer(&binary) : NULL;
}

// The mapping itself says which file it is. That leaves only a change in place to rule out.
static pm_binary *open_mapped(const pm_search *search) {
    pm_files *files = search->files;
    const pm_module_key *key = &search->key;
    if (files->open_mapped == NULL || is_vdso(search)) {
        return NULL;
    }
    int fd = files->open_mapped(files, search->pid, key->path, key->inode, NULL);
    g_autoptr(pm_binary) binary = fd >= 0 ? pm_binary_open(fd, key->path, NULL) : NULL;
    if (binary == NULL || binary->segments->len == 0) {
        return NULL;
    }
    bool has_id = key->build_id.size > 0 && !search->contested;
    bool recorded = has_id ? pm_build_id_equal(&binary->build_id, &key->build_id)
                           : !pm_origin_is_written_later(search->origin, binary->fd);
    return recorded ? g_steal_pointer(&binary) : NULL;
}

static char *saved_path(const pm_module_key *key, bool apart) {
    g_autofree char *path = g_canonicalize_filename(key->path, "/");
    if (!apart) {
        return g_steal_pointer(&path);
    }
    return g_strdup_printf("%s@%" PRIu32 ".%" PRIu32 ".%" PRIu64 ".%" PRIu64, path, key->major,
                           key->minor, key->inode, key->inode_generation);
}

// The files that pm_modules_save does not put at their recorded path.
static pm_binary *open_saved(pm_search *search) {
    search->saved_apart = !is_vdso(search);
    g_autofree char *path = saved_path(&search->key, search->saved_apart);
    pm_binary *binary = open_checked(search, path, NULL);
    search->saved_apart &= binary != NULL;
    return binary;
}

pm_binary *pm_search_binary(pm_search *search, GError **error) {
    g_autoptr(GError) cause = NULL;
    pm_binary *binary = search->origin->vouched ? open_saved(search) : NULL;
    if (binary == NULL) {
        binary = is_vdso(search) ? open_vdso(search, &cause)
                                 : open_checked(search, search->key.path, &cause);
    }
    if (binary == NULL) {
        binary = open_mapped(search);
        search->from_mapping = binary != NULL;
    }
    const pm_build_id *id = &search->key.build_id;
    if (binary == NULL && id->size > 0 && !search->contested) {
        binary = open_cached(search, id, has_code);
        if (binary == NULL) {
            binary = open_with_id(search, ON_HOST, pm_debuginfod_fetch(id, PM_DEBUGINFOD_BINARY),
                                  id, has_code);
        }
    }
    if (binary == NULL) {
        g_propagate_error(error, g_steal_pointer(&cause));
    }
    return binary;
}

static pm_binary *open_debug_by_id(const pm_search *search, const pm_build_id *id) {
    pm_binary *debug = NULL;
    for (place where = IN_TARGET; debug == NULL && where <= ON_HOST; where++) {
        debug = open_with_id(search, where, pm_build_id_path(id, DEBUG_DIRECTORY, ".debug"), id,
                             pm_binary_has_symtab);
    }
    return debug != NULL ? debug : open_cached(search, id, pm_binary_has_symtab);
}

static uint32_t checksum(int fd) {
    g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
    uLong sum = crc32(0, NULL, 0);
    ssize_t size = 0;
    for (off_t at = 0; at < PM_BINARY_MAX_SECTION_SIZE * (off_t)4 &&
                       (size = pread(fd, chunk, CHUNK_SIZE, at)) > 0;
         at += size) {
        sum = crc32(sum, chunk, (uInt)size);
    }
    return (uint32_t)sum;
}

static bool is_debug_file_of(const pm_binary *debug, const pm_binary *binary) {
    if (debug == NULL || !pm_binary_has_symtab(debug)) {
        return false;
    }
    if (binary->build_id.size > 0 && debug->build_id.size > 0) {
        return pm_build_id_equal(&binary->build_id, &debug->build_id);
    }
    GElf_Word linked_sum = 0;
    return dwelf_elf_gnu_debuglink(binary->elf, &linked_sum) != NULL &&
           checksum(debug->fd) == linked_sum;
}

// The places of gdb's manual, "Separate Debug Files", and that of a saved recording.
static pm_binary *open_debug_by_path(const pm_search *search, const pm_binary *binary) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, pm_search_saved_debug_path(search));
    GElf_Word sum = 0;
    const char *link = dwelf_elf_gnu_debuglink(binary->elf, &sum);
    if (link != NULL && strchr(link, '/') == NULL && !is_vdso(search)) {
        g_autofree char *directory = g_path_get_dirname(search->key.path);
        g_ptr_array_add(paths, g_build_filename(directory, link, NULL));
        g_ptr_array_add(paths, g_build_filename(directory, ".debug", link, NULL));
        g_ptr_array_add(paths, g_build_filename(DEBUG_DIRECTORY, directory, link, NULL));
    }
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(pm_binary) debug = open_binary(search, IN_TARGET, paths->pdata[i], NULL);
        if (is_debug_file_of(debug, binary)) {
            return g_steal_pointer(&debug);
        }
    }
    return NULL;
}

pm_binary *pm_search_debug_file(const pm_search *search, const pm_binary *binary) {
    const pm_build_id *id = &binary->build_id;
    pm_binary *debug = id->size > 0 ? open_debug_by_id(search, id) : NULL;
    if (debug == NULL) {
        debug = open_debug_by_path(search, binary);
    }
    // MiniDebugInfo has every function's name, which saves a download.
    GElf_Shdr header;
    if (debug == NULL && id->size > 0 &&
        pm_binary_section(binary, ".gnu_debugdata", &header) == NULL) {
        debug = open_with_id(search, ON_HOST, pm_debuginfod_fetch(id, PM_DEBUGINFOD_DEBUG_FILE), id,
                             pm_binary_has_symtab);
    }
    return debug;
}

pm_binary *pm_search_embedded_symbols(const pm_binary *binary) {
    GElf_Shdr header;
    pm_cursor packed = pm_binary_bytes(pm_binary_section(binary, ".gnu_debugdata", &header));
    lzma_stream stream = LZMA_STREAM_INIT;
    if (pm_cursor_left(&packed) == 0 ||
        lzma_stream_decoder(&stream, MAX_EMBEDDED_SIZE, 0) != LZMA_OK) {
        return NULL;
    }
    stream.next_in = packed.at;
    stream.avail_in = pm_cursor_left(&packed);
    g_autoptr(GByteArray) image = g_byte_array_new();
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && stream.total_out < MAX_EMBEDDED_SIZE) {
        g_byte_array_set_size(image, (guint)stream.total_out + CHUNK_SIZE);
        stream.next_out = image->data + stream.total_out;
        stream.avail_out = CHUNK_SIZE;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? pm_binary_of_bytes(image->data, size) : NULL;
}

char *pm_search_saved_binary_path(const pm_search *search) {
    return saved_path(&search->key, search->contested || search->saved_apart);
}

char *pm_search_saved_debug_path(const pm_search *search) {
    g_autofree char *path = pm_search_saved_binary_path(search);
    return g_strconcat(DEBUG_DIRECTORY, path, ".debug", NULL);
}
