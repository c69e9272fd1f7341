#include "resolve/names.h"

#include "base/mapped_path.h"
#include "jit/names.h"
#include "resolve/java_frames.h"

#include <string.h>

// A system-wide recording from another machine has a problem for every library.
enum { MAX_PROBLEMS = 5 };

struct pm_names {
    pm_profile *profile;
    pm_kernel *kernel;
    const pm_kernel_code *kernel_code;
    pm_table by_source; // a name's address, or a module's that has none, to its frame
    GHashTable *problems;
};

pm_names *pm_names_new(pm_profile *profile, pm_kernel *kernel, const pm_kernel_code *kernel_code) {
    pm_names *names = g_new(pm_names, 1);
    *names = (pm_names){.profile = profile,
                        .kernel = kernel,
                        .kernel_code = kernel_code,
                        .problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return names;
}

void pm_names_free(pm_names *names) {
    if (names != NULL) {
        pm_table_clear(&names->by_source);
        g_hash_table_unref(names->problems);
        g_free(names);
    }
}

void pm_names_note(pm_names *names, const char *problem) {
    if (problem != NULL && g_hash_table_add(names->problems, g_strdup(problem)) &&
        g_hash_table_size(names->problems) <= MAX_PROBLEMS) {
        pm_profile_note(names->profile, "%s", problem);
    }
}

void pm_names_finish(pm_names *names) {
    guint problems = g_hash_table_size(names->problems);
    if (problems > MAX_PROBLEMS) {
        pm_profile_note(names->profile, "%u more files or processes lack names",
                        problems - MAX_PROBLEMS);
    }
}

// `source` is any address that stands for this frame alone.
static uint32_t frame_for(pm_names *names, const void *source, pm_frame_spec spec) {
    uint32_t *frame = pm_table_at(&names->by_source, (uintptr_t)source);
    if (*frame == 0) {
        *frame = pm_profile_add_frame(names->profile, &spec);
    }
    return *frame;
}

uint32_t pm_names_of_mark(pm_names *names, const char *name) {
    return frame_for(names, name, (pm_frame_spec){.name = name, .kind = PM_FRAME_MARK});
}

// `perf inject --jit` turns each piece of generated code into a library with one symbol.
static uint32_t injected_frame(pm_names *names, const char *symbol) {
    g_autoptr(pm_name_parser) parser = pm_name_parser_new();
    pm_name name = pm_name_parse(parser, symbol, strlen(symbol));
    bool signatures = (names->profile->detail & PM_DETAIL_SIGNATURES) != 0;
    return frame_for(names, symbol,
                     pm_java_frames_spec(name.kind, signatures ? name.frames[0].signature
                                                               : name.frames[0].name));
}

uint32_t pm_names_of_native(pm_names *names, pm_module *module, uint64_t offset) {
    const char *symbol = pm_module_symbol(module, offset);
    const void *source = symbol != NULL ? (const void *)symbol : module;
    uint32_t frame = pm_table_get(&names->by_source, (uintptr_t)source);
    if (frame != 0) {
        return frame;
    }
    const char *path = pm_module_path(module);
    g_autofree char *file = pm_mapped_path_name(path);
    if (symbol != NULL && g_str_has_prefix(file, "jitted-")) {
        return injected_frame(names, symbol);
    }
    g_autofree char *bracketed = NULL;
    if (symbol == NULL) {
        pm_names_note(names, pm_module_problem(module));
        bracketed = file[0] == '[' ? g_strdup(file) : g_strdup_printf("[%s]", file);
        symbol = bracketed;
    }
    pm_frame_kind kind = pm_mapped_path_is_libjvm(path) ? PM_FRAME_JVM : PM_FRAME_NATIVE;
    return frame_for(names, source, (pm_frame_spec){.name = symbol, .module = path, .kind = kind});
}

uint32_t pm_names_of_kernel(pm_names *names, uint64_t address) {
    const char *name = pm_kernel_code_find(names->kernel_code, address);
    name = name != NULL ? name : pm_kernel_symbol(names->kernel, address);
    const char *module = pm_kernel_module(names->kernel, address);
    if (name == NULL) {
        pm_names_note(names, pm_kernel_problem(names->kernel));
        name = module;
    }
    return frame_for(names, name,
                     (pm_frame_spec){.name = name, .module = module, .kind = PM_FRAME_KERNEL});
}
