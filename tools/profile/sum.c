#include "profile/sum.h"

#include "base/error.h"
#include "record/event_names.h"

// Samples whose periods differ by less than one part in this many count the same.
enum { PERIOD_TOLERANCE = 20 };

// Where one of the other profile's events goes, and what its weights are multiplied by.
typedef struct {
    uint32_t event;
    uint64_t factor;
} event_place;

static bool find_event(const pm_profile *sum, const pm_profile *other, const char *name,
                       uint32_t *found) {
    // Folded text names no event, so it can only be the other side's shown one.
    if (sum->events->len == 1 && other->events->len == 1 &&
        (*name == '\0' || *pm_profile_event_at(sum, 0)->name == '\0')) {
        *found = 0;
        return true;
    }
    bool alike = false;
    for (guint i = sum->events->len; i-- > 0;) {
        const char *known = pm_profile_event_at(sum, i)->name;
        if (strcmp(known, name) == 0) {
            *found = i;
            return true;
        }
        if (pm_event_is_same(known, name)) {
            *found = i;
            alike = true;
        }
    }
    return alike;
}

static bool count_alike(const pm_profile_event *a, const pm_profile_event *b) {
    if (a->unit != b->unit) {
        return false;
    }
    uint64_t low = MIN(a->period, b->period);
    uint64_t high = MAX(a->period, b->period);
    return a->unit != PM_PERIOD_SAMPLES || low == 0 || high - low <= high / PERIOD_TOLERANCE;
}

// The unit that the event's weights can be given in, and by which factor.
static pm_period_unit base_unit(const pm_profile_event *event, uint64_t *factor) {
    bool converts = event->unit == PM_PERIOD_SAMPLES && event->period > 0;
    *factor = converts ? event->period : 1;
    return converts ? event->period_unit : event->unit;
}

static void scale_event(pm_profile *profile, uint32_t event, uint64_t factor) {
    for (guint i = 0; factor != 1 && i < profile->counts->len; i++) {
        pm_count *count = &g_array_index(profile->counts, pm_count, i);
        count->weight *= count->event == event ? factor : 1;
    }
    pm_profile_event_at(profile, event)->weight *= factor;
}

// Assessing the sum anew would read all of it for each input.
static void add_totals(pm_profile_event *known, const pm_profile_event *event, uint64_t factor) {
    known->samples += event->samples;
    known->weight += event->weight * factor;
    known->restored += event->restored;
    for (size_t offset = 0; offset < sizeof(pm_doubts); offset += sizeof(uint64_t)) {
        G_STRUCT_MEMBER(uint64_t, &known->doubts, offset) +=
            G_STRUCT_MEMBER(uint64_t, &event->doubts, offset);
    }
}

// Finds the place of the other's event `index`. Those before it have theirs.
static bool place_event(pm_profile *sum, const pm_profile *other, uint32_t index,
                        event_place *places, GError **error) {
    const pm_profile_event *event = pm_profile_event_at(other, index);
    event_place *place = &places[index];
    place->factor = 1;
    if (!find_event(sum, other, event->name, &place->event)) {
        if (sum->events->len == PM_MAX_EVENTS) {
            return pm_fail(error, "the inputs have more events than the limit of %d",
                           PM_MAX_EVENTS);
        }
        place->event = pm_profile_add_event(sum, event);
        return true;
    }
    pm_profile_event *known = pm_profile_event_at(sum, place->event);
    if (event->samples == 0) {
        return true;
    }
    if (known->samples == 0) {
        const char *name = known->name;
        *known = *event;
        known->name = name;
        return true;
    }
    known->uncounted |= event->uncounted;
    if (!count_alike(known, event)) {
        uint64_t factor = 1;
        pm_period_unit unit = base_unit(known, &factor);
        if (unit != base_unit(event, &place->factor)) {
            return pm_fail(error, "cannot add up an input in %s and one in %s",
                           pm_unit_name(known->unit), pm_unit_name(event->unit));
        }
        scale_event(sum, place->event, factor);
        for (uint32_t i = 0; i < index; i++) {
            places[i].factor *= places[i].event == place->event ? factor : 1;
        }
        known->unit = unit;
    }
    add_totals(known, event, place->factor);
    return true;
}

static uint32_t *copy_strings(pm_profile *sum, const pm_profile *other) {
    uint32_t *ids = g_new(uint32_t, other->strings->len);
    for (guint i = 0; i < other->strings->len; i++) {
        ids[i] = pm_profile_add_string(sum, pm_profile_string(other, i));
    }
    return ids;
}

static uint32_t *copy_threads(pm_profile *sum, const pm_profile *other) {
    g_autofree uint32_t *strings = copy_strings(sum, other);
    uint32_t *ids = g_new(uint32_t, other->threads->len);
    for (guint i = 0; i < other->threads->len; i++) {
        pm_thread thread = g_array_index(other->threads, pm_thread, i);
        pm_thread_renumber(&thread, strings);
        ids[i] = pm_profile_intern_thread(sum, &thread);
    }
    return ids;
}

static uint32_t *copy_nodes(pm_profile *sum, const pm_profile *other) {
    g_autofree uint32_t *frames = g_new(uint32_t, other->frames->len);
    for (guint i = 0; i < other->frames->len; i++) {
        pm_frame_spec spec = pm_profile_spec(other, i);
        frames[i] = pm_profile_add_frame(sum, &spec);
    }
    uint32_t *ids = g_new(uint32_t, other->nodes->len);
    ids[PM_ROOT] = PM_ROOT;
    for (guint i = 1; i < other->nodes->len; i++) {
        pm_node node = pm_tree_node(&other->tree, i);
        ids[i] = pm_profile_add_node(sum, ids[node.parent], frames[node.frame]);
    }
    return ids;
}

static void add_collections(pm_profile *sum, const GArray *pauses, uint64_t delay) {
    for (guint i = 0; i < pauses->len; i++) {
        pm_span pause = g_array_index(pauses, pm_span, i);
        pause.start += delay;
        pause.end += delay;
        g_array_append_val(sum->collections, pause);
    }
}

// Moves the profile's start back by at least `wanted`, so that all of it comes that much later.
static void start_earlier(pm_profile *profile, uint64_t wanted) {
    uint64_t delay = pm_counts_delay(&profile->counter, wanted);
    profile->slice_width = profile->counter.slice_width;
    g_autoptr(GArray) pauses = g_array_copy(profile->collections);
    g_array_set_size(profile->collections, 0);
    add_collections(profile, pauses, delay);
    profile->start_time -= (int64_t)delay;
    profile->duration += delay;
}

// Returns when `other` starts, in nanoseconds after `sum` does.
static uint64_t make_room_in_time(pm_profile *sum, const pm_profile *other) {
    if (sum->counts->len == 0 && sum->duration == 0) {
        sum->start_time = other->start_time;
    }
    uint64_t delay = sum->duration;
    if (sum->start_time > 0 && other->start_time > 0) {
        if (other->start_time < sum->start_time) {
            start_earlier(sum, (uint64_t)(sum->start_time - other->start_time));
        }
        delay = (uint64_t)(other->start_time - sum->start_time);
    }
    sum->duration = MAX(sum->duration, delay + other->duration);
    return delay;
}

static void add_remarks(pm_profile *sum, const pm_profile *other) {
    for (guint i = 0; i < other->facts->len; i++) {
        pm_fact fact = g_array_index(other->facts, pm_fact, i);
        pm_profile_describe(sum, pm_profile_string(other, fact.topic), "%s",
                            pm_profile_string(other, fact.text));
    }
    for (guint i = 0; i < other->quality.notes->len; i++) {
        pm_profile_note(sum, "%s", (const char *)g_ptr_array_index(other->quality.notes, i));
    }
    sum->quality.lost += other->quality.lost;
    sum->quality.throttled += other->quality.throttled;
    if (sum->recorder != other->recorder) {
        sum->recorder = PM_RECORDER_UNKNOWN;
    }
}

static void note_other_event(pm_profile *sum, const pm_profile_event *event) {
    pm_profile_note(sum, "an input's samples of %s are left out, because this profile shows %s",
                    *event->name != '\0' ? event->name : "an unnamed event",
                    pm_profile_event_at(sum, sum->shown)->name);
}

bool pm_profile_add(pm_profile *sum, const pm_profile *other, GError **error) {
    bool was_empty = sum->counts->len == 0;
    g_autofree event_place *places = g_new0(event_place, other->events->len + 1);
    for (guint i = 0; i < other->events->len; i++) {
        if (!place_event(sum, other, i, places, error)) {
            return false;
        }
    }
    if (was_empty) {
        sum->shown = places[other->shown].event;
    } else if (!(sum->detail & PM_DETAIL_EVENTS) && other->counts->len > 0 &&
               places[other->shown].event != sum->shown) {
        note_other_event(sum, pm_profile_event_at(other, other->shown));
    }

    uint64_t delay = make_room_in_time(sum, other);
    pm_counts_widen(&sum->counter, other->slice_width);
    g_autofree uint32_t *threads = copy_threads(sum, other);
    g_autofree uint32_t *nodes = copy_nodes(sum, other);
    for (guint i = 0; i < other->counts->len; i++) {
        pm_count count = g_array_index(other->counts, pm_count, i);
        count.node = nodes[count.node];
        count.thread = threads[count.thread];
        count.weight *= places[count.event].factor;
        count.event = (uint16_t)places[count.event].event;
        pm_profile_add_count(sum, count, count.slice * other->slice_width + delay);
    }
    add_collections(sum, other->collections, delay);
    add_remarks(sum, other);
    return true;
}
