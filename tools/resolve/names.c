#include "resolve/names.h"

#include "jit/names.h"
#include "resolve/java_frames.h"

#include <string.h>

// A system-wide recording from another machine has a problem for every library.
enum { MAX_PROBLEMS = 5 };

typedef struct {
    uint32_t start, count, leaf;
} run;

struct pm_names {
    pm_profile *profile;
    const pm_locations *locations;
    pm_kernel *kernel;
    GTree *made_in_kernel;
    pm_java_frames *java;
    run *runs;          // by location; a count of 0 until it is named
    GArray *pool;       // the frames of all runs
    pm_table by_source; // a symbol's name, or a module or runtime that has none, to its frame
    GHashTable *problems;
};

pm_names *pm_names_new(pm_profile *profile, const pm_locations *locations, pm_kernel *kernel,
                       GTree *made_in_kernel) {
    pm_names *names = g_new(pm_names, 1);
    *names = (pm_names){.profile = profile,
                        .locations = locations,
                        .kernel = kernel,
                        .made_in_kernel = made_in_kernel,
                        .java = pm_java_frames_new(profile),
                        .runs = g_new0(run, locations->all->len),
                        .pool = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                        .problems = g_hash_table_new(g_str_hash, g_str_equal)};
    return names;
}

void pm_names_free(pm_names *names) {
    if (names == NULL) {
        return;
    }
    guint problems = g_hash_table_size(names->problems);
    if (problems > MAX_PROBLEMS) {
        pm_profile_note(names->profile, "%u more files or processes lack names",
                        problems - MAX_PROBLEMS);
    }
    pm_java_frames_free(names->java);
    g_free(names->runs);
    g_array_unref(names->pool);
    pm_table_clear(&names->by_source);
    g_hash_table_unref(names->problems);
    g_free(names);
}

static void note_problem(pm_names *names, const char *problem) {
    if (problem != NULL && g_hash_table_add(names->problems, (char *)problem) &&
        g_hash_table_size(names->problems) <= MAX_PROBLEMS) {
        pm_profile_note(names->profile, "%s", problem);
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

static uint32_t mark_frame(pm_names *names, const char *name) {
    return frame_for(names, name, (pm_frame_spec){.name = name, .kind = PM_FRAME_MARK});
}

static uint32_t native_frame(pm_names *names, pm_module *module, uint64_t offset) {
    const char *symbol = pm_module_symbol(module, offset);
    const void *source = symbol != NULL ? (const void *)symbol : module;
    uint32_t frame = pm_table_get(&names->by_source, (uintptr_t)source);
    if (frame != 0) {
        return frame;
    }
    const char *path = pm_module_path(module);
    g_autofree char *file = g_path_get_basename(path);
    if (g_str_has_suffix(file, " (deleted)")) {
        *strrchr(file, ' ') = '\0';
    }
    g_autofree char *bracketed = NULL;
    if (symbol == NULL) {
        note_problem(names, pm_module_problem(module));
        symbol = bracketed = file[0] == '[' ? g_strdup(file) : g_strdup_printf("[%s]", file);
    }
    pm_frame_kind kind = strcmp(file, "libjvm.so") == 0 ? PM_FRAME_JVM : PM_FRAME_NATIVE;
    return frame_for(names, source, (pm_frame_spec){.name = symbol, .module = path, .kind = kind});
}

// `perf inject --jit` turns each piece of generated code into a library with one symbol.
static bool append_injected(pm_names *names, const pm_location *location) {
    const char *file = strrchr(pm_module_path(location->module), '/');
    const char *symbol = file != NULL && g_str_has_prefix(file, "/jitted-")
                             ? pm_module_symbol(location->module, location->address)
                             : NULL;
    if (symbol == NULL) {
        return false;
    }
    g_autoptr(pm_name_parser) parser = pm_name_parser_new();
    pm_name name = pm_name_parse(parser, symbol, strlen(symbol));
    bool signatures = (names->profile->detail & PM_DETAIL_SIGNATURES) != 0;
    pm_frame_spec spec =
        pm_java_frames_spec(name.kind, signatures ? name.frames[0].signature : name.frames[0].name);
    uint32_t frame = frame_for(names, symbol, spec);
    g_array_append_val(names->pool, frame);
    return true;
}

static int find_kernel_code(const void *key, const void *address) {
    const pm_kernel_code *code = key;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < code->start ? -1 : wanted - code->start >= code->size;
}

static uint32_t kernel_frame(pm_names *names, uint64_t address) {
    const pm_kernel_code *made = g_tree_search(names->made_in_kernel, find_kernel_code, &address);
    const char *name = made != NULL ? made->name : pm_kernel_symbol(names->kernel, address);
    const char *module = pm_kernel_module(names->kernel, address);
    if (name == NULL) {
        note_problem(names, pm_kernel_problem(names->kernel));
        name = module;
    }
    return frame_for(names, name,
                     (pm_frame_spec){.name = name, .module = module, .kind = PM_FRAME_KERNEL});
}

static uint32_t single_frame(pm_names *names, const pm_location *location) {
    switch (location->kind) {
    case PM_AT_NATIVE:
        return native_frame(names, location->module, location->address);
    case PM_AT_KERNEL:
        return kernel_frame(names, location->address);
    case PM_AT_UNKNOWN_CODE:
        note_problem(names, location->runtime->problem);
        return mark_frame(names, PM_NAME_UNKNOWN);
    case PM_AT_AMBIGUOUS:
        return mark_frame(names, PM_NAME_AMBIGUOUS);
    default:
        return mark_frame(names, location->name);
    }
}

static run name_location(pm_names *names, const pm_location *location) {
    run named = {.start = names->pool->len};
    bool java = location->kind == PM_AT_CODE || location->kind == PM_AT_INTERPRETED;
    if (java && location->runtime->disowned) {
        named.leaf = single_frame(
            names, &(pm_location){.kind = PM_AT_UNKNOWN_CODE, .runtime = location->runtime});
        g_array_append_val(names->pool, named.leaf);
    } else if (location->kind == PM_AT_CODE) {
        named.leaf = pm_java_frames_of_code(names->java, location->runtime->jit, location->code,
                                            location->value, names->pool);
    } else if (location->kind == PM_AT_INTERPRETED) {
        pm_java_frame frame = {location->method, location->value};
        named.leaf =
            pm_java_frames_of_interpreted(names->java, location->runtime->jit, frame, names->pool);
    } else if (location->kind == PM_AT_NATIVE && append_injected(names, location)) {
        named.leaf = g_array_index(names->pool, uint32_t, named.start);
    } else {
        named.leaf = single_frame(names, location);
        g_array_append_val(names->pool, named.leaf);
    }
    named.count = names->pool->len - named.start;
    return named;
}

pm_frames pm_names_of(pm_names *names, uint32_t location) {
    run *named = &names->runs[location];
    if (named->count == 0) {
        *named = name_location(names, pm_location_at(names->locations, location));
    }
    return (pm_frames){&g_array_index(names->pool, uint32_t, named->start), named->count,
                       named->leaf};
}
