// kallsyms comes from the user, from a cache or from the running kernel. The cache is tried before
// the kernel, which needs ten times as long to print the list as we need to read it. But its copy
// may be from an earlier boot, with other modules, so it serves only the kernel proper.
#include "native/kernel.h"

#include "base/error.h"
#include "native/identity.h"
#include "native/kallsyms_cache.h"

#include <time.h>

#define KERNEL_PATH "[kernel.kallsyms]"

enum { PAGE_BYTES = 4096 };

typedef struct {
    uint64_t start, size;
    pm_build_id build_id;
    char *name;  // as kallsyms has it
    char *label; // in brackets
    bool checked;
    pm_symbols *symbols; // null when there are none to trust
    uint64_t shift;      // from a recorded address to the table's
} kernel_module;

// What the recording says of the kernel proper.
typedef struct {
    uint64_t start, size;
    char *reference;            // `_text` or `_stext`
    uint64_t reference_address; // 0 when perf could not see it
    pm_build_id build_id;
} kernel_image;

typedef struct {
    char *path;
    bool fetched, checked;
    pm_kallsyms *kallsyms; // null when there is none to trust
    GError *error;         // why
    uint64_t shift;        // from a recorded address to the table's
} source;

struct pm_kernel {
    const pm_origin *origin;
    kernel_image image;
    GPtrArray *modules;
    bool user_supplied;
    source cached, primary; // the primary one is the user's, or else the running kernel's
    GThread *prefetch;      // owns the sources until it is joined
    char *problem;
};

static void free_module(gpointer data) {
    kernel_module *module = data;
    g_free(module->name);
    g_free(module->label);
    g_free(module);
}

pm_kernel *pm_kernel_new(const char *kallsyms, const pm_origin *origin) {
    pm_kernel *kernel = g_new0(pm_kernel, 1);
    kernel->origin = origin;
    kernel->modules = g_ptr_array_new_with_free_func(free_module);
    kernel->user_supplied = kallsyms != NULL;
    kernel->primary.path = g_strdup(kallsyms != NULL ? kallsyms : "/proc/kallsyms");
    return kernel;
}

static void await_prefetch(pm_kernel *kernel) {
    if (kernel->prefetch != NULL) {
        g_thread_join(g_steal_pointer(&kernel->prefetch));
    }
}

static void clear_source(source *from) {
    g_free(from->path);
    pm_kallsyms_free(from->kallsyms);
    g_clear_error(&from->error);
}

void pm_kernel_free(pm_kernel *kernel) {
    if (kernel == NULL) {
        return;
    }
    await_prefetch(kernel);
    clear_source(&kernel->cached);
    clear_source(&kernel->primary);
    g_ptr_array_unref(kernel->modules);
    g_free(kernel->image.reference);
    g_free(kernel->problem);
    g_free(kernel);
}

// perf gives `/lib/modules/.../nf-nat.ko.zst`, or `[nf_nat]` when it does not find the file.
static char *module_name(const char *path) {
    g_autofree char *file = g_path_get_basename(path);
    const char *start = file + (file[0] == '[');
    g_autofree char *name = g_strndup(start, strcspn(start, "]."));
    return g_strdelimit(g_utf8_make_valid(name, -1), "-", '_');
}

static void set_image(pm_kernel *kernel, const char *reference, kernel_image image) {
    await_prefetch(kernel);
    kernel->image = image;
    kernel->image.reference = g_strdup(reference);
    if (!kernel->user_supplied && image.build_id.size > 0) {
        kernel->cached.path = pm_kallsyms_cache_find(&image.build_id);
    }
}

void pm_kernel_add_mapping(pm_kernel *kernel, const char *path, uint64_t start, uint64_t size,
                           uint64_t offset, const pm_build_id *build_id) {
    pm_build_id id = build_id != NULL ? *build_id : pm_build_id_of(NULL, 0);
    if (g_str_has_prefix(path, KERNEL_PATH)) {
        if (kernel->image.reference == NULL) {
            set_image(kernel, path + strlen(KERNEL_PATH),
                      (kernel_image){start, size, NULL, offset, id});
        }
    } else if (!g_str_has_prefix(path, "[guest.")) {
        kernel_module *module = g_new0(kernel_module, 1);
        *module = (kernel_module){.start = start, .size = size, .build_id = id};
        module->name = module_name(path);
        module->label = g_strdup_printf("[%s]", module->name);
        g_ptr_array_add(kernel->modules, module);
    }
}

static void fetch(source *from) {
    if (!from->fetched && from->path != NULL) {
        from->fetched = true;
        from->kallsyms = pm_kallsyms_read(from->path, &from->error);
    }
}

// True also when either build id is unknown.
static bool may_be_running(const pm_build_id *recorded, const char *notes, bool *certain) {
    pm_build_id running = pm_build_id_of_notes(notes);
    *certain = pm_build_id_equal(recorded, &running);
    return *certain || recorded->size == 0 || running.size == 0;
}

static bool kernel_may_be_running(const pm_kernel *kernel, bool *certain) {
    return may_be_running(&kernel->image.build_id, "/sys/kernel/notes", certain);
}

static gpointer fetch_likely_source(gpointer data) {
    pm_kernel *kernel = data;
    bool certain = false;
    fetch(&kernel->cached);
    if (kernel->cached.kallsyms == NULL &&
        (kernel->user_supplied || kernel_may_be_running(kernel, &certain))) {
        fetch(&kernel->primary);
    }
    return NULL;
}

void pm_kernel_prefetch(pm_kernel *kernel) {
    if (kernel->prefetch == NULL && !kernel->cached.fetched && !kernel->primary.fetched) {
        kernel->prefetch = g_thread_try_new("kallsyms", fetch_likely_source, kernel, NULL);
    }
}

static bool was_booted_after(int64_t unix_time) {
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return g_get_real_time() / G_USEC_PER_SEC - uptime.tv_sec - 1 > unix_time / 1000000000;
}

// Without a build id, only the very boot that was recorded is sure to be the same kernel.
static bool check_running(const pm_kernel *kernel, bool *same_build, GError **error) {
    const pm_origin *origin = kernel->origin;
    if (!kernel_may_be_running(kernel, same_build)) {
        return pm_fail(error, "the running kernel is not the recorded one (its build id differs)");
    }
    if (!*same_build && !pm_origin_is_like_this_machine(origin)) {
        return pm_fail(error, "the running kernel is not the recorded one (its release differs)");
    }
    if (!*same_build && origin->recorded_by != 0 && was_booted_after(origin->recorded_by)) {
        return pm_fail(error, "the recording is from an earlier boot, and has no kernel build id");
    }
    return kernel->image.reference_address != 0 ||
           pm_fail(error, "the recording does not say where the kernel was, because "
                          "kernel.kptr_restrict hid that; record as root");
}

static bool is_near(uint64_t a, uint64_t b) {
    return a - b + 1 <= 2;
}

// Since 4.17 perf ends the kernel's mapping at `_etext` or `_edata`, which tells builds apart.
// Before, the mapping reached to the first module or to the end of memory.
static bool has_recorded_size(const pm_kernel *kernel, const source *from) {
    const pm_kallsyms *kallsyms = from->kallsyms;
    uint64_t end = kernel->image.start + kernel->image.size;
    bool open_ended = kernel->image.size > INT32_MAX || is_near(end, 0) || is_near(end, UINT32_MAX);
    for (guint i = 0; i < kernel->modules->len; i++) {
        open_ended |= is_near(end, ((const kernel_module *)kernel->modules->pdata[i])->start);
    }
    return open_ended || kernel->image.reference_address == 0 || kallsyms->code_end == 0 ||
           end + from->shift == kallsyms->code_end || end + from->shift == kallsyms->data_end;
}

// KASLR moves the kernel as a whole, so one symbol tells by how much.
static uint64_t find_shift(const kernel_image *image, const pm_kallsyms *kallsyms) {
    uint64_t listed =
        g_strcmp0(image->reference, "_stext") == 0 ? kallsyms->first_code : kallsyms->text_start;
    return listed != 0 && image->reference_address != 0 ? listed - image->reference_address : 0;
}

static bool check_source(const pm_kernel *kernel, source *from) {
    const kernel_image *image = &kernel->image;
    bool same_build = from == &kernel->cached;
    bool running = from == &kernel->primary && !kernel->user_supplied;
    if (running && !check_running(kernel, &same_build, from->error == NULL ? &from->error : NULL)) {
        return false;
    }
    fetch(from);
    if (from->kallsyms == NULL || (from == &kernel->cached && image->reference_address == 0)) {
        return false;
    }
    from->shift = find_shift(image, from->kallsyms);
    g_autofree char *recorded_id = pm_build_id_hex(&image->build_id);
    const char *listed_id = from->kallsyms->build_id;
    if (listed_id != NULL && image->build_id.size > 0) {
        return g_str_has_prefix(recorded_id, listed_id) ||
               pm_fail(&from->error, "%s is of another kernel (its build id differs)", from->path);
    }
    if (running && same_build && kernel->cached.path == NULL) {
        pm_kallsyms_cache_store(from->kallsyms, &image->build_id);
    }
    if (running && !same_build && from->shift != 0) {
        return pm_fail(&from->error, "the recording is from another boot or machine, and has no "
                                     "kernel build id");
    }
    return same_build || has_recorded_size(kernel, from) ||
           pm_fail(&from->error, "%s is of another kernel (its size differs)", from->path);
}

static const char *remedy(const pm_kernel *kernel) {
    return kernel->origin->live
               ? ""
               : "; pass --kallsyms with a copy of the recorded kernel's /proc/kallsyms";
}

static const pm_kallsyms *use_source(pm_kernel *kernel, source *from) {
    if (!from->checked) {
        await_prefetch(kernel);
        from->checked = true;
        if (!check_source(kernel, from)) {
            g_clear_pointer(&from->kallsyms, pm_kallsyms_free);
        }
    }
    if (from->kallsyms == NULL && from == &kernel->primary && kernel->problem == NULL) {
        kernel->problem = g_strconcat(from->error->message, remedy(kernel), NULL);
    }
    return from->kallsyms;
}

// perf counts a module's data into its size, so mappings can overlap.
static kernel_module *find_module(const pm_kernel *kernel, uint64_t address) {
    kernel_module *nearest = NULL;
    for (guint i = 0; i < kernel->modules->len; i++) {
        kernel_module *module = kernel->modules->pdata[i];
        if (address - module->start < module->size &&
            (nearest == NULL || module->start >= nearest->start)) {
            nearest = module;
        }
    }
    return nearest;
}

// A module starts on a page of its own, with a function. One that has moved was loaded anew.
static void check_module(pm_kernel *kernel, kernel_module *module) {
    const pm_kallsyms *kallsyms = use_source(kernel, &kernel->primary);
    pm_symbols *symbols =
        kallsyms != NULL ? g_hash_table_lookup(kallsyms->modules, module->name) : NULL;
    if (symbols != NULL) {
        module->shift = (pm_symbols_lowest(symbols) - module->start) / PAGE_BYTES * PAGE_BYTES;
        g_autofree char *notes =
            g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", module->name);
        bool same_build = false;
        if (kernel->user_supplied || (may_be_running(&module->build_id, notes, &same_build) &&
                                      (same_build || module->shift == 0))) {
            module->symbols = symbols;
        }
    }
    if (module->symbols == NULL && kernel->problem == NULL) {
        kernel->problem = g_strdup_printf("%s does not list the recorded module %s%s",
                                          kernel->primary.path, module->name, remedy(kernel));
    }
}

static const char *find_name(pm_symbols *symbols, uint64_t address) {
    const pm_symbol *symbol = symbols != NULL ? pm_symbols_find(symbols, address) : NULL;
    return symbol != NULL ? pm_symbols_name(symbols, symbol) : NULL;
}

const char *pm_kernel_symbol(pm_kernel *kernel, uint64_t address) {
    kernel_module *module = find_module(kernel, address);
    if (module != NULL) {
        if (!module->checked) {
            module->checked = true;
            check_module(kernel, module);
        }
        return find_name(module->symbols, address + module->shift);
    }
    source *from = use_source(kernel, &kernel->cached) != NULL ? &kernel->cached : &kernel->primary;
    const pm_kallsyms *kallsyms = use_source(kernel, from);
    if (kallsyms == NULL) {
        return NULL;
    }
    // Nothing says where the last symbol ends: BPF code lies above it, or the list was cut short.
    uint64_t listed = address + from->shift;
    return listed < pm_symbols_highest(kallsyms->kernel) ? find_name(kallsyms->kernel, listed)
                                                         : NULL;
}

const char *pm_kernel_module(const pm_kernel *kernel, uint64_t address) {
    const kernel_module *module = find_module(kernel, address);
    return module != NULL ? module->label : "[kernel]";
}

const char *pm_kernel_problem(const pm_kernel *kernel) {
    return kernel->problem;
}

bool pm_kernel_save(const pm_kernel *kernel, const char *path, GError **error) {
    const source *from = kernel->primary.checked && kernel->primary.kallsyms != NULL
                             ? &kernel->primary
                             : &kernel->cached;
    if (!from->checked || from->kallsyms == NULL) {
        return true;
    }
    g_autofree char *id = pm_build_id_hex(&kernel->image.build_id);
    return pm_kallsyms_write(from->kallsyms, id, path, error);
}
