#include "import/text/symbol_names.h"

#include "base/mapped_path.h"
#include "native/demangle.h"

#include <string.h>

// Kernels of x86-64 and AArch64 lie above the first, and perf's markers above the second.
#define KERNEL_START UINT64_C(0xff00000000000000)
#define LARGEST_MODULE (UINT64_C(1) << 26)
#define KERNEL_END UINT64_C(0xfffffffffffff000)

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

// The number in `perf-123.map` and the like, or 0.
static uint32_t pid_after(const char *name, const char *prefix, const char *follower) {
    char *end = NULL;
    uint64_t pid =
        g_str_has_prefix(name, prefix) ? g_ascii_strtoull(name + strlen(prefix), &end, 10) : 0;
    return pid > 0 && pid < UINT32_MAX && g_str_has_prefix(end, follower) ? (uint32_t)pid : 0;
}

static bool is_kernel_image(const char *module) {
    return g_str_has_prefix(module, "[kernel") || g_str_has_prefix(module, "[guest") ||
           g_str_has_prefix(base_name(module), "vmlinux") || strcmp(module, "/proc/kcore") == 0;
}

// The length of `ext4` in `ext4.ko.xz`, or 0 for any other kind of file.
static size_t kernel_module_stem(const char *name) {
    const char *extension = strstr(name, ".ko");
    bool found = extension != NULL && (extension[3] == '\0' || extension[3] == '.');
    return found ? (size_t)(extension - name) : 0;
}

// Without an address, a name in brackets is a kernel module's unless it is one of these.
static bool is_user_region(const char *module) {
    static const char *const prefixes[] = {"[vdso",     "[vsyscall]", "[vvar", "[uprobes]",
                                           "[vectors]", "[sigpage]",  "[JIT"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(module, prefixes[i])) {
            return true;
        }
    }
    return pm_mapped_path_is_anonymous(module);
}

// A 32-bit kernel lies in the upper half of its addresses. perf may print a module's address as an
// offset, which is too small to be a user's.
static bool may_be_kernel_address(uint64_t address) {
    return address >= KERNEL_START || (address > INT32_MAX && address <= UINT32_MAX) ||
           address < LARGEST_MODULE;
}

pm_text_place pm_text_place_of(const char *module, uint64_t address, uint32_t *pid) {
    const char *name = base_name(module);
    *pid = pid_after(name, "perf-", ".map");
    if (*pid != 0 || pid_after(name, "jitted-", "-") != 0) {
        return PM_TEXT_GENERATED;
    }
    if (*module == '\0' || strcmp(module, "//anon") == 0) {
        return address >= KERNEL_START && address < KERNEL_END ? PM_TEXT_KERNEL : PM_TEXT_ANYWHERE;
    }
    if (*module == '[') {
        bool is_module = !is_user_region(module) && may_be_kernel_address(address) &&
                         strchr(module, ' ') == NULL;
        if (is_kernel_image(module) || is_module) {
            return PM_TEXT_KERNEL;
        }
        return g_str_has_prefix(module, "[JIT") ? PM_TEXT_GENERATED : PM_TEXT_NATIVE;
    }
    bool kernel = is_kernel_image(module) || kernel_module_stem(name) > 0 ||
                  g_str_has_prefix(module, "bpf_") || address >= KERNEL_START;
    return kernel ? PM_TEXT_KERNEL : PM_TEXT_NATIVE;
}

bool pm_text_has_java_path(const char *name) {
    size_t first_stop = strcspn(name, "/.: ");
    size_t class_end = strcspn(name, ".: ");
    const char *slash = memrchr(name, '/', class_end);
    if (first_stop == 0 || slash == NULL || name[class_end] != '.') {
        return false;
    }
    // A hidden class has an address after a slash.
    return g_ascii_isupper(slash[1]) || memchr(name, '$', class_end) != NULL;
}

// What to show for an address that has only a module. The caller frees it.
static char *name_of_module(const pm_text_symbol *symbol) {
    const char *name = base_name(symbol->module);
    if (symbol->place == PM_TEXT_KERNEL && (*name == '\0' || is_kernel_image(symbol->module))) {
        return g_strdup("[kernel]");
    }
    if (symbol->place == PM_TEXT_GENERATED || symbol->place == PM_TEXT_ANYWHERE) {
        return g_strdup(PM_NAME_UNKNOWN);
    }
    if (*symbol->module == '[') {
        return g_strdup(symbol->module);
    }
    size_t stem = kernel_module_stem(name);
    return g_strdup_printf("[%.*s]", (int)(stem > 0 ? stem : pm_mapped_path_length(name)), name);
}

static void add_mark(pm_recording *recording, const char *name) {
    pm_recording_add_frame(recording, &(pm_frame_spec){.name = name, .kind = PM_FRAME_MARK});
}

static void add_other_code(pm_recording *recording, pm_code_kind kind, const char *name) {
    if (kind == PM_CODE_INTERPRETER) {
        add_mark(recording, PM_NAME_INTERPRETED);
        return;
    }
    pm_frame_spec spec = {.name = name,
                          .kind = kind == PM_CODE_STUB ? PM_FRAME_JVM : PM_FRAME_NATIVE};
    pm_recording_add_frame(recording, &spec);
}

static void add_generated(pm_recording *recording, pm_name name, bool signatures) {
    if (name.kind != PM_CODE_METHOD) {
        add_other_code(recording, name.kind, name.frames->name);
        return;
    }
    for (size_t i = 0; i < name.count; i++) {
        const pm_name_frame *frame = &name.frames[i];
        pm_frame_spec spec = {.name = signatures ? frame->signature : frame->name,
                              .file = frame->file,
                              .kind = i == 0 ? PM_FRAME_COMPILED : PM_FRAME_INLINED};
        pm_recording_add_frame(recording, &spec);
    }
}

static void add_code(pm_recording *recording, pm_jit *jit, const pm_code *code, uint64_t address,
                     bool signatures) {
    if (code->kind != PM_CODE_METHOD) {
        add_other_code(recording, code->kind, code->name);
        return;
    }
    pm_inlined_stack stack =
        pm_jit_inlined_stack(jit, code, (uint32_t)(address - code->start), true);
    const pm_java_frame *frames = stack.frames;
    for (size_t i = 0; i < stack.count; i++) {
        pm_frame_spec spec = {.name = pm_method_name(jit, frames[i].method, signatures),
                              .file = pm_method_file(jit, frames[i].method),
                              .line = frames[i].line,
                              .kind = i == 0 ? PM_FRAME_COMPILED : PM_FRAME_INLINED,
                              .tier = code->tier};
        pm_recording_add_frame(recording, &spec);
    }
    if (stack.is_undecided) {
        add_mark(recording, PM_NAME_INLINED_CODE);
    }
}

// With no module to go by, a name counts as Java's only if no native function is spelled so.
static bool is_surely_java(const char *text, const char *native, pm_name name) {
    if (name.kind != PM_CODE_METHOD) {
        return name.kind == PM_CODE_INTERPRETER;
    }
    const char *slash = strchr(text, '/');
    return strchr(text, ';') != NULL || pm_text_has_java_path(text) ||
           (slash == NULL ? strchr(native, '.') != NULL : strstr(slash, "::") != NULL);
}

static pm_frame_kind native_kind(const pm_text_symbol *symbol) {
    if (symbol->inlined) {
        return PM_FRAME_INLINED;
    }
    if (symbol->place == PM_TEXT_KERNEL) {
        return PM_FRAME_KERNEL;
    }
    if (*symbol->name == '\0') {
        return symbol->place == PM_TEXT_NATIVE ? PM_FRAME_NATIVE : PM_FRAME_MARK;
    }
    return pm_mapped_path_is_libjvm(symbol->module) ? PM_FRAME_JVM : PM_FRAME_NATIVE;
}

static void add_printed(pm_recording *recording, const pm_text_symbol *symbol,
                        pm_name_parser *parser, bool signatures) {
    bool named = *symbol->name != '\0';
    g_autofree char *native = named ? pm_native_name(symbol->name) : name_of_module(symbol);
    bool in_file = symbol->place == PM_TEXT_NATIVE || symbol->place == PM_TEXT_KERNEL;
    if (named && !in_file && !symbol->inlined) {
        pm_name name = pm_name_parse(parser, symbol->name, strlen(symbol->name));
        if (symbol->place == PM_TEXT_GENERATED || is_surely_java(symbol->name, native, name)) {
            add_generated(recording, name, signatures);
            return;
        }
    }
    pm_frame_spec spec = {
        .name = native, .module = in_file ? symbol->module : NULL, .kind = native_kind(symbol)};
    pm_recording_add_frame(recording, &spec);
}

void pm_text_name_symbol(const pm_text_symbol *symbol, pm_jit *jit, pm_name_parser *parser,
                         bool signatures, pm_recording *recording) {
    // A text does not say which clock its times are of.
    pm_code_match match = jit != NULL && *symbol->name == '\0'
                              ? pm_jit_find(jit, symbol->address, PM_TIME_UNKNOWN)
                              : (pm_code_match){0};
    if (match.code != NULL) {
        add_code(recording, jit, match.code, symbol->address, signatures);
    } else if (match.ambiguous) {
        add_mark(recording, PM_NAME_AMBIGUOUS);
    } else {
        add_printed(recording, symbol, parser, signatures);
    }
}
