// perfmap top -p PID
#include "base/error.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/live_arguments.h"
#include "cli/profile_options.h"
#include "cli/record_list.h"
#include "cli/terminal.h"
#include "cli/top_table.h"
#include "output/summary.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define HALF_LIFE_SECONDS 1.0
// Lines are cut at the window's edge instead of wrapping, while a screen is drawn.
#define SCREEN_START "\033[H\033[J\033[?7l"
#define SCREEN_END "\033[?7h"
enum { PLAIN_ROWS = 20, OTHER_LINES = 6 };

typedef struct {
    pm_sampling sampling;
    char *every;
    pm_profile_options *profile;
    pm_live_settings live;
    pm_top_table *table;
    char *summary;
    bool by_total;
    struct termios modes; // to restore, when `live.input` is the keyboard
} viewer;

static void viewer_clear(viewer *self) {
    if (self->live.input >= 0) {
        tcsetattr(self->live.input, TCSAFLUSH, &self->modes);
    }
    pm_sampling_clear(&self->sampling);
    g_free(self->every);
    pm_profile_options_free(self->profile);
    pm_top_table_free(self->table);
    g_free(self->summary);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(viewer, viewer_clear)

static bool parse(viewer *self, int argc, char **argv, GError **error) {
    const GOptionEntry entries[] = {
        {"every", 0, 0, G_OPTION_ARG_FILENAME, &self->every, "Update this often (default: 1)",
         "SECONDS"},
        {0},
    };
    g_autoptr(GOptionContext) context = pm_arguments_context(
        "-p PID",
        "Shows the hottest methods of running JVMs. Keys: s sorts by self, t by total, q quits.",
        NULL);
    pm_sampling_add_options(&self->sampling, context);
    g_option_context_add_main_entries(context, entries, NULL);
    self->profile = pm_profile_options_new(context);
    if (!pm_arguments_parse(context, &argc, &argv, 0, 0, error) ||
        !pm_sampling_check(&self->sampling, error) ||
        !pm_arguments_seconds("--every", self->every, &self->live.interval, error) ||
        !pm_profile_options_check(self->profile, "text", error)) {
        return false;
    }
    self->live.sampling = &self->sampling;
    self->live.resolve = *pm_profile_options_resolve(self->profile);
    return (pm_profile_options_output(self->profile) == NULL &&
            strcmp(pm_profile_options_extension(self->profile), ".txt") == 0) ||
           pm_fail_usage(error, "top writes no profile; use 'perfmap record --every SECONDS'");
}

static void take_keyboard(viewer *self) {
    if (!isatty(STDOUT_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
        tcgetattr(STDIN_FILENO, &self->modes) != 0) {
        return;
    }
    struct termios modes = self->modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 0;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    self->live.input = STDIN_FILENO;
}

// False when nobody reads the output any more.
static bool draw(const viewer *self) {
    struct winsize window = {0};
    bool on_screen = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0;
    unsigned rows = window.ws_row > OTHER_LINES ? window.ws_row - OTHER_LINES : PLAIN_ROWS;
    rows = pm_profile_options_rows(self->profile, rows);
    g_autoptr(GString) text = g_string_new(on_screen ? SCREEN_START : "");
    g_string_append(text, self->summary);
    pm_top_table_format(self->table, self->by_total, rows != 0 ? rows : G_MAXUINT, text);
    if (self->live.input >= 0) {
        g_string_append(text, "s: sort by self   t: sort by total   q: quit\n");
    }
    g_string_append(text, on_screen ? SCREEN_END : "\n");
    pm_status_clear();
    return fputs(text->str, stdout) >= 0 && fflush(stdout) == 0;
}

static bool obey_keys(viewer *self) {
    struct pollfd keyboard = {self->live.input, POLLIN, 0};
    char key = 0;
    if (poll(&keyboard, 1, 0) <= 0) {
        return true;
    }
    if (read(self->live.input, &key, 1) != 1 || key == 'q') {
        return false;
    }
    self->by_total = key == 't' || (self->by_total && key != 's');
    return draw(self);
}

static bool update(viewer *self, pm_live *live, GError **error) {
    g_autoptr(pm_profile) profile = pm_live_take(live, error);
    if (profile == NULL) {
        return false;
    }
    pm_profile_options_filter(self->profile, profile);
    pm_top_table_add(self->table, profile, pm_profile_options_style(self->profile),
                     exp2(-(double)self->live.interval / 1e9 / HALF_LIFE_SECONDS));
    g_autofree char *headline = pm_summary_headline(profile);
    g_autofree char *shares = pm_summary_shares(profile);
    g_auto(GStrv) advice = pm_summary_advice(profile);
    g_free(self->summary);
    self->summary =
        g_strdup_printf("%s\n%s\n%s\n", headline, shares, advice[0] != NULL ? advice[0] : "");
    return true;
}

static bool watch(viewer *self, pm_live *live, GError **error) {
    if (!pm_live_start(live, error)) {
        return false;
    }
    pm_status("sampling");
    for (pm_live_state state = PM_LIVE_RUNNING; state != PM_LIVE_ENDED;) {
        state = pm_live_step(live);
        if (state != PM_LIVE_RUNNING && !update(self, live, error)) {
            return false;
        }
        if ((state != PM_LIVE_RUNNING && !draw(self)) || !obey_keys(self)) {
            return true;
        }
    }
    return pm_live_finish(live, error);
}

int pm_command_top(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_auto(viewer) self = {.live = {.input = -1, .interval = UINT64_C(1000000000)},
                           .table = pm_top_table_new(),
                           .summary = g_strdup("")};
    if (!parse(&self, argc, argv, &error)) {
        return pm_say_error(error);
    }
    if (self.sampling.pids == NULL) {
        pm_list_jvms();
        return 2;
    }
    take_keyboard(&self);
    pm_live *live = pm_live_new(&self.live);
    return pm_live_end(live, watch(&self, live, &error) ? 0 : pm_say_error(error));
}
