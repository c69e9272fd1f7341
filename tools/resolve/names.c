#include "resolve/names.h"

#include "base/mapped_path.h"
#include "jit/names.h"
#include "resolve/java_frames.h"

#include <string.h>

// A system-wide recording from another machine has a problem for every library.
enum { MAX_PROBLEMS = 5 };
enum { TEXT_BLOCK = 4096 };

struct pm_names {
    pm_profile *profile;
    pm_kernel *kernel;
    const pm_kernel_code *kernel_code;
    GStringChunk *texts;
    GHashTable *problems;
};

pm_names *pm_names_new(pm_profile *profile, pm_kernel *kernel, const pm_kernel_code *kernel_code) {
    pm_names *names = g_new(pm_names, 1);
    *names = (pm_names){.profile = profile,
                        .kernel = kernel,
                        .kernel_code = kernel_code,
                        .texts = g_string_chunk_new(TEXT_BLOCK),
                        .problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return names;
}

void pm_names_free(pm_names *names) {
    if (names != NULL) {
        g_string_chunk_free(names->texts);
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

const char *pm_names_keep(pm_names *names, const char *text) {
    return text != NULL ? g_string_chunk_insert_const(names->texts, text) : NULL;
}

// `perf inject --jit` turns each piece of generated code into a library with one symbol.
static pm_frame_spec injected_frame(pm_names *names, const char *symbol) {
    g_autoptr(pm_name_parser) parser = pm_name_parser_new();
    pm_name name = pm_name_parse(parser, symbol, strlen(symbol));
    bool signatures = (names->profile->detail & PM_DETAIL_SIGNATURES) != 0;
    const char *spelt = signatures ? name.frames[0].signature : name.frames[0].name;
    return pm_java_frames_spec(name.kind, pm_names_keep(names, spelt));
}

pm_frame_spec pm_names_of_native(pm_names *names, const pm_module *module, const char *symbol) {
    const char *path = pm_module_path(module);
    g_autofree char *file = pm_mapped_path_name(path);
    if (symbol != NULL && g_str_has_prefix(file, "jitted-")) {
        return injected_frame(names, symbol);
    }
    if (symbol == NULL) {
        g_autofree char *bracketed = g_strdup_printf("[%s]", file);
        symbol = pm_names_keep(names, file[0] == '[' ? file : bracketed);
    }
    pm_frame_kind kind = pm_mapped_path_is_libjvm(path) ? PM_FRAME_JVM : PM_FRAME_NATIVE;
    return (pm_frame_spec){.name = symbol, .module = path, .kind = kind};
}

pm_frame_spec pm_names_of_kernel(pm_names *names, uint64_t address) {
    const char *name = pm_kernel_code_find(names->kernel_code, address);
    name = name != NULL ? name : pm_kernel_symbol(names->kernel, address);
    const char *module = pm_kernel_module(names->kernel, address);
    if (name == NULL) {
        pm_names_note(names, pm_kernel_problem(names->kernel));
        name = module;
    }
    return (pm_frame_spec){.name = name, .module = module, .kind = PM_FRAME_KERNEL};
}
