#include "cli/live.h"

#include "base/error.h"
#include "cli/live_subjects.h"
#include "cli/record_save.h"
#include "cli/terminal.h"
#include "import/perfdata/compose.h"
#include "live/relay.h"
#include "live/sleepers.h"

#include <poll.h>

#define MILLISECOND UINT64_C(1000000)
// The JVM reports code some time after it first runs, so samples wait this long for their names.
#define HOLD_BACK (750 * MILLISECOND)
// At the end there is no such wait to be had for free, and most reports come within this time.
#define LAST_HOLD_BACK (200 * MILLISECOND)
// A flush makes perf poll a descriptor for each thread on each CPU.
#define FLUSH_INTERVAL (240 * MILLISECOND)
#define STOP_PATIENCE (30000 * MILLISECOND)
enum { RECORDS_A_STEP = 4096 };

struct pm_live {
    pm_live_settings settings;
    pm_save *save;
    pm_subjects *subjects;
    pm_perf *perf;
    pm_relay *relay;
    pm_composer *composer; // only off-CPU
    pm_reader *reader;
    pm_resolver *resolver;
    GError *failure; // that ended the reading

    uint64_t started, stopped; // `stopped` is 0 until perf is told to
    int64_t started_unix;
    uint64_t next_poll, next_flush;
    // All records up to `flush_time` are within `flush_mark` bytes; those up to `complete` have
    // passed the relay; those up to `horizon` are due.
    uint64_t flush_time, flush_mark, complete, horizon;
    uint64_t interval_start;
    bool busy;        // more records are due
    pm_record record; // with `has_record`: read, but of the next interval
    bool has_record;
    uint64_t samples;
};

pm_live *pm_live_new(const pm_live_settings *settings) {
    pm_live *live = g_new0(pm_live, 1);
    live->settings = *settings;
    return live;
}

static void add_sleeper(const pm_process *process, const pm_sleeper *sleeper, void *composer) {
    pm_record record = {.pid = (uint32_t)process->pid,
                        .tid = (uint32_t)sleeper->tid,
                        .time = sleeper->time,
                        .sample = {.stack = sleeper->stack, .stack_size = sleeper->stack_size}};
    pm_composer_add_sample(composer, &record, sleeper->pc, sleeper->sp);
}

static void add_sleepers(pm_live *live, GByteArray *head, uint32_t stack_size) {
    const GPtrArray *processes = pm_subjects_processes(live->subjects);
    live->composer = pm_composer_new(head);
    if (live->composer == NULL) {
        return;
    }
    for (guint i = 0; live->settings.command == NULL && i < processes->len; i++) {
        pm_sleepers_visit(processes->pdata[i], stack_size, add_sleeper, live->composer);
    }
    pm_composer_commit(live->composer);
}

static bool start_perf(pm_live *live, GError **error) {
    const pm_sampling *sampling = live->settings.sampling;
    pm_perf_settings settings = sampling->perf;
    settings.compress = live->save != NULL && settings.stack_size != 0;
    if (sampling->call_graph == NULL && pm_subjects_prefer_frame_pointers(live->subjects)) {
        settings.stack_size = 0;
    }
    g_autoptr(GByteArray) head = g_byte_array_new();
    live->perf = pm_perf_start(&settings, pm_subjects_processes(live->subjects), head, error);
    if (live->perf == NULL) {
        return false;
    }
    live->started = live->interval_start = pm_system_now();
    live->started_unix = g_get_real_time();
    if (settings.off_cpu) {
        add_sleepers(live, head, settings.stack_size);
    }
    live->relay = pm_relay_new(g_steal_pointer(&head), pm_perf_output(live->perf),
                               live->save != NULL ? pm_save_recording(live->save) : -1, error);
    return live->relay != NULL;
}

static bool start_resolver(pm_live *live, GError **error) {
    live->reader = pm_reader_open(pm_relay_output(live->relay), NULL, 0, "perf's output", error);
    if (live->reader == NULL) {
        return false;
    }
    pm_reader_set_horizon(live->reader, 0);
    pm_resolve_options *options = &live->settings.resolve;
    options->files = pm_targets_files(pm_subjects_targets(live->subjects));
    options->off_cpu = live->settings.sampling->off_cpu;
    live->resolver = pm_resolver_new(pm_reader_recording(live->reader), options);
    return true;
}

// What can be known beforehand is checked before any JVM is touched.
static bool check_request(pm_live *live, GError **error) {
    const pm_live_settings *settings = &live->settings;
    if (settings->resolve.jit_dir != NULL || settings->resolve.symfs != NULL) {
        return pm_fail_usage(error, "--jit-dir and --symfs are for 'perfmap resolve'; a live "
                                    "recording uses its processes' own files");
    }
    g_autofree char *program = pm_perf_find(error);
    if (program == NULL || !pm_perf_check_permission(settings->sampling->off_cpu, error)) {
        return false;
    }
    if (settings->save != NULL) {
        live->save = pm_save_new(settings->save, settings->sampling->off_cpu, error);
    }
    return settings->save == NULL || live->save != NULL;
}

bool pm_live_start(pm_live *live, GError **error) {
    if (!check_request(live, error)) {
        return false;
    }
    live->subjects = pm_subjects_new(live->settings.sampling->pids, live->settings.command,
                                     live->save != NULL, error);
    return live->subjects != NULL && start_perf(live, error) && start_resolver(live, error) &&
           pm_subjects_release(live->subjects, error);
}

void pm_live_stop(pm_live *live) {
    if (live->stopped != 0) {
        return;
    }
    live->stopped = pm_system_now();
    if (live->composer != NULL) {
        pm_relay_set_tail(live->relay, pm_composer_end_mark(live->composer, live->stopped));
    }
    pm_perf_stop(live->perf);
    pm_subjects_named_until(live->subjects, true);
    if (pm_subjects_poll(live->subjects) || live->settings.command == NULL) {
        g_usleep(LAST_HOLD_BACK / 1000);
    }
    pm_resolver_refresh(live->resolver);
}

static uint64_t deadline_of(const pm_live *live) {
    uint64_t duration = live->settings.sampling->nanoseconds;
    return duration != 0 && live->stopped == 0 ? live->started + duration : UINT64_MAX;
}

static void move_horizon(pm_live *live, uint64_t now) {
    uint64_t flushed = pm_perf_flush(live->perf);
    if (live->complete == live->flush_time) {
        live->flush_time = flushed;
        live->flush_mark = pm_relay_mark(live->relay);
    }
    if (pm_relay_has_passed(live->relay, live->flush_mark)) {
        live->complete = live->flush_time;
    }
    uint64_t named = pm_subjects_named_until(live->subjects, false);
    live->horizon = MIN(MIN(live->complete, named), now - MIN(now, HOLD_BACK));
    pm_resolver_refresh(live->resolver);
    pm_reader_set_horizon(live->reader, live->horizon);
}

// Waits for data, a signal or the next thing to do, and does that.
static void keep_time(pm_live *live) {
    uint64_t now = pm_system_now();
    uint64_t due = live->busy ? now : MIN(live->next_poll, deadline_of(live));
    struct pollfd waited[] = {{pm_subjects_signals(live->subjects), POLLIN, 0},
                              {pm_relay_output(live->relay), POLLIN, 0},
                              {live->settings.input, POLLIN, 0}};
    poll(waited, G_N_ELEMENTS(waited), due > now ? (int)((due - now) / MILLISECOND) + 1 : 0);
    now = pm_system_now();
    // perf ends by itself when all its processes have.
    bool over = now >= deadline_of(live) || (waited[1].revents & POLLHUP) != 0;
    if (now >= live->next_poll || waited[0].revents != 0) {
        live->next_poll = now + pm_subjects_poll_interval(live->subjects);
        over = !pm_subjects_poll(live->subjects) || over;
    }
    if (live->stopped != 0 && now > live->stopped + STOP_PATIENCE) {
        pm_perf_kill(live->perf);
    } else if (over) {
        pm_live_stop(live);
    } else if (now >= live->next_flush && live->stopped == 0) {
        live->next_flush = now + FLUSH_INTERVAL;
        move_horizon(live, now);
    }
}

// The last interval takes what little comes after the order to stop.
static bool ends_interval(pm_live *live, uint64_t time) {
    uint64_t interval = live->settings.interval;
    uint64_t end = live->interval_start + interval;
    uint64_t stop = live->stopped != 0 ? live->stopped : deadline_of(live);
    if (interval == 0 || time <= end || end + MIN(interval / 10, LAST_HOLD_BACK) >= stop) {
        return false;
    }
    pm_resolver_advance(live->resolver, end);
    return true;
}

static pm_live_state read_records(pm_live *live) {
    live->busy = true;
    for (int i = 0; i < RECORDS_A_STEP; i++) {
        pm_read_status status = live->has_record
                                    ? PM_READ_RECORD
                                    : pm_reader_next(live->reader, &live->record, &live->failure);
        if (status == PM_READ_AGAIN) {
            live->busy = false;
            return ends_interval(live, live->horizon) ? PM_LIVE_INTERVAL : PM_LIVE_RUNNING;
        }
        if (status != PM_READ_RECORD) {
            pm_live_stop(live);
            return ends_interval(live, live->stopped) ? PM_LIVE_INTERVAL : PM_LIVE_ENDED;
        }
        if (live->record.time > live->horizon) { // the pipe has ended, and nothing is held back
            pm_live_stop(live);
        }
        live->has_record = ends_interval(live, live->record.time);
        if (live->has_record) {
            return PM_LIVE_INTERVAL;
        }
        live->samples += live->record.kind == PM_RECORD_SAMPLE;
        pm_subjects_note(live->subjects, &live->record);
        pm_resolver_add(live->resolver, &live->record);
    }
    return PM_LIVE_RUNNING;
}

pm_live_state pm_live_step(pm_live *live) {
    if (live->failure != NULL) {
        return PM_LIVE_ENDED;
    }
    if (!live->has_record) {
        keep_time(live);
    }
    return read_records(live);
}

pm_live_progress pm_live_get_progress(const pm_live *live) {
    uint64_t end = live->stopped != 0 ? live->stopped : pm_system_now();
    return (pm_live_progress){
        .seconds = (double)(end - live->started) / 1e9,
        .samples = live->samples,
        .lost = pm_reader_recording(live->reader)->lost,
        .interval_start =
            live->started_unix + (int64_t)(live->interval_start - live->started) / 1000,
    };
}

pm_profile *pm_live_take(pm_live *live, GError **error) {
    pm_resolver_refresh(live->resolver);
    pm_profile *profile = pm_resolver_take(live->resolver, error);
    pm_targets_forget(pm_subjects_targets(live->subjects));
    live->interval_start += live->settings.interval;
    return profile;
}

bool pm_live_finish(pm_live *live, GError **error) {
    if (live->save != NULL &&
        !pm_save_finish(live->save, pm_relay_copy_error(live->relay),
                        pm_subjects_targets(live->subjects), live->resolver, error)) {
        return false;
    }
    if (live->failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&live->failure));
        return false;
    }
    return pm_perf_wait(live->perf, error);
}

int pm_live_end(pm_live *live, int status) {
    pm_status_clear();
    pm_resolver_free(live->resolver);
    pm_reader_free(live->reader);
    pm_relay_free(live->relay);
    pm_perf_free(live->perf);
    pm_composer_free(live->composer);
    pm_save_free(live->save);
    int own = pm_subjects_end(live->subjects);
    g_clear_error(&live->failure);
    g_free(live);
    return own != 0 ? own : status;
}
