// perfmap top (-p PID | -a | --cgroup DIR)
#include "base/duration.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/live_arguments.h"
#include "cli/record_list.h"
#include "cli/sampling.h"
#include "cli/terminal.h"
#include "cli/top_table.h"
#include "output/summary.h"

#include <glib-unix.h>
#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define HALF_LIFE_SECONDS 1.0
// Lines are cut at the window's edge instead of wrapping, while a screen is drawn.
#define SCREEN_START "\033[H\033[J\033[?7l"
#define SCREEN_END "\033[?7h"
enum { PLAIN_ROWS = 20, OTHER_LINES = 6 };

// What the screen shows of one event.
typedef struct {
    pm_top_table *table;
    char *summary;
} event_view;

typedef struct {
    pm_sampling sampling;
    char *every;
    pm_profile_options *profile;
    pm_live_settings settings;
    pm_live *live;

    GArray *views; // event_view, by event
    unsigned shown;
    bool by_total, quitting;
    guint keyboard;       // its source on the main loop, or 0
    struct termios modes; // to restore, with `keyboard`
} viewer;

static void clear_view(void *data) {
    event_view *view = data;
    pm_top_table_free(view->table);
    g_free(view->summary);
}

static void release_keyboard(viewer *self) {
    if (self->keyboard != 0) {
        g_clear_handle_id(&self->keyboard, g_source_remove);
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &self->modes);
    }
}

static void viewer_clear(viewer *self) {
    pm_sampling_clear(&self->sampling);
    g_free(self->every);
    pm_profile_options_free(self->profile);
    g_array_unref(self->views);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(viewer, viewer_clear)

static bool parse(viewer *self, int argc, char **argv, GError **error) {
    const GOptionEntry entries[] = {
        {"every", 0, 0, G_OPTION_ARG_FILENAME, &self->every, "Update this often (default: 1)",
         "SECONDS"},
        {0},
    };
    g_autoptr(GOptionContext) context =
        pm_arguments_context("(-p PID | -a | --cgroup DIR)",
                             "Shows the hottest methods of running processes. Keys: s sorts by "
                             "self, t by total, e shows\n"
                             "the next event, q quits.",
                             NULL);
    pm_sampling_add_options(&self->sampling, context);
    g_option_context_add_main_entries(context, entries, NULL);
    self->profile = pm_profile_options_new(context);
    if (!pm_arguments_parse(context, &argc, &argv, 0, error) ||
        !pm_duration_parse("--every", self->every, PM_DURATION_LENGTH, &self->settings.interval,
                           error) ||
        !pm_profile_options_check(self->profile, "text", error)) {
        return false;
    }
    if (pm_profile_options_output(self->profile) != NULL ||
        strcmp(pm_profile_options_extension(self->profile), ".txt") != 0) {
        return pm_fail_usage(error, "top writes no profile; use 'perfmap record --every SECONDS'");
    }
    return pm_sampling_check(&self->sampling, self->profile, &self->settings, error);
}

static void quit(viewer *self) {
    self->quitting = true;
    release_keyboard(self);
    pm_live_stop(self->live);
}

static bool shows_several(const viewer *self) {
    return self->views->len > 1 && self->settings.resolve.event == NULL;
}

static void add_view(const viewer *self, unsigned event, unsigned rows, GString *text) {
    const event_view *view = &g_array_index(self->views, event_view, event);
    rows = pm_profile_options_rows(self->profile, rows);
    g_string_append(text, view->summary);
    pm_top_table_format(view->table, self->by_total, rows != 0 ? rows : G_MAXUINT, text);
}

// A screen shows one event at a time, and other output one after the other.
static void draw(viewer *self) {
    struct winsize window = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0) {
        g_string_append(text, SCREEN_START);
        add_view(self, self->shown,
                 window.ws_row > OTHER_LINES ? window.ws_row - OTHER_LINES : PLAIN_ROWS, text);
        if (self->keyboard != 0) {
            g_string_append_printf(text, "s: sort by self   t: sort by total   %sq: quit\n",
                                   shows_several(self) ? "e: next event   " : "");
        }
        g_string_append(text, SCREEN_END);
    } else {
        for (unsigned event = 0; event < self->views->len; event++) {
            if (shows_several(self) || event == self->shown) {
                add_view(self, event, PLAIN_ROWS, text);
                g_string_append_c(text, '\n');
            }
        }
    }
    pm_status_clear();
    if (fputs(text->str, stdout) < 0 || fflush(stdout) != 0) {
        quit(self); // nobody reads it any more
    }
}

static gboolean on_key(int fd, G_GNUC_UNUSED GIOCondition condition, void *context) {
    viewer *self = context;
    char key = 0;
    if (read(fd, &key, 1) != 1 || key == 'q') {
        quit(self);
        return G_SOURCE_REMOVE;
    }
    self->by_total = key == 't' || (self->by_total && key != 's');
    if (self->views->len > 0) {
        self->shown = (self->shown + (key == 'e' && shows_several(self))) % self->views->len;
        draw(self);
    }
    return G_SOURCE_CONTINUE;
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
    self->keyboard = g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_key, self);
}

static void update_view(const viewer *self, const pm_profile *profile, uint32_t event) {
    event_view *view = &g_array_index(self->views, event_view, event);
    pm_top_table_add(view->table, profile, event, pm_profile_options_style(self->profile),
                     exp2(-(double)self->settings.interval / 1e9 / HALF_LIFE_SECONDS));
    g_autofree char *headline = pm_summary_event_headline(profile, event);
    g_autofree char *shares = pm_summary_event_shares(profile, event);
    g_auto(GStrv) notes = pm_summary_notes(profile);
    const char *level = pm_live_level(self->live);
    g_free(view->summary);
    view->summary =
        g_strdup_printf("%s%s%s\n%s\n%s\n", headline, level != NULL ? "; sampler: " : "",
                        level != NULL ? level : "", shares, notes[0] != NULL ? notes[0] : "");
}

static void on_profile(void *context, pm_profile *taken, G_GNUC_UNUSED int64_t start) {
    viewer *self = context;
    g_autoptr(pm_profile) profile = taken;
    if (self->quitting || profile->events->len == 0) {
        return;
    }
    pm_profile_options_filter(self->profile, profile);
    if (self->views->len == 0) {
        self->shown = profile->shown;
    }
    for (uint32_t event = 0; event < profile->events->len; event++) {
        if (event == self->views->len) {
            event_view view = {.table = pm_top_table_new()};
            g_array_append_val(self->views, view);
        }
        update_view(self, profile, event);
    }
    draw(self);
}

int pm_command_top(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    g_auto(viewer) self = {.settings = {.interval = UINT64_C(1000000000)},
                           .views = g_array_new(FALSE, FALSE, sizeof(event_view))};
    g_array_set_clear_func(self.views, clear_view);
    if (!parse(&self, argc, argv, &error)) {
        return pm_say_error(error);
    }
    if (!pm_sampling_has_target(&self.sampling)) {
        pm_list_jvms();
        return 2;
    }
    pm_live_listener listener = {&self, on_profile, pm_sampling_say, NULL};
    self.live = pm_live_new(&self.settings, &listener, &error);
    if (self.live == NULL) {
        return pm_say_error(error);
    }
    take_keyboard(&self);
    pm_status("sampling");
    int status = pm_sampling_run(self.live);
    release_keyboard(&self);
    return pm_sampling_end(self.live, status);
}
