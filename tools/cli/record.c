// perfmap record [OPTION...] (-p PID | -- COMMAND...)
#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/live_arguments.h"
#include "cli/profile_options.h"
#include "cli/record_list.h"
#include "cli/terminal.h"
#include "output/sink.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define STATUS_SECONDS 0.2

typedef struct {
    pm_sampling sampling;
    char *save, *every;
    pm_profile_options *profile;
    pm_live_settings live;
    char *stem; // of the file names that are made up; null when the profile goes to -o or stdout
} recorder;

static void recorder_clear(recorder *self) {
    pm_sampling_clear(&self->sampling);
    g_free(self->save);
    g_free(self->every);
    pm_profile_options_free(self->profile);
    g_free(self->stem);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(recorder, recorder_clear)

// STEM-20250131-235959.EXTENSION in UTC, which never repeats an hour; no such file exists yet.
static char *new_path(const recorder *self, int64_t unix_microseconds) {
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_microseconds / G_USEC_PER_SEC);
    g_autofree char *stamp = g_date_time_format(time, "%Y%m%d-%H%M%S");
    const char *extension = pm_profile_options_extension(self->profile);
    char *path = g_strdup_printf("%s-%s%s", self->stem, stamp, extension);
    for (int number = 2;
         g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(path, G_FILE_TEST_IS_SYMLINK);
         number++) {
        g_free(path);
        path = g_strdup_printf("%s-%s_%d%s", self->stem, stamp, number, extension);
    }
    return path;
}

// Without -o, a page is a new file, and so is anything that would mix with a command's output.
static char *choose_stem(const recorder *self) {
    const char *output = pm_profile_options_output(self->profile);
    const char *extension = pm_profile_options_extension(self->profile);
    if (output == NULL) {
        bool unfit = strcmp(extension, ".html") == 0 ||
                     (strcmp(extension, ".pb.gz") == 0 && isatty(STDOUT_FILENO));
        return unfit || self->live.command != NULL || self->every != NULL ? g_strdup("perfmap")
                                                                          : NULL;
    }
    if (self->every == NULL || strcmp(output, "-") == 0) {
        return NULL;
    }
    if (g_str_has_suffix(output, "/") || g_file_test(output, G_FILE_TEST_IS_DIR)) {
        return g_build_filename(output, "perfmap", NULL);
    }
    return g_strndup(output, strlen(output) -
                                 (g_str_has_suffix(output, extension) ? strlen(extension) : 0));
}

static bool check(recorder *self, GError **error) {
    char *const *command = self->live.command;
    if (command != NULL && (self->sampling.pids != NULL || *command == NULL)) {
        return pm_fail_usage(error, "give either -p PID, or a command after --");
    }
    if (self->every != NULL) {
        pm_profile_options_set_series(self->profile);
    }
    bool named = pm_profile_options_output(self->profile) != NULL;
    if (!pm_sampling_check(&self->sampling, error) ||
        !pm_arguments_seconds("--every", self->every, &self->live.interval, error) ||
        !pm_profile_options_check(self->profile, named ? "folded" : "html", error)) {
        return false;
    }
    self->live.sampling = &self->sampling;
    self->live.resolve = *pm_profile_options_resolve(self->profile);
    self->live.save = self->save;
    self->stem = choose_stem(self);
    g_autofree char *first = self->stem != NULL ? new_path(self, g_get_real_time()) : NULL;
    return first == NULL || pm_sink_check(first, error);
}

static bool parse(recorder *self, int argc, char **argv, GError **error) {
    const GOptionEntry entries[] = {
        {"every", 0, 0, G_OPTION_ARG_FILENAME, &self->every,
         "Write one profile for each interval, with its time in the name", "SECONDS"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &self->save,
         "Also keep the recording and its symbols, for 'perfmap resolve -i DIR'", "DIR"},
        {0},
    };
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "(-p PID | -- COMMAND...)",
        "Profiles running JVMs, or a command and every JVM that it starts. Without -o it writes a\n"
        "new HTML file. Without a target it lists the running JVMs.",
        NULL);
    pm_sampling_add_options(&self->sampling, context);
    g_option_context_add_main_entries(context, entries, NULL);
    self->profile = pm_profile_options_new(context);
    self->live.command = pm_arguments_take_command(&argc, argv);
    if (!pm_arguments_parse(context, &argc, &argv, 0, G_MAXINT, error)) {
        return false;
    }
    return argc == 1 ? check(self, error)
                     : pm_fail_usage(error,
                                     "unexpected argument '%s': a JVM's id goes after -p, and a "
                                     "command after --",
                                     argv[1]);
}

static void announce(const recorder *self, const char *path) {
    if (self->live.command != NULL) {
        pm_say("wrote %s", path);
        return;
    }
    g_autofree char *printable = pm_text_printable(path);
    puts(isatty(STDOUT_FILENO) ? printable : path);
    (void)fflush(stdout);
}

static bool write_profile(const recorder *self, pm_live *live, GError **error) {
    int64_t start = pm_live_get_progress(live).interval_start;
    g_autoptr(pm_profile) profile = pm_live_take(live, error);
    g_autofree char *path = self->stem != NULL ? new_path(self, start) : NULL;
    const char *output = path != NULL ? path : pm_profile_options_output(self->profile);
    if (profile == NULL || !pm_profile_options_write(self->profile, profile, output, error)) {
        return false;
    }
    if (path != NULL) {
        announce(self, path);
    }
    return true;
}

// A command has the terminal to itself.
static void show_progress(const recorder *self, const pm_live *live, double *shown) {
    pm_live_progress progress = pm_live_get_progress(live);
    if (self->live.command != NULL || progress.seconds < *shown + STATUS_SECONDS) {
        return;
    }
    *shown = progress.seconds;
    g_autofree char *limit = g_strdup_printf(" of %g", (double)self->sampling.nanoseconds / 1e9);
    pm_status("recording: %.0f%s s, %" PRIu64 " samples, %" PRIu64 " lost (Ctrl-C ends it)",
              progress.seconds, self->sampling.nanoseconds != 0 ? limit : "", progress.samples,
              progress.lost);
}

static bool has_lost_its_reader(const recorder *self) {
    struct pollfd output = {STDOUT_FILENO, 0, 0};
    return self->stem == NULL && poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0;
}

// A profile that cannot be written does not cost the later ones, or the saved recording.
static int record(const recorder *self, pm_live *live) {
    g_autoptr(GError) error = NULL;
    if (!pm_live_start(live, &error)) {
        return pm_say_error(error);
    }
    int status = 0;
    double shown = -STATUS_SECONDS;
    for (pm_live_state state = PM_LIVE_RUNNING; state != PM_LIVE_ENDED;) {
        show_progress(self, live, &shown);
        state = pm_live_step(live);
        if (state != PM_LIVE_RUNNING && !write_profile(self, live, &error)) {
            status = pm_say_error(error);
            g_clear_error(&error);
        }
        if (state == PM_LIVE_INTERVAL && has_lost_its_reader(self)) {
            pm_live_stop(live);
        }
    }
    return pm_live_finish(live, &error) ? status : pm_say_error(error);
}

int pm_command_record(int argc, char **argv) {
    if (argc == 1) {
        pm_list_jvms();
        return 0;
    }
    g_autoptr(GError) error = NULL;
    g_auto(recorder) self = {.live.input = -1};
    if (!parse(&self, argc, argv, &error)) {
        return pm_say_error(error);
    }
    if (self.live.command == NULL && self.sampling.pids == NULL) {
        pm_list_jvms();
        return 2;
    }
    pm_live *live = pm_live_new(&self.live);
    return pm_live_end(live, record(&self, live));
}
