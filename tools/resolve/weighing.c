#include "resolve/weighing.h"

#include "base/error.h"
#include "record/event_names.h"

#include <inttypes.h>
#include <string.h>

#define NONE UINT32_MAX

typedef struct {
    uint64_t samples, sum;
    uint64_t shortest;
    uint64_t longer; // the samples whose period is a multiple of the shortest
    bool unrelated;  // some period is no multiple of it
} period_stats;

typedef struct {
    const pm_event *event;
    uint32_t rank;    // the lowest is shown; NONE when --event rules it out
    pm_weight weight; // the first interval with samples settles it, so that all have one unit
    uint32_t place;   // in the last finished profile, or NONE
    // Of this interval:
    uint64_t seen; // samples, whether they count or not
    period_stats periods;
} event_state;

struct pm_weighing {
    const pm_recording *recording;
    const pm_resolve_options *options;
    GArray *events; // event_state
    uint32_t shown; // NONE until it is chosen, as a rule by the first sample that counts
    bool started, timed;
    uint64_t origin; // of the recording
    pm_span window;
    uint64_t latest;
};

pm_weighing *pm_weighing_new(const pm_recording *recording, const pm_resolve_options *options) {
    pm_weighing *weighing = g_new0(pm_weighing, 1);
    weighing->recording = recording;
    weighing->options = options;
    weighing->events = g_array_new(FALSE, FALSE, sizeof(event_state));
    weighing->shown = NONE;
    return weighing;
}

void pm_weighing_free(pm_weighing *weighing) {
    if (weighing != NULL) {
        g_array_unref(weighing->events);
        g_free(weighing);
    }
}

static event_state *event_at(const pm_weighing *weighing, uint32_t index) {
    return &g_array_index(weighing->events, event_state, index);
}

static uint32_t rank_of(const pm_event *event, uint32_t index, const char *wanted) {
    if (wanted == NULL) {
        return index + 1;
    }
    if (strcmp(event->name, wanted) == 0) {
        return 0;
    }
    return pm_event_matches(event->name, wanted) ? index + 1 : NONE;
}

// The event that was counted, or else the best that the options allow; or NONE.
static uint32_t choose_shown(const pm_weighing *weighing) {
    if (weighing->shown != NONE) {
        return weighing->shown;
    }
    uint32_t best = NONE;
    for (guint i = 0; i < weighing->events->len; i++) {
        if (event_at(weighing, i)->rank < (best != NONE ? event_at(weighing, best)->rank : NONE)) {
            best = i;
        }
    }
    return best;
}

// A pipe describes its events in records.
static void learn_events(pm_weighing *weighing) {
    const GPtrArray *events = weighing->recording->events;
    for (uint32_t i = weighing->events->len; i < events->len; i++) {
        event_state state = {.event = g_ptr_array_index(events, i),
                             .weight = weighing->options->weight,
                             .place = NONE};
        state.rank = rank_of(state.event, i, weighing->options->event);
        g_array_append_val(weighing->events, state);
    }
    if (weighing->options->series) {
        weighing->shown = choose_shown(weighing);
    }
}

static uint64_t add_clamped(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

void pm_weighing_advance(pm_weighing *weighing, uint64_t time) {
    if (G_UNLIKELY(!weighing->started)) {
        const pm_resolve_options *options = weighing->options;
        weighing->started = true;
        weighing->timed = time != 0;
        weighing->origin = time;
        weighing->window.start = add_clamped(time, options->from);
        weighing->window.end = options->to > 0 ? add_clamped(time, options->to) : UINT64_MAX;
    }
    weighing->latest = MAX(weighing->latest, time);
}

static void see_period(period_stats *periods, uint64_t samples, uint64_t sum) {
    uint64_t period = G_LIKELY(samples == 1) ? sum : sum / samples;
    if (periods->samples == 0) {
        periods->shortest = period;
    }
    periods->unrelated |= period * samples != sum;
    if (period != periods->shortest) {
        uint64_t low = MIN(period, periods->shortest);
        periods->unrelated |= low == 0 || MAX(period, periods->shortest) % low != 0;
        periods->longer = period == low ? periods->samples : periods->longer + samples;
        periods->shortest = low;
    }
    periods->samples += samples;
    periods->sum += sum;
}

static bool is_elapsed(const pm_weighing *weighing, const pm_event *event) {
    return event->elapsed || weighing->options->off_cpu;
}

// Keeps the part of a sample that lies between --from and --to. A straggler is not before the
// start.
static bool clip(const pm_weighing *weighing, bool is_span, uint64_t *time, uint64_t *period) {
    uint64_t from =
        weighing->options->from > 0 ? add_clamped(weighing->origin, weighing->options->from) : 0;
    uint64_t to = weighing->window.end;
    if (!is_span || (from == 0 && to == UINT64_MAX)) {
        return *time >= from && *time < to;
    }
    uint64_t start = MAX(*time - MIN(*time, *period), from);
    *time = MIN(*time, to);
    *period = *time - MIN(*time, start);
    return *period > 0;
}

static bool keeps_all_events(const pm_weighing *weighing) {
    const pm_resolve_options *options = weighing->options;
    return (options->detail & PM_DETAIL_EVENTS) && options->event == NULL && !options->off_cpu;
}

bool pm_weighing_weigh(pm_weighing *weighing, const pm_record *record, pm_weighed *weighed) {
    const pm_sample *sample = &record->sample;
    if (G_UNLIKELY(sample->event >= weighing->events->len)) {
        learn_events(weighing);
    }
    pm_weighing_advance(weighing, record->time);
    event_state *state = event_at(weighing, sample->event);
    uint64_t samples = MAX(sample->count, 1);
    state->seen += samples;

    uint64_t time = record->time;
    uint64_t period = sample->period;
    bool is_span = samples == 1 && is_elapsed(weighing, state->event);
    if (!clip(weighing, is_span, &time, &period)) {
        return false;
    }
    if (sample->event != weighing->shown) {
        uint32_t best = weighing->shown != NONE ? event_at(weighing, weighing->shown)->rank : NONE;
        if (state->rank < best) {
            weighing->shown = sample->event;
        } else if (!keeps_all_events(weighing)) {
            return false;
        }
    }
    see_period(&state->periods, samples, period);
    *weighed = (pm_weighed){time - MIN(time, weighing->window.start), samples, period};
    return true;
}

uint64_t pm_weighing_start(const pm_weighing *weighing) {
    return weighing->timed ? weighing->window.start : 0;
}

const pm_profile_event *pm_weighing_event(const pm_weighing *weighing, const pm_profile *profile,
                                          uint32_t event) {
    uint32_t place = event_at(weighing, event)->place;
    return place != NONE ? pm_profile_event_at(profile, place) : NULL;
}

static char *list_others(const pm_weighing *weighing, uint32_t shown) {
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < weighing->events->len; i++) {
        const event_state *state = event_at(weighing, i);
        if (i != shown && state->seen > 0 && state->event->name[0] != '\0') {
            g_string_append_printf(list, "%s%s (%" PRIu64 " samples)", list->len > 0 ? ", " : "",
                                   state->event->name, state->seen);
        }
    }
    return g_string_free(list, FALSE);
}

// A clock's period is fixed, but when its timer is late some kernels add the ticks that it missed
// to the next sample. A few of those must not change the unit between two runs of one command.
static bool periods_are_equal(const period_stats *periods, pm_period_unit unit) {
    bool few_missed = unit == PM_PERIOD_NANOSECONDS && periods->longer * 10 < periods->samples;
    return !periods->unrelated && (periods->longer == 0 || few_missed);
}

// Returns whether the event's weights are its periods.
static bool settle_weight(const pm_weighing *weighing, event_state *state) {
    const pm_event *event = state->event;
    if (event->uncounted || event->unit == PM_PERIOD_SAMPLES) {
        return true;
    }
    pm_weight weight = state->weight;
    if (weight == PM_WEIGHT_AUTO) {
        bool by_period = event->weighted || weighing->options->off_cpu ||
                         !periods_are_equal(&state->periods, event->unit);
        weight = by_period ? PM_WEIGHT_PERIOD : PM_WEIGHT_SAMPLES;
    }
    if (state->periods.samples > 0) {
        state->weight = weight;
    }
    return weight == PM_WEIGHT_PERIOD;
}

static pm_profile_event describe_event(const pm_weighing *weighing, event_state *state) {
    const pm_event *event = state->event;
    bool off_cpu = weighing->options->off_cpu;
    pm_period_unit unit = off_cpu ? PM_PERIOD_NANOSECONDS : event->unit;
    bool by_period = settle_weight(weighing, state);
    pm_profile_event described = {.name = off_cpu ? "off-cpu" : event->name,
                                  .unit = by_period ? unit : PM_PERIOD_SAMPLES,
                                  .period_unit = unit,
                                  .elapsed = by_period && is_elapsed(weighing, event),
                                  .uncounted = event->uncounted};
    if (by_period && event->interval > 0) {
        described.period = event->interval;
    } else if (!event->uncounted && unit != PM_PERIOD_SAMPLES) {
        described.period = state->periods.sum / MAX(state->periods.samples, 1);
    }
    return described;
}

static void add_events(pm_weighing *weighing, pm_profile *profile, uint32_t shown) {
    for (guint i = 0; i < weighing->events->len; i++) {
        event_state *state = event_at(weighing, i);
        // perf adds events of its own that have no samples. The user asked for each of ours.
        bool wanted = state->seen > 0 || weighing->recording->recorder == PM_RECORDER_PERFMAP;
        state->place = NONE;
        if (i == shown || (wanted && keeps_all_events(weighing))) {
            pm_profile_event event = describe_event(weighing, state);
            state->place = pm_profile_add_event(profile, &event);
        }
    }
    if (profile->events->len == 0) {
        pm_profile_add_event(profile, &(pm_profile_event){.name = "", .unit = PM_PERIOD_SAMPLES});
    }
    profile->shown = shown != NONE ? event_at(weighing, shown)->place : 0;
}

// Some counts may be of an event that seemed the one to show, until a better one had a sample.
static void convert_counts(const pm_weighing *weighing, pm_profile *profile) {
    guint kept = 0;
    for (guint i = 0; i < profile->counts->len; i++) {
        pm_count count = g_array_index(profile->counts, pm_count, i);
        const event_state *state = event_at(weighing, count.event);
        if (state->place != NONE) {
            bool by_samples = state->weight == PM_WEIGHT_SAMPLES && !state->event->uncounted &&
                              state->event->unit != PM_PERIOD_SAMPLES;
            count.event = (uint16_t)state->place;
            count.weight = by_samples ? count.samples : count.weight;
            g_array_index(profile->counts, pm_count, kept++) = count;
        }
    }
    g_array_set_size(profile->counts, kept);
}

static void describe_window(pm_profile *profile, const char *option, uint64_t time) {
    if (time > 0) {
        pm_profile_describe(profile, PM_TOPIC_FILTER, "%s %.9g", option, (double)time / 1e9);
    }
}

static void close_interval(pm_weighing *weighing, pm_profile *profile) {
    for (guint i = 0; i < weighing->events->len; i++) {
        event_at(weighing, i)->seen = 0;
        event_at(weighing, i)->periods = (period_stats){0};
    }
    if (!weighing->timed) {
        return;
    }
    pm_span *window = &weighing->window;
    uint64_t end = MIN(weighing->latest, window->end);
    profile->duration = end - MIN(end, window->start);
    profile->time_offset = window->start - weighing->origin;
    describe_window(profile, "--from", weighing->options->from);
    describe_window(profile, "--to", weighing->options->to);
    if (weighing->shown == NONE && weighing->latest < window->start) {
        pm_profile_note(profile, "--from lies past the last sample");
    }
    window->start += profile->duration;
}

bool pm_weighing_finish(pm_weighing *weighing, pm_profile *profile, GError **error) {
    const pm_resolve_options *options = weighing->options;
    learn_events(weighing);
    if (weighing->events->len > PM_MAX_EVENTS) {
        return pm_fail(error, "the input has more events than the limit of %d", PM_MAX_EVENTS);
    }
    uint32_t shown = choose_shown(weighing);
    g_autofree char *others = list_others(weighing, shown);
    if (options->event != NULL && shown == NONE) {
        return pm_fail(error, "no event is called '%s'; the input has %s", options->event,
                       others[0] != '\0' ? others : "no named event with samples");
    }
    if ((options->from > 0 || options->to > 0) && weighing->started && !weighing->timed) {
        return pm_fail(error, "--from and --to need timestamps, and the input has none");
    }
    if (options->event == NULL && others[0] != '\0' && !keeps_all_events(weighing)) {
        pm_profile_note(profile, "left out: %s; choose one with --event", others);
    }
    add_events(weighing, profile, shown);
    convert_counts(weighing, profile);
    close_interval(weighing, profile);
    pm_profile_assess(profile);
    return true;
}
