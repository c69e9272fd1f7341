#include "resolve/jit_files.h"

#include "base/error.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// File times are coarser than the clock that perf reads.
static const int64_t FILE_TIME_SLACK = 1000000000;

typedef struct {
    char *path;
    pm_jit_identity identity;
} listed_journal;

struct pm_jit_files {
    pm_files *files;
    const char *jit_dir;
    GArray *listed; // every journal in jit_dir; null until a look-up needs it
};

pm_jit_files *pm_jit_files_new(pm_files *files, const char *jit_dir) {
    pm_jit_files *jit_files = g_new(pm_jit_files, 1);
    *jit_files = (pm_jit_files){.files = files, .jit_dir = jit_dir};
    return jit_files;
}

void pm_jit_files_free(pm_jit_files *jit_files) {
    if (jit_files != NULL) {
        g_clear_pointer(&jit_files->listed, g_array_unref);
        g_free(jit_files);
    }
}

static void clear_listed(void *journal) {
    g_free(((listed_journal *)journal)->path);
}

static pm_jit *open_listed(const char *path) {
    int fd = pm_file_open(AT_FDCWD, path, PM_OPEN_NOFOLLOW, NULL);
    return fd >= 0 ? pm_jit_open(fd, path, NULL) : NULL;
}

static GArray *list_journals(const char *directory) {
    GArray *listed = g_array_new(FALSE, FALSE, sizeof(listed_journal));
    g_array_set_clear_func(listed, clear_listed);
    g_autoptr(GDir) folder = g_dir_open(directory, 0, NULL);
    for (const char *name = NULL; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_autoptr(pm_jit) jit = g_str_has_suffix(name, ".journal") ? open_listed(path) : NULL;
        if (jit != NULL && pm_jit_get_identity(jit)->source == PM_JIT_JOURNAL) {
            listed_journal journal = {g_steal_pointer(&path), *pm_jit_get_identity(jit)};
            g_array_append_val(listed, journal);
        }
    }
    return listed;
}

static pm_jit *search_jit_dir(pm_jit_files *jit_files, const pm_jit_query *query) {
    if (jit_files->jit_dir == NULL || !query->is_jvm) {
        return NULL;
    }
    if (jit_files->listed == NULL) {
        jit_files->listed = list_journals(jit_files->jit_dir);
    }
    for (guint i = 0; i < jit_files->listed->len; i++) {
        const listed_journal *journal = &g_array_index(jit_files->listed, listed_journal, i);
        if (query->owns(query->context, &journal->identity)) {
            return open_listed(journal->path);
        }
    }
    return NULL;
}

static bool is_older(int fd, int64_t time) {
    struct stat status;
    return time != 0 && fstat(fd, &status) == 0 &&
           status.st_mtim.tv_sec < (time - FILE_TIME_SLACK) / 1000000000;
}

// `foreign` is set when the file is sound, but another process's.
static pm_jit *open_one(pm_files *files, const pm_jit_query *query, const char *path, bool *foreign,
                        GError **error) {
    int fd = files->open_jit(files, query->pid, path, error);
    if (fd < 0) {
        return NULL;
    }
    bool stale = is_older(fd, query->started);
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(pm_jit) jit = pm_jit_open(fd, name, error);
    if (jit == NULL) {
        return NULL;
    }
    const pm_jit_identity *identity = pm_jit_get_identity(jit);
    if (identity->source == PM_JIT_JOURNAL ? !query->owns(query->context, identity) : stale) {
        *foreign = true;
        pm_fail(error, "%s is from another process with the same PID", name);
        return NULL;
    }
    return g_steal_pointer(&jit);
}

static char *tmp_path(uint32_t pid, const char *extension) {
    return g_strdup_printf("/tmp/perf-%u.%s", pid, extension);
}

// Keeps the first failure that says more than "no such file".
static void keep_cause(GError **cause, GError **failure) {
    if (*cause == NULL && *failure != NULL &&
        !g_error_matches(*failure, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
        *cause = g_steal_pointer(failure);
    }
    g_clear_error(failure);
}

static char *explain_absence(const pm_jit_files *jit_files, const pm_jit_query *query) {
    if (query->recorder == PM_RECORDER_PERFMAP) {
        return query->is_jvm ? g_strdup("the agent was not loaded into that JVM")
                             : g_strdup("its runtime wrote no map file for perf");
    }
    return g_strdup_printf(
        "there is no perf-%u.journal or .map in %s. %s, or name the files' folder with --jit-dir",
        query->pid, jit_files->jit_dir != NULL ? jit_files->jit_dir : "/tmp",
        query->is_jvm ? "Run the JVM with the agent"
                      : "Have its runtime write a map for perf (a JVM does with the agent)");
}

static bool has_next_journal(pm_files *files, uint32_t pid) {
    return files->has_next_journal != NULL && files->has_next_journal(files, pid);
}

// A failure leaves the journal superseded, so the next refresh tries again.
static bool continue_journal(pm_files *files, uint32_t pid, pm_jit *jit) {
    g_autofree char *path = tmp_path(pid, "journal");
    bool changed = false;
    do {
        int fd = files->open_jit(files, pid, path, NULL);
        if (fd < 0) {
            break;
        }
        changed |= pm_jit_continue(jit, fd, NULL);
    } while (pm_jit_is_superseded(jit) && has_next_journal(files, pid));
    return changed;
}

// The first file that is held may be one that an earlier process with this PID left.
static pm_jit *open_journal(pm_files *files, const pm_jit_query *query, bool *foreign,
                            GError **error) {
    g_autofree char *path = tmp_path(query->pid, "journal");
    pm_jit *jit = open_one(files, query, path, foreign, error);
    if (jit == NULL && has_next_journal(files, query->pid)) {
        g_clear_error(error);
        jit = open_one(files, query, path, foreign, error);
    }
    if (jit != NULL && pm_jit_is_superseded(jit) && has_next_journal(files, query->pid)) {
        continue_journal(files, query->pid, jit);
    }
    return jit;
}

pm_jit *pm_jit_files_open(pm_jit_files *jit_files, const pm_jit_query *query, GError **error) {
    g_autofree char *map = tmp_path(query->pid, "map");
    g_autoptr(GError) cause = NULL;
    GError *failure = NULL;
    bool foreign = false;

    pm_jit *jit = open_journal(jit_files->files, query, &foreign, &failure);
    keep_cause(&cause, &failure);
    if (jit == NULL) {
        jit = search_jit_dir(jit_files, query);
    }
    if (jit == NULL && query->dump_path != NULL) {
        jit = open_one(jit_files->files, query, query->dump_path, &foreign, &failure);
        keep_cause(&cause, &failure);
    }
    // The agent writes both files, so the map beside a foreign journal is foreign too.
    if (jit == NULL && !foreign) {
        jit = open_one(jit_files->files, query, map, &foreign, &failure);
        keep_cause(&cause, &failure);
    }
    if (jit == NULL) {
        g_autofree char *why =
            cause != NULL ? g_strdup(cause->message) : explain_absence(jit_files, query);
        pm_fail(error, "generated code of process %u has no names: %s", query->pid, why);
    }
    return jit;
}

bool pm_jit_files_refresh(pm_jit_files *jit_files, uint32_t pid, pm_jit *jit) {
    bool changed = pm_jit_refresh(jit);
    if (pm_jit_is_superseded(jit)) {
        changed |= continue_journal(jit_files->files, pid, jit);
    }
    return changed;
}
