#include "resolve/tally.h"

#include "base/error.h"

#include <string.h>

#define NEVER UINT32_MAX

typedef struct {
    char *name;
    bool counts_time;
    uint32_t rank; // the lowest wins; NEVER when --event rules it out
    uint64_t samples;
} event_tally;

typedef struct {
    uint64_t shortest;
    uint64_t samples, longer; // all, and those whose period is a multiple of the shortest
    bool unrelated;           // some period is no multiple of it
} period_tally;

struct pm_tally {
    const pm_resolve_options *options;
    GArray *events;
    uint32_t chosen; // NEVER before the first sample that counts
    bool started, timed;
    pm_span window;
    uint64_t latest;
    period_tally periods; // of the chosen event
    pm_weight weight;     // the first interval settles it, so that all have one unit
};

static void clear_event(void *event) {
    g_free(((event_tally *)event)->name);
}

pm_tally *pm_tally_new(const pm_resolve_options *options) {
    pm_tally *tally = g_new0(pm_tally, 1);
    tally->options = options;
    tally->events = g_array_new(FALSE, FALSE, sizeof(event_tally));
    g_array_set_clear_func(tally->events, clear_event);
    tally->chosen = NEVER;
    tally->weight = options->weight;
    return tally;
}

void pm_tally_free(pm_tally *tally) {
    if (tally != NULL) {
        g_array_unref(tally->events);
        g_free(tally);
    }
}

static event_tally *event_at(const pm_tally *tally, uint32_t index) {
    return &g_array_index(tally->events, event_tally, index);
}

uint32_t pm_tally_add_event(pm_tally *tally, const char *name, bool counts_time) {
    const char *wanted = tally->options->event;
    uint32_t index = tally->events->len;
    event_tally event = {.name = g_strdup(name), .counts_time = counts_time, .rank = index + 1};
    if (wanted != NULL && strcmp(name, wanted) == 0) {
        event.rank = 0;
    } else if (wanted != NULL && !pm_event_matches(name, wanted)) {
        event.rank = NEVER;
    }
    g_array_append_val(tally->events, event);
    return index;
}

static uint64_t add_clamped(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static void start_window(pm_tally *tally, uint64_t time) {
    const pm_resolve_options *options = tally->options;
    tally->started = true;
    tally->timed = time != 0;
    tally->window.start = add_clamped(time, options->from);
    tally->window.end = options->to > 0 ? add_clamped(time, options->to) : UINT64_MAX;
}

void pm_tally_advance(pm_tally *tally, uint64_t time) {
    tally->latest = MAX(tally->latest, time);
}

static void see_period(period_tally *periods, uint64_t period) {
    if (period != periods->shortest) {
        uint64_t low = MIN(period, periods->shortest);
        periods->unrelated |= low == 0 || MAX(period, periods->shortest) % low != 0;
        periods->longer = period == low ? periods->samples : periods->longer + 1;
        periods->shortest = low;
    }
    periods->samples++;
}

// A clock's period is fixed, but when its timer is late some kernels add the ticks that it missed
// to the next sample. A few of those must not change the unit between two runs of one command.
static bool periods_are_equal(const period_tally *periods, bool counts_time) {
    return periods->longer == 0 ||
           (counts_time && !periods->unrelated && periods->longer * 10 < periods->samples);
}

pm_tally_verdict pm_tally_sample(pm_tally *tally, uint32_t event, uint64_t time, uint64_t period) {
    if (G_UNLIKELY(!tally->started)) {
        start_window(tally, time);
    }
    pm_tally_advance(tally, time);
    event_tally *sampled = event_at(tally, event);
    sampled->samples++;

    pm_tally_verdict verdict = PM_TALLY_COUNT;
    // A wait that starts before the window may reach into it. A straggler is not before the start.
    bool early = time < tally->window.start && tally->options->from > 0 && !tally->options->off_cpu;
    if (early || time >= tally->window.end) {
        return PM_TALLY_SKIP;
    }
    if (event != tally->chosen) {
        if (sampled->rank >=
            (tally->chosen == NEVER ? NEVER : event_at(tally, tally->chosen)->rank)) {
            return PM_TALLY_SKIP;
        }
        verdict = tally->chosen == NEVER ? PM_TALLY_COUNT : PM_TALLY_RESTART;
        tally->chosen = event;
        tally->periods = (period_tally){.shortest = period};
    }
    see_period(&tally->periods, period);
    return verdict;
}

pm_span pm_tally_window(const pm_tally *tally) {
    return tally->window;
}

uint64_t pm_tally_offset(const pm_tally *tally, uint64_t time) {
    return time > tally->window.start ? time - tally->window.start : 0;
}

// The event to name: the one counted, or else the best that the options allow.
static const event_tally *shown_event(const pm_tally *tally) {
    if (tally->chosen != NEVER) {
        return event_at(tally, tally->chosen);
    }
    const event_tally *best = NULL;
    for (guint i = 0; i < tally->events->len; i++) {
        if (event_at(tally, i)->rank < (best != NULL ? best->rank : NEVER)) {
            best = event_at(tally, i);
        }
    }
    return best;
}

static char *list_events(const pm_tally *tally, const event_tally *except) {
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < tally->events->len; i++) {
        const event_tally *event = event_at(tally, i);
        if (event != except && event->samples > 0 && event->name[0] != '\0') {
            g_string_append_printf(list, "%s%s (%" G_GUINT64_FORMAT " samples)",
                                   list->len > 0 ? ", " : "", event->name, event->samples);
        }
    }
    return g_string_free(list, FALSE);
}

static void settle_weight(pm_tally *tally, pm_profile *profile, bool counts_time) {
    pm_weight weight = tally->weight;
    if (weight == PM_WEIGHT_AUTO) {
        bool by_period =
            !periods_are_equal(&tally->periods, counts_time) || tally->options->off_cpu;
        weight = by_period ? PM_WEIGHT_PERIOD : PM_WEIGHT_SAMPLES;
    }
    if (tally->chosen != NEVER) {
        tally->weight = weight;
    }
    if (weight == PM_WEIGHT_PERIOD) {
        profile->unit = counts_time || tally->options->off_cpu ? "nanoseconds" : "events";
        return;
    }
    profile->unit = "samples";
    uint64_t samples = 0;
    uint64_t periods = 0;
    for (guint i = 0; i < profile->counts->len; i++) {
        pm_count *count = &g_array_index(profile->counts, pm_count, i);
        samples += count->samples;
        periods += count->weight;
        count->weight = count->samples;
    }
    profile->period = counts_time && samples > 0 ? periods / samples : 0;
}

static void close_interval(pm_tally *tally, pm_profile *profile) {
    if (!tally->timed) {
        return;
    }
    profile->duration = pm_tally_offset(tally, MIN(tally->latest, tally->window.end));
    if (tally->chosen == NEVER && tally->latest < tally->window.start) {
        pm_profile_note(profile, "--from lies past the last sample");
    }
    tally->window.start += profile->duration;
}

bool pm_tally_finish(pm_tally *tally, pm_profile *profile, GError **error) {
    const pm_resolve_options *options = tally->options;
    const event_tally *event = shown_event(tally);
    g_autofree char *others = list_events(tally, event);
    if (options->event != NULL && event == NULL) {
        return pm_fail(error, "no event is called '%s'; the input has %s", options->event,
                       others[0] != '\0' ? others : "no named event with samples");
    }
    if ((options->from > 0 || options->to > 0) && tally->started && !tally->timed) {
        return pm_fail(error, "--from and --to need timestamps, and the input has none");
    }
    if (options->event == NULL && others[0] != '\0') {
        pm_profile_note(profile, "left out: %s; choose one with --event", others);
    }
    if (event != NULL) {
        g_free(profile->event);
        profile->event =
            g_strdup(options->off_cpu
                         ? "off-cpu"
                         : pm_profile_string(profile, pm_profile_add_string(profile, event->name)));
    }
    settle_weight(tally, profile, event != NULL && event->counts_time);
    close_interval(tally, profile);
    pm_profile_assess(profile);
    return true;
}
