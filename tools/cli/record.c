// perfmap record [OPTION...] (-p PID | -a | --cgroup DIR | -- COMMAND...)
#include "base/command_line.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/record_list.h"
#include "cli/sampling.h"
#include "cli/terminal.h"
#include "output/output.h"
#include "output/push.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    pm_sampling sampling;
    char *save, *every, *push_url, *command_line;
    pm_profile_options *profile;
    pm_live_settings settings;
    bool writes; // profiles go to files or stdout, and not only to --push
    char *stem;  // of the file names that are made up; null when the profile goes to -o or stdout

    pm_live *live;
    pm_push *push;
    bool begun;
    unsigned profiles;
    int status;
} recorder;

static void recorder_clear(recorder *self) {
    pm_sampling_clear(&self->sampling);
    g_free(self->save);
    g_free(self->every);
    g_free(self->push_url);
    g_free(self->command_line);
    pm_push_free(self->push);
    pm_profile_options_free(self->profile);
    g_free(self->stem);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(recorder, recorder_clear)

// STEM-20250131-235959.EXTENSION in UTC, which never repeats an hour; no such file exists yet.
static char *new_path(const recorder *self, int64_t unix_seconds) {
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_seconds);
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
        return unfit || self->settings.command != NULL || self->every != NULL ? g_strdup("perfmap")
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
    if (self->every != NULL) {
        pm_profile_options_set_series(self->profile);
    }
    bool named = pm_profile_options_output(self->profile) != NULL;
    self->writes = named || self->push_url == NULL;
    const char *default_format = self->writes ? "html" : "otlp";
    if (!pm_profile_options_check(self->profile, named ? "folded" : default_format, error)) {
        return false;
    }
    if (self->push_url != NULL) {
        pm_resolve_options *resolve = pm_profile_options_resolve(self->profile);
        unsigned unwanted = resolve->event != NULL ? PM_DETAIL_EVENTS : 0;
        resolve->detail |= pm_format_named("otlp")->detail & ~unwanted;
    }
    pm_live_settings *settings = &self->settings;
    if (!pm_duration_parse("--every", self->every, PM_DURATION_LENGTH, &settings->interval,
                           error) ||
        !pm_sampling_check(&self->sampling, self->profile, settings, error)) {
        return false;
    }
    settings->save = self->save;
    settings->command_line = self->command_line;
    self->stem = self->writes ? choose_stem(self) : NULL;
    g_autofree char *first = self->stem != NULL ? new_path(self, time(NULL)) : NULL;
    return first == NULL || pm_sink_check(first, error);
}

// The URL of --push is left out, because even its path may be a secret.
static char *describe_command(char *const *argv) {
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, "perfmap");
    for (char *const *word = argv; *word != NULL; word++) {
        bool is_url = word > argv && strcmp(word[-1], "--push") == 0;
        if (!is_url && strcmp(*word, "--push") != 0 && !g_str_has_prefix(*word, "--push=")) {
            g_ptr_array_add(words, *word);
        }
    }
    g_ptr_array_add(words, NULL);
    return pm_command_line_show((char **)words->pdata);
}

static bool parse(recorder *self, int argc, char **argv, GError **error) {
    const GOptionEntry entries[] = {
        {"every", 0, 0, G_OPTION_ARG_FILENAME, &self->every,
         "Write one profile for each interval, with its time in the name", "SECONDS"},
        {"push", 0, 0, G_OPTION_ARG_FILENAME, &self->push_url,
         "Send each profile to this collector, by OTLP over HTTP", "URL"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &self->save,
         "Also keep the recording and its symbols, for 'perfmap resolve -i DIR'", "DIR"},
        {0},
    };
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "(-p PID | -a | --cgroup DIR | -- COMMAND...)",
        "Profiles running processes, the whole host, a cgroup, or a command and all that it "
        "starts.\n"
        "Without -o it writes a new HTML file. Without a target it lists the running JVMs.",
        NULL);
    pm_sampling_add_options(&self->sampling, context);
    g_option_context_add_main_entries(context, entries, NULL);
    self->profile = pm_profile_options_new(context);
    self->command_line = describe_command(argv);
    self->settings.command = pm_arguments_take_command(&argc, argv);
    if (!pm_arguments_parse(context, &argc, &argv, G_MAXINT, error)) {
        return false;
    }
    if (argc > 1) {
        return pm_fail_usage(
            error, "unexpected argument '%s': a process id goes after -p, and a command after --",
            argv[1]);
    }
    return check(self, error);
}

static void announce(const recorder *self, const char *path) {
    if (self->settings.command != NULL) {
        pm_say("wrote %s", path);
        return;
    }
    g_autofree char *printable = pm_text_printable(path);
    puts(isatty(STDOUT_FILENO) ? printable : path);
    (void)fflush(stdout);
}

static bool has_lost_its_reader(const recorder *self) {
    struct pollfd output = {STDOUT_FILENO, 0, 0};
    return self->stem == NULL && poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0;
}

// A profile that cannot be written does not cost the later ones, or the saved recording.
static void write_profile(recorder *self, pm_profile *profile, int64_t start) {
    g_autoptr(GError) error = NULL;
    g_autofree char *path = self->stem != NULL ? new_path(self, start / 1000000000) : NULL;
    const char *output = path != NULL ? path : pm_profile_options_output(self->profile);
    if (!pm_profile_options_write(self->profile, profile, output, &error)) {
        self->status = pm_say_error(error);
    } else if (path != NULL) {
        announce(self, path);
    }
    if (has_lost_its_reader(self)) {
        pm_live_stop(self->live);
    }
}

static void say_push_messages(pm_push *push) {
    for (char *text = NULL; push != NULL && (text = pm_push_next_message(push)) != NULL;) {
        pm_say("%s", text);
        g_free(text);
    }
}

static void on_profile(void *context, pm_profile *profile, int64_t start) {
    recorder *self = context;
    bool is_first = self->profiles++ == 0;
    if (self->writes) {
        write_profile(self, profile, start);
    } else {
        pm_profile_options_filter(self->profile, profile);
        // A service's log gets only the summaries that are news.
        if (is_first || profile->quality.lost > 0) {
            pm_say_summary("", profile);
        }
    }
    if (is_first && pm_live_level(self->live) != NULL) {
        pm_say("sampler: %s", pm_live_level(self->live));
    }
    if (self->push != NULL) {
        pm_push_add(self->push, profile);
    } else {
        pm_profile_free(profile);
    }
}

static void on_progress(void *context, const pm_live_progress *progress) {
    recorder *self = context;
    say_push_messages(self->push);
    if (self->settings.command != NULL) {
        return; // it has the terminal to itself
    }
    uint64_t duration = self->settings.duration;
    if (!self->begun && duration == 0 && !isatty(STDERR_FILENO)) {
        pm_say("sampling until SIGINT or SIGTERM"); // a script can wait for this
    }
    self->begun = true;
    g_autofree char *limit = g_strdup_printf(" of %g", (double)duration / 1e9);
    pm_status("recording: %.0f%s s, %" PRIu64 " samples, %" PRIu64 " lost (Ctrl-C ends it)",
              progress->seconds, duration != 0 ? limit : "", progress->samples, progress->lost);
}

// Returns whether every profile arrived.
static bool finish_pushing(pm_push *push) {
    pm_push_totals totals = pm_push_finish(push);
    say_push_messages(push);
    pm_say("profiles pushed: %" PRIu64 ", dropped: %" PRIu64, totals.sent, totals.dropped);
    return totals.dropped == 0;
}

static int record(recorder *self) {
    if (self->push_url != NULL) {
        g_autoptr(GError) error = NULL;
        self->push = pm_push_new(self->push_url, &error);
        if (self->push == NULL) {
            return pm_say_error(error);
        }
    }
    if (self->settings.command == NULL) {
        pm_status("attaching");
    }
    int status = pm_sampling_run(self->live);
    if (self->push != NULL && self->profiles > 0 && !finish_pushing(self->push)) {
        self->status = 1;
    }
    return status != 0 ? status : self->status;
}

int pm_command_record(int argc, char **argv) {
    if (argc == 1) {
        pm_list_jvms();
        return 0;
    }
    g_autoptr(GError) error = NULL;
    g_auto(recorder) self = {0};
    if (!parse(&self, argc, argv, &error)) {
        return pm_say_error(error);
    }
    if (self.settings.command == NULL && !pm_sampling_has_target(&self.sampling)) {
        pm_list_jvms();
        return 2;
    }
    pm_live_listener listener = {&self, on_profile, pm_sampling_say, on_progress};
    self.live = pm_live_new(&self.settings, &listener, &error);
    return self.live != NULL ? pm_sampling_end(self.live, record(&self)) : pm_say_error(error);
}
