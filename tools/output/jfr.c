// A Flight Recorder file of one chunk: a header, the events, their constants and their types. A
// tick is a nanosecond from the profile's start, and a sample's time is that of its slice.
#include "output/jfr_constants.h"
#include "output/jfr_types.h"
#include "output/output.h"
#include "profile/change.h"
#include "profile/measure.h"

#include <string.h>

#define HEADER_SIZE 68
#define VERSION 0x00020000U
#define COMPRESSED_NUMBERS 1U
#define TICKS_PER_SECOND 1000000000U
// A summed-up input can claim any number of samples. Beyond this, those with a weight are merged by
// stack, thread and time, and CPU samples are thinned out evenly.
#define MAX_SEPARATE_SAMPLES 20000000U
// For weights whose samples were not counted.
#define MAX_STAND_IN_SAMPLES 1000000U
#define USUAL_WALL_PERIOD 10000000U

// How one of the profile's events is written.
typedef struct {
    const pm_profile_event *about;
    pm_jfr_type type;
    pm_scaler scaler; // from weights to the samples that readers count
} series;

typedef struct {
    const pm_profile *profile;
    const pm_labels *labels;
    pm_jfr_constants *constants;
    pm_jfr_stacks *traces;
    series *series; // by event
    GString *out, *event;
    uint64_t allocations;
} writer;

// A stack as its events refer to it.
typedef struct {
    const pm_step *steps; // without the process
    size_t count;
    const char *class_name; // that its last frame names; or null
    uint32_t trace;
} stack_constants;

// The fields that all events have.
typedef struct {
    uint64_t end, thread, trace, weight;
} occurrence;

static pm_jfr_type type_of(pm_measure_kind kind) {
    static const pm_jfr_type types[] = {
        [PM_MEASURE_OTHER] = PM_JFR_EXECUTION_SAMPLE,
        [PM_MEASURE_CPU] = PM_JFR_EXECUTION_SAMPLE,
        [PM_MEASURE_WALL] = PM_JFR_WALL_CLOCK_SAMPLE,
        [PM_MEASURE_OFF_CPU] = PM_JFR_WALL_CLOCK_SAMPLE,
        [PM_MEASURE_LOCK] = PM_JFR_MONITOR_ENTER,
        [PM_MEASURE_ALLOC] = PM_JFR_ALLOCATION_SAMPLE,
        [PM_MEASURE_LIVE] = PM_JFR_LIVE_OBJECT,
        [PM_MEASURE_NATIVE_MEMORY] = PM_JFR_MALLOC,
        [PM_MEASURE_TRACE] = PM_JFR_METHOD_TRACE,
    };
    return types[kind];
}

static series series_of(const pm_profile_event *event) {
    series made = {event, type_of(pm_measure_of(event)->kind), pm_scaler_make(1, 1)};
    if (made.type == PM_JFR_EXECUTION_SAMPLE) {
        uint64_t samples = event->uncounted ? MIN(event->weight, MAX_STAND_IN_SAMPLES)
                                            : MIN(event->samples, MAX_SEPARATE_SAMPLES);
        made.scaler = pm_scaler_make(event->weight, samples);
    } else if (event->unit == PM_PERIOD_SAMPLES) {
        made.type = PM_JFR_OTHER_SAMPLE; // the other types need a time or a size
    } else if (made.type == PM_JFR_WALL_CLOCK_SAMPLE) {
        made.scaler = pm_scaler_make(event->period != 0 ? event->period : USUAL_WALL_PERIOD, 1);
    }
    return made;
}

// Readers add up all events of a type, so only one of ours may have it: cpu before other events of
// perf, and wall before off-cpu.
static series *choose_types(const pm_profile *profile) {
    series *all = g_new(series, profile->events->len);
    series *owners[PM_JFR_TYPE_COUNT] = {0};
    for (guint i = 0; i < profile->events->len; i++) {
        all[i] = series_of(pm_profile_event_at(profile, i));
        pm_measure_kind kind = pm_measure_of(all[i].about)->kind;
        series **owner = &owners[all[i].type];
        bool comes_first = (kind == PM_MEASURE_CPU || kind == PM_MEASURE_WALL) && *owner != NULL &&
                           pm_measure_of((*owner)->about)->kind != kind;
        if (all[i].about->weight > 0 && (*owner == NULL || comes_first)) {
            *owner = &all[i];
        }
    }
    for (guint i = 0; i < profile->events->len; i++) {
        all[i].type = owners[all[i].type] == &all[i] ? all[i].type : PM_JFR_OTHER_SAMPLE;
    }
    return all;
}

static void end_event(writer *self) {
    pm_jfr_put_size(self->out, self->event->len);
    g_string_append_len(self->out, self->event->str, (gssize)self->event->len);
    g_string_truncate(self->event, 0);
}

// The type's id, and then its fields.
#define PUT_EVENT(self, ...)                                                                       \
    do {                                                                                           \
        const uint64_t fields[] = {__VA_ARGS__};                                                   \
        pm_jfr_put_numbers((self)->event, fields, G_N_ELEMENTS(fields));                           \
        end_event(self);                                                                           \
    } while (0)

static uint64_t start_of(occurrence at) {
    return at.end - MIN(at.weight, at.end);
}

static void put_lock(writer *self, const stack_constants *stack, occurrence at, uint32_t class_id) {
    if (stack->class_name != NULL && g_str_has_prefix(stack->class_name, "java.util.concurrent.")) {
        PUT_EVENT(self, PM_JFR_THREAD_PARK, start_of(at), at.weight, at.thread, at.trace, class_id,
                  0, 0, 0);
    } else {
        PUT_EVENT(self, PM_JFR_MONITOR_ENTER, start_of(at), at.weight, at.thread, at.trace,
                  class_id, 0, 0);
    }
}

// The JDK's tools read the first, and async-profiler's converter the second.
static void put_live(writer *self, occurrence at, uint32_t class_id) {
    PUT_EVENT(self, PM_JFR_OLD_OBJECT_SAMPLE, at.end, 0, at.thread, at.trace, at.end, at.weight, 0,
              pm_jfr_constants_add_object(self->constants, class_id));
    PUT_EVENT(self, PM_JFR_LIVE_OBJECT, at.end, at.thread, at.trace, class_id, at.weight, at.end);
}

static void put_call(writer *self, const stack_constants *stack, occurrence at) {
    uint32_t method =
        stack->count > 0
            ? pm_jfr_constants_add_method(self->constants, stack->steps[stack->count - 1].label)
            : 0;
    PUT_EVENT(self, PM_JFR_METHOD_TRACE, start_of(at), at.weight, at.thread, at.trace, method);
}

static void put_weighted(writer *self, pm_jfr_type type, const stack_constants *stack,
                         occurrence at) {
    uint32_t class_id = stack->class_name != NULL
                            ? pm_jfr_constants_add_class(self->constants, stack->class_name)
                            : 0;
    if (type == PM_JFR_MONITOR_ENTER) {
        put_lock(self, stack, at, class_id);
    } else if (type == PM_JFR_LIVE_OBJECT) {
        put_live(self, at, class_id);
    } else if (type == PM_JFR_METHOD_TRACE) {
        put_call(self, stack, at);
    } else if (type == PM_JFR_MALLOC) {
        // No address is known, but readers match frees by it.
        PUT_EVENT(self, type, at.end, at.thread, at.trace, ++self->allocations, at.weight);
    } else {
        PUT_EVENT(self, type, at.end, at.thread, at.trace, class_id, at.weight);
    }
}

// The samples of a part share its weight.
static void put_each_sample(writer *self, const series *of, const stack_constants *stack,
                            occurrence at, uint64_t samples) {
    bool separate = !of->about->uncounted && of->about->samples <= MAX_SEPARATE_SAMPLES;
    uint64_t weight = at.weight;
    for (uint64_t left = separate ? MAX(samples, 1) : 1; left > 0; left--) {
        at.weight = weight / left;
        weight -= at.weight;
        put_weighted(self, of->type, stack, at);
    }
}

static void put_cpu_samples(writer *self, series *of, occurrence at) {
    for (uint64_t left = pm_scaler_next(&of->scaler, at.weight); left > 0; left--) {
        PUT_EVENT(self, of->type, at.end, at.thread, at.trace, PM_JFR_ON_CPU);
    }
}

static void put_wall_sample(writer *self, series *of, occurrence at, pm_thread_state state) {
    bool is_off_cpu = pm_measure_of(of->about)->kind == PM_MEASURE_OFF_CPU;
    bool sleeps = state == PM_THREAD_BLOCKED || state == PM_THREAD_PINNED ||
                  (is_off_cpu && state != PM_THREAD_RUNNABLE);
    uint64_t samples = pm_scaler_next(&of->scaler, at.weight);
    PUT_EVENT(self, of->type, start_of(at), at.thread, at.trace,
              sleeps ? PM_JFR_SLEEPING : PM_JFR_RUNNABLE, MIN(samples, INT32_MAX), at.weight);
}

static void put_other_sample(writer *self, const series *of, occurrence at, uint64_t samples) {
    uint32_t name = pm_jfr_constants_add_symbol(self->constants, of->about->name);
    uint32_t unit = pm_jfr_constants_add_symbol(self->constants, pm_unit_name(of->about->unit));
    PUT_EVENT(self, of->type, at.end, at.thread, at.trace, samples, at.weight, name, unit);
}

static void put_part(writer *self, const stack_constants *stack, const pm_part *part) {
    series *of = &self->series[part->event];
    occurrence at = {part->slice * self->profile->slice_width,
                     pm_jfr_constants_add_thread(self->constants, part->thread), stack->trace,
                     part->weight};
    if (of->type == PM_JFR_EXECUTION_SAMPLE) {
        put_cpu_samples(self, of, at);
    } else if (of->type == PM_JFR_WALL_CLOCK_SAMPLE) {
        put_wall_sample(self, of, at, part->state);
    } else if (of->type == PM_JFR_OTHER_SAMPLE) {
        put_other_sample(self, of, at, part->samples);
    } else {
        put_each_sample(self, of, stack, at, part->samples);
    }
}

// `new a.B` and `lock a.B` become the event's class.
static const char *class_named_by(const pm_labels *labels, pm_step step) {
    const char *name = pm_labels_string(labels, labels->items[step.label].name);
    const char *space = strchr(name, ' ');
    bool names_class = step.kind == PM_FRAME_LABEL && name[0] != '[' && space != NULL;
    return names_class && space[1] != '\0' ? space + 1 : NULL;
}

static void put_stack(writer *self, const pm_stack *stack, const GArray *path) {
    stack_constants constants = {.steps = &g_array_index(path, pm_step, 0), .count = path->len};
    while (constants.count > 1 && constants.steps[0].kind <= PM_FRAME_THREAD) {
        constants.steps++;
        constants.count--;
    }
    if (constants.count > 0) {
        constants.class_name = class_named_by(self->labels, constants.steps[constants.count - 1]);
        constants.count -= constants.class_name != NULL;
    }
    constants.trace = pm_jfr_stacks_add(self->traces, constants.steps, constants.count);
    for (uint32_t i = 0; i < stack->part_count; i++) {
        put_part(self, &constants, &stack->parts[i]);
    }
}

static void put_collections(writer *self) {
    const GArray *collections = self->profile->collections;
    for (guint i = 0; i < collections->len; i++) {
        pm_span pause = g_array_index(collections, pm_span, i);
        const uint64_t fields[] = {PM_JFR_GC_PAUSE, pause.start, pause.end - pause.start, 0, i};
        pm_jfr_put_numbers(self->event, fields, G_N_ELEMENTS(fields));
        pm_jfr_put_string(self->event, "GC Pause");
        end_event(self);
    }
}

static void fill_header(const writer *self, uint64_t constants_offset, uint64_t metadata_offset,
                        uint64_t size) {
    const uint32_t version = GUINT32_TO_BE(VERSION);
    const uint32_t features = GUINT32_TO_BE(COMPRESSED_NUMBERS);
    // The last but one is the tick at the start.
    const uint64_t fields[] = {size,
                               constants_offset,
                               metadata_offset,
                               (uint64_t)self->profile->start_time,
                               self->profile->duration,
                               0,
                               TICKS_PER_SECOND};
    char *at = mempcpy(self->out->str, "FLR", sizeof "FLR");
    at = mempcpy(at, &version, sizeof version);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        uint64_t field = GUINT64_TO_BE(fields[i]);
        at = mempcpy(at, &field, sizeof field);
    }
    memcpy(at, &features, sizeof features);
}

// `out` has the events so far.
static void write_file(const writer *self, pm_sink *sink) {
    uint64_t constants_offset = self->out->len;
    pm_jfr_constants_put(self->constants, self->traces, self->out);
    uint64_t metadata_offset = self->out->len + pm_jfr_stacks_size(self->traces);
    g_autoptr(GString) metadata = g_string_new(NULL);
    pm_jfr_put_metadata(metadata);
    fill_header(self, constants_offset, metadata_offset, metadata_offset + metadata->len);
    pm_sink_write(sink, self->out->str, self->out->len);
    pm_jfr_stacks_write(self->traces, sink);
    pm_sink_write(sink, metadata->str, metadata->len);
}

void pm_write_jfr(const pm_report *report, pm_sink *sink) {
    g_autoptr(pm_stacks) stacks = pm_report_all_stacks(report);
    g_autofree series *all = choose_types(report->profile);
    g_autoptr(GString) out = g_string_set_size(g_string_new(NULL), HEADER_SIZE);
    g_autoptr(GString) event = g_string_new(NULL);
    writer self = {.profile = report->profile,
                   .labels = pm_stacks_labels(stacks),
                   .constants = pm_jfr_constants_new(stacks),
                   .series = all,
                   .out = out,
                   .event = event};
    self.traces = pm_jfr_stacks_new(self.labels, pm_jfr_constants_put_frame, self.constants);
    g_autoptr(GArray) path = g_array_sized_new(false, false, sizeof(pm_step), 1);
    for (const pm_stack *stack = NULL; (stack = pm_stacks_next(stacks));) {
        g_array_append_vals(g_array_set_size(path, stack->shared), stack->steps, stack->added);
        put_stack(&self, stack, path);
    }
    put_collections(&self);
    write_file(&self, sink);
    pm_jfr_stacks_free(self.traces);
    pm_jfr_constants_free(self.constants);
}
