#include "resolve/input.h"

#include "base/error.h"
#include "host/local_files.h"
#include "host/saved.h"
#include "import/input.h"
#include "profile/sum.h"
#include "resolve/jit_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

static bool judge_later(G_GNUC_UNUSED const void *context,
                        G_GNUC_UNUSED const pm_jit_identity *identity) {
    return true;
}

static pm_jit *open_jit(void *jit_files, uint32_t pid, GError **error) {
    return pm_jit_files_open(jit_files, &(pm_jit_query){.pid = pid, .owns = judge_later}, error);
}

static pm_profile *resolve_input(pm_input *input, const pm_resolve_options *options,
                                 GError **error) {
    pm_recording *recording = input->source->recording;
    if (options->off_cpu && input->kind != PM_INPUT_RECORDING) {
        pm_fail(error, "%s is %s, which has no context switches for --off-cpu to weigh",
                input->name, input->kind == PM_INPUT_TEXT ? "text" : "a pprof profile");
        return NULL;
    }
    bool has_no_threads = recording->folded;
    pm_profile *profile = pm_resolve_source(input->source, options, error);
    if (profile != NULL && has_no_threads &&
        (options->detail & (PM_DETAIL_THREADS | PM_DETAIL_PIDS))) {
        pm_profile_note(profile, "--threads and --pids add nothing to %s",
                        input->kind == PM_INPUT_TEXT ? "folded stacks" : "this pprof profile");
    }
    return profile;
}

static pm_profile *resolve_fd(int fd, const char *name, const pm_resolve_options *options,
                              pm_input_names names, GError **error) {
    struct stat status;
    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    int64_t written = is_file ? (status.st_mtim.tv_sec + 1) * SECOND : 0;
    pm_files *files = pm_local_files_new(options->jit_dir, options->symfs, written);
    pm_jit_files *jit_files =
        pm_jit_files_new(options->files != NULL ? options->files : files, options->jit_dir);
    bool signatures = options->detail & PM_DETAIL_SIGNATURES;
    pm_text_options text = {.signatures = signatures,
                            .folded_signatures = signatures || names == PM_NAMES_AS_WRITTEN,
                            .pids = options->detail & PM_DETAIL_PIDS,
                            .by_period = options->weight == PM_WEIGHT_PERIOD,
                            .by_samples = options->weight == PM_WEIGHT_SAMPLES,
                            .event = options->event,
                            .files_chosen = options->jit_dir != NULL || options->symfs != NULL,
                            .open_jit = open_jit,
                            .context = jit_files,
                            .progress = options->progress};
    pm_profile *profile = NULL;
    pm_input *input = pm_input_open(fd, name, options->detail, &text, error);
    if (input != NULL) {
        profile = resolve_input(input, options, error);
        if (!pm_input_close(input, profile, error)) {
            g_clear_pointer(&profile, pm_profile_free);
        }
    }
    pm_jit_files_free(jit_files);
    pm_local_files_free(files);
    return profile;
}

static pm_profile *resolve_file(const char *path, const pm_resolve_options *options,
                                pm_input_names names, GError **error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        pm_fail_errno(error, "%s", path);
        return NULL;
    }
    pm_profile *profile = resolve_fd(fd, path, options, names, error);
    close(fd);
    return profile;
}

static bool has_member(const char *directory, const char *name) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static pm_profile *resolve_saved(const char *directory, pm_resolve_options options,
                                 GError **error) {
    g_autofree char *data = g_build_filename(directory, PM_SAVED_RECORDING, NULL);
    g_autofree char *kallsyms = g_build_filename(directory, PM_SAVED_KALLSYMS, NULL);
    g_autofree char *root = g_build_filename(directory, PM_SAVED_ROOT, NULL);
    if (options.kallsyms == NULL && has_member(directory, PM_SAVED_KALLSYMS)) {
        options.kallsyms = kallsyms;
    }
    options.off_cpu |= has_member(directory, PM_SAVED_OFF_CPU);
    options.jit_dir = options.jit_dir != NULL ? options.jit_dir : directory;
    pm_files *files = NULL;
    if (options.symfs == NULL && g_file_test(root, G_FILE_TEST_IS_DIR)) {
        options.files = files = pm_saved_files_new(options.jit_dir, root);
        options.symfs = root;
    }
    pm_profile *profile = resolve_file(data, &options, PM_NAMES_AS_WRITTEN, error);
    pm_local_files_free(files);
    return profile;
}

static pm_profile *resolve_path(const char *path, const pm_resolve_options *options,
                                pm_input_names names, GError **error) {
    if (strcmp(path, "-") == 0) {
        return resolve_fd(STDIN_FILENO, "standard input", options, names, error);
    }
    return has_member(path, PM_SAVED_RECORDING) ? resolve_saved(path, *options, error)
                                                : resolve_file(path, options, names, error);
}

// `perf record --threads` makes a directory with the files `data`, `data.0` and so on.
static bool is_folder_of_inputs(const char *path) {
    return strcmp(path, "-") != 0 && g_file_test(path, G_FILE_TEST_IS_DIR) &&
           !has_member(path, PM_SAVED_RECORDING) && !has_member(path, "data") &&
           !has_member(path, "data.0");
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

// A hidden file may be an interval that is still being written.
static bool add_members(GPtrArray *paths, const char *folder, GError **error) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (listing == NULL) {
        return false;
    }
    guint start = paths->len;
    for (const char *name = NULL; (name = g_dir_read_name(listing)) != NULL;) {
        if (name[0] != '.') {
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
        }
    }
    if (paths->len == start) {
        return pm_fail(error, "%s is not a whole perf recording, and holds no profiles", folder);
    }
    qsort((void *)(paths->pdata + start), paths->len - start, sizeof(char *), compare_paths);
    return true;
}

GPtrArray *pm_resolve_list_inputs(const char *const *given, GError **error) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (; *given != NULL; given++) {
        if (!is_folder_of_inputs(*given)) {
            g_ptr_array_add(paths, g_strdup(*given));
        } else if (!add_members(paths, *given, error)) {
            return NULL;
        }
    }
    return g_steal_pointer(&paths);
}

// An interval without samples leaves such a file of folded stacks.
static bool is_empty_file(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size == 0;
}

pm_profile *pm_resolve_inputs(const char *const *paths, const pm_resolve_options *options,
                              pm_input_names names, GError **error) {
    g_autoptr(GPtrArray) inputs = pm_resolve_list_inputs(paths, error);
    // Each binary and journal in use keeps a descriptor, and a system-wide recording has thousands.
    pm_file_allow_many();
    g_autoptr(pm_profile) sum = NULL;
    const char *first_empty = NULL;
    guint empty = 0;
    for (guint i = 0; inputs != NULL && i < inputs->len; i++) {
        const char *path = inputs->pdata[i];
        // When all are empty, the last gives the error.
        if (empty + 1 < inputs->len && is_empty_file(path)) {
            first_empty = empty++ == 0 ? path : first_empty;
            continue;
        }
        g_autoptr(pm_profile) profile = resolve_path(path, options, names, error);
        if (profile == NULL) {
            return NULL;
        }
        if (sum == NULL) {
            sum = g_steal_pointer(&profile);
        } else if (!pm_profile_add(sum, profile, error)) {
            g_prefix_error(error, "%s cannot be added to the inputs before it: ", path);
            return NULL;
        }
    }
    if (empty > 0) {
        pm_profile_note(sum, "empty inputs add nothing: %u of %u, such as %s", empty, inputs->len,
                        first_empty);
    }
    return g_steal_pointer(&sum);
}
