#include "native/module.h"

#include "base/copy.h"
#include "base/error.h"
#include "native/demangle.h"
#include "native/identity.h"
#include "native/search.h"

#include <fcntl.h>
#include <unistd.h>

// Nearly every profile has a few addresses in some stripped library. That is not worth a remark.
enum { MANY_UNNAMED_ADDRESSES = 50 };

struct pm_modules {
    pm_files *files;
    const pm_origin *origin;
    GHashTable *by_key;  // pm_module_key * to the pm_module * that holds it
    GHashTable *by_path; // to the latest pm_module * with that path and an inode
};

struct pm_module {
    pm_search search;
    uint32_t latest_pid; // the first process to map it may be gone, and its files with it
    pm_module *namesake; // the one before it in by_path
    bool searched;
    pm_binary *binary, *debug, *embedded, *disowned;
    pm_symbols *symbols;   // null until a name is asked for
    GHashTable *plt_names; // a set
    size_t unnamed;
    char *problem;
};

static guint hash_key(gconstpointer data) {
    const pm_module_key *key = data;
    return g_str_hash(key->path) ^ (guint)key->inode ^ (guint)key->inode_generation;
}

static gboolean equal_keys(gconstpointer left, gconstpointer right) {
    const pm_module_key *a = left;
    const pm_module_key *b = right;
    return a->inode == b->inode && a->inode_generation == b->inode_generation &&
           a->major == b->major && a->minor == b->minor && strcmp(a->path, b->path) == 0 &&
           (a->build_id.size + b->build_id.size == 0 ||
            pm_build_id_equal(&a->build_id, &b->build_id));
}

static void free_module(gpointer data) {
    pm_module *module = data;
    pm_symbols_free(module->symbols);
    g_hash_table_unref(module->plt_names);
    pm_binary_free(module->binary);
    pm_binary_free(module->debug);
    pm_binary_free(module->embedded);
    pm_binary_free(module->disowned);
    g_free((char *)module->search.key.path);
    g_free(module->problem);
    g_free(module);
}

pm_modules *pm_modules_new(pm_files *files, const pm_origin *origin) {
    pm_modules *modules = g_new0(pm_modules, 1);
    modules->files = files;
    modules->origin = origin;
    modules->by_key = g_hash_table_new_full(hash_key, equal_keys, NULL, free_module);
    modules->by_path = g_hash_table_new(g_str_hash, g_str_equal);
    return modules;
}

void pm_modules_free(pm_modules *modules) {
    if (modules == NULL) {
        return;
    }
    g_hash_table_unref(modules->by_path);
    g_hash_table_unref(modules->by_key);
    g_free(modules);
}

// perf gives generation 0 to the mappings that it finds in /proc.
static bool are_different_files(const pm_module_key *a, const pm_module_key *b) {
    return a->inode != b->inode || (a->inode_generation != b->inode_generation &&
                                    a->inode_generation != 0 && b->inode_generation != 0);
}

// The unwinder may still hold the binary, so it is only set aside.
static void contest(pm_module *module) {
    g_autoptr(GError) error = NULL;
    module->search.contested = true;
    if (module->binary != NULL && !pm_search_confirm(&module->search, module->binary, &error)) {
        module->disowned = g_steal_pointer(&module->binary);
        g_free(module->problem);
        module->problem = g_strdup(error->message);
    }
}

static void note_rivals(pm_modules *modules, pm_module *module) {
    const pm_module_key *key = &module->search.key;
    module->namesake = g_hash_table_lookup(modules->by_path, key->path);
    g_hash_table_replace(modules->by_path, (char *)key->path, module);
    bool contested = false;
    for (pm_module *other = module->namesake; other != NULL && !contested;
         other = other->namesake) {
        contested = other->search.contested || are_different_files(&other->search.key, key);
    }
    for (; contested && module != NULL && !module->search.contested; module = module->namesake) {
        contest(module);
    }
}

pm_module *pm_modules_get(pm_modules *modules, uint32_t pid, const pm_module_key *key) {
    pm_module *module = g_hash_table_lookup(modules->by_key, key);
    if (module == NULL) {
        module = g_new0(pm_module, 1);
        module->search = (pm_search){
            .files = modules->files, .origin = modules->origin, .key = *key, .pid = pid};
        module->search.key.path = g_strdup(key->path);
        module->plt_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(modules->by_key, &module->search.key, module);
        if (key->inode != 0) {
            note_rivals(modules, module);
        }
    }
    // A file that went away with one container may be within reach through the next.
    if (module->binary == NULL && module->disowned == NULL && pid != module->latest_pid) {
        module->searched = false;
    }
    module->latest_pid = pid;
    return module;
}

static void unlink_namesake(pm_modules *modules, const pm_module *gone) {
    const char *path = gone->search.key.path;
    pm_module *later = g_hash_table_lookup(modules->by_path, path);
    if (later == gone) {
        g_hash_table_remove(modules->by_path, path);
        if (gone->namesake != NULL) {
            g_hash_table_insert(modules->by_path, (char *)gone->namesake->search.key.path,
                                gone->namesake);
        }
        return;
    }
    while (later != NULL && later->namesake != gone) {
        later = later->namesake;
    }
    if (later != NULL) {
        later->namesake = gone->namesake;
    }
}

bool pm_modules_retain(pm_modules *modules, GHashTable *in_use) {
    guint before = g_hash_table_size(modules->by_key);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, modules->by_key);
    for (gpointer module = NULL; g_hash_table_iter_next(&iterator, NULL, &module);) {
        if (!g_hash_table_contains(in_use, module)) {
            unlink_namesake(modules, module);
            g_hash_table_iter_remove(&iterator);
        }
    }
    return g_hash_table_size(modules->by_key) < before;
}

const char *pm_module_path(const pm_module *module) {
    return module->search.key.path;
}

static const pm_binary *get_binary(pm_module *module) {
    if (module->searched) {
        return module->binary;
    }
    module->searched = true;
    g_autoptr(GError) error = NULL;
    module->binary = pm_search_binary(&module->search, &error);
    if (module->binary == NULL && module->latest_pid != module->search.pid) {
        module->search.pid = module->latest_pid;
        module->binary = pm_search_binary(&module->search, NULL);
    }
    g_free(module->problem);
    module->problem = module->binary == NULL ? g_strdup(error->message) : NULL;
    return module->binary;
}

Elf *pm_module_elf(pm_module *module) {
    return get_binary(module) != NULL ? module->binary->elf : NULL;
}

bool pm_module_address(pm_module *module, uint64_t offset, uint64_t *address) {
    return get_binary(module) != NULL && pm_binary_address(module->binary, offset, address);
}

static void load_symbols(pm_module *module) {
    if (!pm_binary_has_symtab(module->binary)) {
        module->debug = pm_search_debug_file(&module->search, module->binary);
    }
    if (module->debug == NULL) {
        module->embedded = pm_search_embedded_symbols(module->binary);
    }
    module->symbols = pm_symbols_new();
    const pm_binary *sources[] = {module->debug, module->embedded, module->binary};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (sources[i] != NULL) {
            pm_binary_add_symbols(sources[i], module->symbols);
        }
    }
    pm_symbols_sort(module->symbols);
}

// A symbol without a size may be followed by a function whose own symbol was stripped.
static const pm_symbol *find_symbol(const pm_module *module, uint64_t address) {
    const pm_symbol *symbol = pm_symbols_find(module->symbols, address);
    if (symbol == NULL || symbol->name[0] == '\0' ||
        (!symbol->sized && pm_binary_starts_function(module->binary, symbol->start, address))) {
        return NULL;
    }
    return symbol;
}

static const char *name_plt_entry(pm_module *module, uint64_t address) {
    pm_plt_target target;
    if (!pm_binary_plt_target(module->binary, address, &target)) {
        return NULL;
    }
    if (target.name == NULL) {
        const pm_symbol *resolver = find_symbol(module, target.resolver);
        if (resolver == NULL || resolver->start != target.resolver) {
            return NULL;
        }
        target.name = resolver->name;
    }
    g_autofree char *symbol = g_strconcat(target.name, "@plt", NULL);
    g_autofree char *name = pm_native_name(symbol);
    if (!g_hash_table_contains(module->plt_names, name)) {
        g_hash_table_add(module->plt_names, g_strdup(name));
    }
    return g_hash_table_lookup(module->plt_names, name);
}

static void count_unnamed(pm_module *module) {
    if (++module->unnamed == MANY_UNNAMED_ADDRESSES && module->debug == NULL &&
        module->embedded == NULL && !pm_binary_has_symtab(module->binary) &&
        pm_module_path(module)[0] != '[') {
        module->problem =
            g_strdup_printf("%s is stripped; install its debug symbols or set DEBUGINFOD_URLS",
                            pm_module_path(module));
    }
}

const char *pm_module_symbol(pm_module *module, uint64_t offset) {
    uint64_t address = 0;
    if (!pm_module_address(module, offset, &address)) {
        return NULL;
    }
    if (module->symbols == NULL) {
        load_symbols(module);
    }
    const pm_symbol *symbol = find_symbol(module, address);
    const char *name =
        symbol != NULL ? pm_symbols_name(module->symbols, symbol) : name_plt_entry(module, address);
    if (name == NULL) {
        count_unnamed(module);
    }
    return name;
}

const char *pm_module_problem(const pm_module *module) {
    return module->problem;
}

// Takes over `path`.
static bool save_file(const pm_binary *binary, const char *directory, char *path, GError **error) {
    g_autofree char *target = g_build_filename(directory, path, NULL);
    g_autofree char *parent = g_path_get_dirname(target);
    g_free(path);
    if (binary == NULL) {
        return true;
    }
    int fd = g_mkdir_with_parents(parent, 0700) == 0
                 ? open(target, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600)
                 : -1;
    bool saved = (fd >= 0 && pm_copy_content(binary->fd, fd)) || pm_fail_errno(error, "%s", target);
    if (fd >= 0 && close(fd) != 0 && saved) {
        return pm_fail_errno(error, "%s", target);
    }
    return saved;
}

bool pm_modules_save(const pm_modules *modules, const char *directory, GError **error) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, modules->by_key);
    for (gpointer value = NULL; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const pm_module *module = value;
        const pm_search *search = &module->search;
        if (!save_file(module->binary, directory, pm_search_saved_binary_path(search), error) ||
            !save_file(module->debug, directory, pm_search_saved_debug_path(search), error)) {
            return false;
        }
    }
    return true;
}
