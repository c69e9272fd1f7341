#include "live/live.h"

#include "base/error.h"
#include "host/discovery.h"
#include "host/signals.h"
#include "host/system.h"
#include "jvm/command.h"
#include "jvm/jvm.h"
#include "live/feed.h"
#include "live/timetable.h"

#include <glib-unix.h>
#include <malloc.h>
#include <unistd.h>

// A JVM reports code some time after it first runs, so samples wait this long for their names.
#define HOLD_BACK (750 * PM_MILLISECOND)
// At the end there is no such wait to be had for free, and most reports come within this time.
#define LAST_HOLD_BACK (200 * PM_MILLISECOND)
// A command's processes come and go, and one in a container must be seen while it lives.
#define COMMAND_TICK (50 * PM_MILLISECOND)
#define TICK (200 * PM_MILLISECOND)
// Each look at a host's processes costs more, and such a recording goes on for ever.
#define HOST_TICK (500 * PM_MILLISECOND)
// How long the start waits for JVMs that the user did not name.
#define ATTACH_PATIENCE (5 * PM_SECOND)
#define RECOMPILE_PATIENCE (20 * PM_SECOND)

typedef enum {
    ATTACHING,
    SAMPLING,
    DRAINING, // sampling has stopped, and the last samples wait for their names
    FINISHED,
} live_phase;

struct pm_live {
    pm_live_settings settings;
    pm_live_listener listener;
    pm_event_choice choice;
    pm_scope scope;
    GArray *pids; // of the scope
    GSource *clock, *signals;

    pm_sources *sources;
    pm_saved *saved;
    pm_command *command;
    pm_attachment_plan plan;
    pm_targets *targets;
    pm_discovery *discovery; // while no sampler tells of processes
    pm_feed *feed;

    live_phase phase;
    bool interrupted, command_started;
    uint64_t next_look;       // at the processes
    uint64_t attach_deadline; // for JVMs that are not required
    uint64_t stopped, drained_at;
    uint64_t horizon; // stays the same while `reading`, and never goes back
    bool reading;
    pm_timetable timetable;
    char *calls;
    GError *failure; // the first one
};

// Takes over `failure`, which may be null.
static void keep_failure(pm_live *live, GError *failure) {
    if (live->failure == NULL) {
        live->failure = failure;
    } else if (failure != NULL) {
        g_error_free(failure);
    }
}

static void notify(const pm_live *live, const char *text) {
    live->listener.notice(live->listener.context, text);
}

static void pass_on_notices(pm_live *live) {
    for (char *text = NULL; (text = g_async_queue_try_pop(live->plan.notices)) != NULL;) {
        notify(live, text);
        g_free(text);
    }
    pm_during *during = live->sources->during;
    g_auto(GStrv) notes = during != NULL ? pm_during_take_notes(during) : NULL;
    for (char **note = notes; note != NULL && *note != NULL; note++) {
        notify(live, *note);
    }
}

static void on_discovered(const pm_record *record, void *data) {
    pm_live *live = data;
    pm_targets_note(live->targets, record);
    if (live->sources->sampler == NULL && live->phase != FINISHED) {
        pm_feed_describe(record, live->feed);
    }
}

static void read_changes(pm_live *live) {
    pm_record_source *changes = pm_sampler_changes(live->sources->sampler);
    uint64_t now = pm_system_now();
    for (pm_record record; changes->next(changes, now, &record, NULL) == PM_READ_RECORD;) {
        pm_targets_note(live->targets, &record);
    }
}

static void look_at_processes(pm_live *live) {
    pm_events *events = live->sources->events;
    for (pm_process *jvm = NULL;
         events != NULL && (jvm = pm_events_take_started(events)) != NULL;) {
        if (live->discovery != NULL) {
            pm_discovery_add(live->discovery, jvm->pid);
        }
        pm_process_free(jvm);
    }
    if (live->discovery != NULL) {
        pm_discovery_poll(live->discovery);
    } else {
        read_changes(live);
    }
    pm_targets_poll(live->targets);
    pass_on_notices(live);
}

static bool scope_has_ended(const pm_live *live) {
    if (live->command != NULL) {
        return pm_command_has_ended(live->command);
    }
    if (live->scope.kind == PM_SCOPE_CGROUP) {
        return !g_file_test(live->scope.cgroup, G_FILE_TEST_IS_DIR);
    }
    return live->scope.kind == PM_SCOPE_PROCESSES && pm_targets_chosen_have_ended(live->targets);
}

static bool start_sampling(pm_live *live, GError **error) {
    if (!pm_targets_check_attached(live->targets, error)) {
        return false;
    }
    pm_targets_poll(live->targets); // the first samples need the JVMs' layouts too
    uint64_t start =
        pm_sources_start(live->sources, &live->scope, pm_targets_files(live->targets), error);
    if (start == 0) {
        return false;
    }
    if (live->sources->sampler != NULL) {
        g_clear_pointer(&live->discovery, pm_discovery_free);
    }
    pm_timetable_init(&live->timetable, start, live->settings.duration, live->settings.interval);
    pm_feed_start(live->feed, start);
    live->command_started = live->command != NULL;
    return live->command == NULL || pm_command_start(live->command, error);
}

static void await_attachments(pm_live *live, uint64_t now) {
    if (live->interrupted) {
        pm_fail(&live->failure, "stopped before the recording began");
        live->phase = FINISHED;
    } else if (pm_targets_are_attached(live->targets, now >= live->attach_deadline)) {
        live->phase = start_sampling(live, &live->failure) ? SAMPLING : FINISHED;
    }
}

static void stop_sampling(pm_live *live) {
    live->stopped = pm_sources_stop(live->sources);
    live->phase = DRAINING;
    pm_timetable_stop(&live->timetable, live->stopped);
    look_at_processes(live);
    pm_targets_stop(live->targets);
    live->drained_at = live->stopped + (scope_has_ended(live) ? 0 : LAST_HOLD_BACK);
}

static void keep_time(pm_live *live, uint64_t now) {
    if (live->interrupted || now >= live->timetable.deadline) {
        stop_sampling(live);
    } else if (now >= live->timetable.next_cut) {
        pm_timetable_cut(&live->timetable, pm_sources_cut(live->sources));
    }
}

static void give_profile(pm_live *live, uint64_t end) {
    GError *failure = NULL;
    pm_profile *profile = pm_feed_take(live->feed, end, &failure);
    if (profile == NULL) {
        keep_failure(live, failure);
        live->interrupted = true;
        return;
    }
    if (live->sources->sampler == NULL && pm_targets_jvms_seen(live->targets) == 0) {
        pm_profile_note(profile,
                        "these events come from JVMs, and the recorded processes held none");
    }
    if (live->settings.resolve.event == NULL) {
        pm_event_choice_show_first(&live->choice, profile);
    }
    int64_t start = (int64_t)live->timetable.open_since + live->sources->recording->wall_offset;
    live->listener.profile(live->listener.context, profile, start);
    malloc_trim(0); // glibc would keep the holes that profiles and ended JVMs leave
}

static void finish(pm_live *live) {
    give_profile(live, live->stopped);
    live->phase = FINISHED;
    GError *failure = NULL;
    pm_feed_finish(live->feed, &failure);
    keep_failure(live, g_steal_pointer(&failure));
    if (live->sources->during != NULL) {
        live->calls = pm_during_finish(live->sources->during, &failure);
        keep_failure(live, failure);
    }
}

// The time up to which records may go to the resolver.
static uint64_t horizon_at(const pm_live *live, uint64_t now) {
    uint64_t named = pm_targets_named_until(live->targets, now);
    if (live->phase == DRAINING && now >= live->drained_at && named >= live->stopped) {
        return PM_NEVER;
    }
    pm_during *during = live->sources->during;
    uint64_t delay = MAX(HOLD_BACK, during != NULL ? pm_during_delay(during) : 0);
    return MIN(named, now - MIN(now, delay));
}

// Returns whether more is due at once.
static bool resolve_records(pm_live *live, uint64_t now) {
    uint64_t interval_end = pm_timetable_open_until(&live->timetable);
    if (!live->reading) {
        live->horizon = MIN(MAX(live->horizon, horizon_at(live, now)), interval_end);
    }
    uint64_t horizon = live->horizon;
    GError *failure = NULL;
    pm_read_status status = pm_feed_read(live->feed, horizon, &failure);
    live->reading = status == PM_READ_RECORD;
    if (status == PM_READ_ERROR) {
        keep_failure(live, failure);
        live->interrupted = true;
    }
    if (status == PM_READ_RECORD || status == PM_READ_ERROR) {
        return true;
    }
    if (interval_end != PM_NEVER && horizon == interval_end) {
        give_profile(live, interval_end);
        pm_timetable_close(&live->timetable);
        return true;
    }
    if (status == PM_READ_END && horizon == PM_NEVER) {
        finish(live);
    }
    return false;
}

static void report_progress(const pm_live *live, uint64_t now) {
    pm_live_progress progress = {.seconds = (double)(now - live->timetable.start) / PM_SECOND,
                                 .samples = pm_feed_samples(live->feed),
                                 .lost = live->sources->recording->lost};
    if (live->listener.progress != NULL) {
        live->listener.progress(live->listener.context, &progress);
    }
}

static uint64_t next_duty(const pm_live *live, uint64_t now) {
    if (live->phase == SAMPLING) {
        return MIN(live->next_look, MIN(live->timetable.deadline, live->timetable.next_cut));
    }
    bool waits_for_names = live->phase == DRAINING && now < live->drained_at;
    return waits_for_names ? MIN(live->next_look, live->drained_at) : live->next_look;
}

static uint64_t tick_of(const pm_live *live) {
    if (live->command != NULL || live->sources->during != NULL) {
        return COMMAND_TICK;
    }
    return live->scope.kind == PM_SCOPE_PROCESSES ? TICK : HOST_TICK;
}

static void wake_at(const pm_live *live, uint64_t time) {
    g_source_set_ready_time(live->clock, (gint64)((time + 999) / 1000));
}

static gboolean on_clock(void *data) {
    pm_live *live = data;
    uint64_t now = pm_system_now();
    bool looks = now >= live->next_look;
    if (looks) {
        live->next_look = now + tick_of(live);
        look_at_processes(live);
    }
    if (live->phase == ATTACHING) {
        await_attachments(live, now);
        now = pm_system_now();
        looks = true;
    }
    if (live->phase == SAMPLING && looks) {
        live->interrupted = live->interrupted || scope_has_ended(live);
        report_progress(live, now);
    }
    if (live->phase == SAMPLING) {
        keep_time(live, now);
    }
    bool busy = (live->phase == SAMPLING || live->phase == DRAINING) && resolve_records(live, now);
    wake_at(live, busy ? 0 : next_duty(live, now));
    return G_SOURCE_CONTINUE;
}

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    pm_live *live = data;
    if (pm_signals_take(fd, live->command)) {
        live->interrupted = true;
    }
    live->next_look = 0;
    wake_at(live, 0);
    return G_SOURCE_CONTINUE;
}

static gboolean dispatch_clock(G_GNUC_UNUSED GSource *source, GSourceFunc callback, void *data) {
    return callback(data);
}

static void add_to_main_loop(pm_live *live) {
    static GSourceFuncs clock_functions = {.dispatch = dispatch_clock};
    live->clock = g_source_new(&clock_functions, sizeof(GSource));
    g_source_set_callback(live->clock, on_clock, live, NULL);
    g_source_attach(live->clock, NULL);
    live->signals = g_unix_fd_source_new(pm_signals_catch(), G_IO_IN);
    g_source_set_callback(live->signals, G_SOURCE_FUNC(on_signal), live, NULL);
    g_source_attach(live->signals, NULL);
}

static bool make_sources(pm_live *live, GError **error) {
    const pm_live_settings *settings = &live->settings;
    live->scope.cgroup = settings->cgroup;
    if (settings->processes == NULL && settings->command == NULL) {
        live->scope.kind = settings->cgroup != NULL ? PM_SCOPE_CGROUP : PM_SCOPE_HOST;
    }
    if (!pm_scope_check(&live->scope, error) ||
        !pm_event_choice_make(&live->choice, &settings->events, error)) {
        return false;
    }
    pm_during *during = NULL;
    if (settings->during != NULL) {
        during = pm_during_new(settings->during, settings->slower_than, error);
        if (during == NULL) {
            return false;
        }
    }
    live->sources = pm_sources_new(&live->choice, &live->scope, during, error);
    if (live->sources == NULL) {
        return false;
    }
    live->sources->recording->command = g_strdup(settings->command_line);
    live->sources->recording->recompiled = settings->recompile;
    // The agent's events come last in a recording, wherever the user put them.
    if (settings->resolve.event == NULL && (settings->resolve.detail & PM_DETAIL_EVENTS) == 0) {
        live->settings.resolve.event = live->choice.first;
    }
    return pm_sources_check_event(live->sources, settings->resolve.event, error);
}

static bool hold_command(pm_live *live, GError **error) {
    char *const *words = live->settings.command;
    if (live->settings.events.no_attach) {
        live->command = pm_command_hold(words, environ, error);
        return live->command != NULL;
    }
    g_autofree char *options = pm_sources_listen(live->sources, error);
    if (options == NULL) {
        return false;
    }
    live->command = pm_command_new(words, *options != '\0' ? options : NULL, error);
    return live->command != NULL;
}

// Then the agent's files are the user's to keep.
static bool asks_for_agent(char *const *command) {
    g_autofree char *words = g_strjoinv(" ", (char **)command);
    g_autofree char *all = g_strconcat(words, " ", g_getenv("JAVA_TOOL_OPTIONS"), NULL);
    return pm_jvm_options_load_agent(all);
}

static void make_targets(pm_live *live) {
    const pm_live_settings *settings = &live->settings;
    const pm_events_settings *agent = &live->choice.agent;
    bool inherited = live->command != NULL && !settings->events.no_attach;
    live->plan = (pm_attachment_plan){.no_attach = settings->events.no_attach,
                                      .inherited = inherited,
                                      .events = live->sources->events,
                                      .events_needed = agent->events != agent->optional,
                                      .during = live->sources->during,
                                      .recompile = settings->recompile,
                                      .notices = g_async_queue_new_full(g_free),
                                      .wake = live->clock};
    live->targets = pm_targets_new(
        &(pm_targets_settings){.plan = &live->plan,
                               .sampler = live->sources->sampler,
                               .saved = live->saved,
                               .owns_agents = inherited && !asks_for_agent(settings->command)});
    for (guint i = 0; settings->processes != NULL && i < settings->processes->len; i++) {
        pm_process *process = settings->processes->pdata[i];
        pm_targets_choose(live->targets, pm_process_ref(process));
        g_array_append_val(live->pids, process->pid);
    }
    if (live->command != NULL) {
        pid_t pid = pm_command_pid(live->command);
        g_array_append_val(live->pids, pid);
    }
    live->scope.pids = (const pid_t *)(void *)live->pids->data;
    live->scope.pid_count = live->pids->len;
}

static bool prepare(pm_live *live, GError **error) {
    const pm_live_settings *settings = &live->settings;
    if (!make_sources(live, error)) {
        return false;
    }
    if (settings->save != NULL) {
        live->saved = pm_saved_new(settings->save, error);
        if (live->saved == NULL) {
            return false;
        }
    }
    if (settings->command != NULL && !hold_command(live, error)) {
        return false;
    }
    // Each recorded process and binary takes a descriptor. The command keeps the user's limit.
    pm_file_allow_many();
    make_targets(live);
    live->feed = pm_feed_new(live->sources, live->targets, live->saved, &settings->resolve);
    return true;
}

pm_live *pm_live_new(const pm_live_settings *settings, const pm_live_listener *listener,
                     GError **error) {
    pm_live *live = g_new(pm_live, 1);
    *live = (pm_live){.settings = *settings,
                      .listener = *listener,
                      .pids = g_array_new(FALSE, FALSE, sizeof(pid_t))};
    add_to_main_loop(live);
    if (!prepare(live, error)) {
        pm_live_end(live, NULL);
        return NULL;
    }
    return live;
}

const char *pm_live_level(const pm_live *live) {
    const pm_sampler *sampler = live->sources->sampler;
    return sampler != NULL ? pm_sampler_level_name(pm_sampler_ability_of(sampler)->level) : NULL;
}

bool pm_live_run(pm_live *live, GError **error) {
    live->discovery = pm_discovery_new(&live->scope, on_discovered, live);
    live->attach_deadline =
        pm_system_now() + (live->settings.recompile ? RECOMPILE_PATIENCE : ATTACH_PATIENCE);
    wake_at(live, 0);
    while (live->phase != FINISHED) {
        g_main_context_iteration(NULL, TRUE);
    }
    pass_on_notices(live);
    if (live->failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&live->failure));
        return false;
    }
    return true;
}

void pm_live_stop(pm_live *live) {
    live->interrupted = true;
    wake_at(live, 0);
}

const char *pm_live_calls(const pm_live *live) {
    return live->calls;
}

// The JVMs that the command starts from now on leave files too.
int pm_live_await_command(pm_live *live) {
    if (!live->command_started) {
        return 0;
    }
    if (live->discovery == NULL && !pm_command_has_ended(live->command)) {
        live->discovery = pm_discovery_new(&live->scope, on_discovered, live);
    }
    while (!pm_command_has_ended(live->command)) {
        g_main_context_iteration(NULL, TRUE);
        g_array_unref(pm_targets_release(live->targets, pm_system_now()));
    }
    return pm_command_wait(live->command);
}

static void remove_source(GSource *source) {
    g_source_destroy(source);
    g_source_unref(source);
}

bool pm_live_end(pm_live *live, GError **error) {
    pm_feed_free(live->feed);
    pm_discovery_free(live->discovery);
    bool restored = pm_targets_free(live->targets, error);
    pm_sources_free(live->sources);
    pm_command_free(live->command);
    pm_saved_free(live->saved);
    g_clear_pointer(&live->plan.notices, g_async_queue_unref);
    remove_source(live->signals);
    remove_source(live->clock);
    pm_timetable_clear(&live->timetable);
    pm_event_choice_clear(&live->choice);
    g_array_unref(live->pids);
    g_free(live->calls);
    g_free(live);
    return restored;
}
