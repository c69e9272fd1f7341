// pprof's gzipped protobuf. Messages that follow each other are read as one, with their repeated
// fields joined. So each sample, location and function is packed as a Profile of its own as soon as
// it is known, and only the strings are held to the end.
#include "profile/pprof.h"
#include "base/table.h"
#include "output/gzip.h"
#include "output/location.h"
#include "output/output.h"
#include "output/sample_type.h"
#include "output/summary.h"
#include "profile/stacks.h"

#include <string.h>

#define LABELS_PER_SAMPLE 9
#define LABEL_ROOM (3 * (1 + PM_MAX_VARINT))
#define SAMPLE_ROOM 512 // for all of a packed sample but its locations

typedef struct {
    uint8_t packed[LABELS_PER_SAMPLE][LABEL_ROOM];
    ProtobufCBinaryData list[LABELS_PER_SAMPLE];
    size_t count;
} thread_labels;

typedef struct {
    const pm_profile *profile;
    const pm_labels *labels;
    const GArray *threads;
    unsigned style;
    pm_gzip gzip;

    GPtrArray *strings;
    GHashTable *string_ids;
    pm_location_encoder *locations;
    uint32_t location_count;
    pm_table functions, mappings;
    uint32_t *function_of_label;
    uint32_t function_count, mapping_count;
    thread_labels *of_thread;

    const pm_profile_event *event;
    pm_sample_type type;
    bool has_samples, has_values; // the two columns
} encoder;

static int64_t string_id(encoder *self, const char *text) {
    gpointer id = NULL;
    if (!g_hash_table_lookup_extended(self->string_ids, text, NULL, &id)) {
        char *copy = g_strdup(text);
        id = GUINT_TO_POINTER(self->strings->len);
        g_ptr_array_add(self->strings, copy);
        g_hash_table_insert(self->string_ids, copy, id);
    }
    return GPOINTER_TO_UINT(id);
}

static void put(encoder *self, const Pprof__Profile *piece) {
    pm_gzip_reserve(&self->gzip, pprof__profile__get_packed_size(piece));
    self->gzip.next += pprof__profile__pack(piece, self->gzip.next);
}

static uint32_t mapping_id(encoder *self, const pm_label *label) {
    int64_t file = string_id(self, pm_location_module(self->labels, label));
    uint32_t *id = pm_table_at(&self->mappings, (uint64_t)file);
    if (*id == 0) {
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = *id = ++self->mapping_count;
        mapping.file = file;
        mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined_frames =
            true;
        Pprof__Profile piece = PPROF__PROFILE__INIT;
        piece.n_mappings = 1;
        piece.mappings = &(Pprof__Mapping *){&mapping};
        put(self, &piece);
    }
    return *id;
}

// The system name stays empty: pprof would take a name that equals it for C++, and shorten it.
static uint32_t add_function(encoder *self, const pm_label *label) {
    g_autofree char *name = pm_location_function(self->labels, label, self->style);
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = string_id(self, name);
    function.file = string_id(self, pm_labels_string(self->labels, label->file));
    uint32_t *id = pm_table_at(&self->functions,
                               pm_table_pair((uint32_t)function.name, (uint32_t)function.file));
    if (*id == 0) {
        function.id = *id = ++self->function_count;
        Pprof__Profile piece = PPROF__PROFILE__INIT;
        piece.n_functions = 1;
        piece.functions = &(Pprof__Function *){&function};
        put(self, &piece);
    }
    return *id;
}

static uint32_t add_location(const uint32_t *labels, size_t count, void *data) {
    encoder *self = data;
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, count);
    g_autofree Pprof__Line **list = g_new(Pprof__Line *, count);
    for (size_t i = 0; i < count; i++) {
        const pm_label *label = &self->labels->items[labels[i]];
        if (self->function_of_label[labels[i]] == 0) {
            self->function_of_label[labels[i]] = add_function(self, label);
        }
        lines[i] = (Pprof__Line)PPROF__LINE__INIT;
        lines[i].function_id = self->function_of_label[labels[i]];
        lines[i].line = label->line;
        list[i] = &lines[i];
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = ++self->location_count;
    location.mapping_id = mapping_id(self, &self->labels->items[labels[count - 1]]);
    location.n_lines = count;
    location.lines = list;
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.n_locations = 1;
    piece.locations = &(Pprof__Location *){&location};
    put(self, &piece);
    return self->location_count;
}

static void add_label(encoder *self, thread_labels *labels, const char *key, uint32_t text,
                      uint32_t number) {
    if (text == 0 && number == 0) {
        return;
    }
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string_id(self, key);
    label.text = string_id(self, pm_labels_string(self->labels, text));
    label.number = (int32_t)number;
    uint8_t *packed = labels->packed[labels->count];
    labels->list[labels->count++] =
        (ProtobufCBinaryData){pprof__label__pack(&label, packed), packed};
}

static thread_labels *labels_of(encoder *self, uint32_t index) {
    thread_labels *labels = &self->of_thread[index];
    if (labels->count == 0) {
        pm_thread thread = g_array_index(self->threads, pm_thread, index);
        add_label(self, labels, "process", thread.process_name, 0);
        add_label(self, labels, "thread", thread.name, 0);
        add_label(self, labels, "service", thread.service, 0);
        add_label(self, labels, "container", thread.container, 0);
        add_label(self, labels, "pod", thread.pod, 0);
        add_label(self, labels, "unit", thread.unit, 0);
        add_label(self, labels, "virtual", 0, thread.is_virtual);
        add_label(self, labels, "pid", 0, thread.pid);
        add_label(self, labels, "tid", 0, thread.tid);
    }
    return labels;
}

static void put_samples(encoder *self, const pm_stack *stack) {
    int64_t values[2];
    Pprof__EncodedSample sample = PPROF__ENCODED_SAMPLE__INIT;
    sample.location_ids =
        pm_location_encode(self->locations, stack->shared, stack->steps, stack->added);
    sample.n_values = (size_t)self->has_samples + self->has_values;
    sample.values = self->has_samples ? values : values + 1;
    Pprof__OneSample piece = PPROF__ONE_SAMPLE__INIT;
    piece.sample = &sample;
    bool by_samples = self->event->unit == PM_PERIOD_SAMPLES;
    for (const pm_part *part = stack->parts; part < stack->parts + stack->part_count; part++) {
        values[0] = (int64_t)(by_samples ? part->weight : part->samples);
        values[1] = (int64_t)(by_samples ? part->weight * self->event->period : part->weight);
        thread_labels *labels = labels_of(self, part->thread);
        sample.n_labels = labels->count;
        sample.labels = labels->list;
        pm_gzip_reserve(&self->gzip, sample.location_ids.len + SAMPLE_ROOM);
        self->gzip.next += pprof__one_sample__pack(&piece, self->gzip.next);
    }
}

static Pprof__ValueType value_type(encoder *self, const char *name, const char *unit) {
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = string_id(self, name);
    type.unit = string_id(self, unit);
    return type;
}

// Takes the text.
static void put_comment(encoder *self, char *text) {
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.n_comments = 1;
    piece.comments = &(int64_t){string_id(self, text)};
    put(self, &piece);
    g_free(text);
}

// After the summary comes what perfmap needs to read the profile back.
static void put_comments(encoder *self) {
    const pm_profile *profile = self->profile;
    put_comment(self, pm_summary_event_headline(profile, profile->shown));
    put_comment(self, pm_summary_event_shares(profile, profile->shown));
    put_comment(self, g_strconcat(PM_PPROF_EVENT, self->event->name, NULL));
    if (self->event->uncounted) {
        put_comment(self, g_strdup(PM_PPROF_UNCOUNTED));
    }
    for (guint i = 0; i < profile->facts->len; i++) {
        pm_fact fact = g_array_index(profile->facts, pm_fact, i);
        put_comment(self,
                    g_strdup_printf(PM_PPROF_FACT "%s: %s", pm_profile_string(profile, fact.topic),
                                    pm_profile_string(profile, fact.text)));
    }
}

static void put_description(encoder *self) {
    const pm_profile_event *event = self->event;
    Pprof__ValueType samples = value_type(self, self->type.samples, "count");
    Pprof__ValueType values = value_type(self, self->type.name, self->type.unit);
    Pprof__ValueType period = value_type(self, self->type.period_name, self->type.unit);
    Pprof__ValueType *types[] = {&samples, &values};

    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.n_sample_types = (size_t)self->has_samples + self->has_values;
    piece.sample_types = self->has_samples ? types : types + 1;
    piece.default_sample_type = event->unit == PM_PERIOD_SAMPLES ? samples.type : values.type;
    piece.period_type = self->has_values ? &period : &samples;
    piece.period = (int64_t)self->type.period;
    piece.start_time = self->profile->start_time;
    piece.duration = (int64_t)self->profile->duration;
    piece.n_strings = self->strings->len;
    piece.strings = (char **)self->strings->pdata;
    put(self, &piece);
}

static void clear_encoder(encoder *self) {
    g_hash_table_unref(self->string_ids);
    g_ptr_array_unref(self->strings);
    pm_location_encoder_free(self->locations);
    pm_table_clear(&self->functions);
    pm_table_clear(&self->mappings);
    g_free(self->function_of_label);
    g_free(self->of_thread);
}

void pm_write_pprof(const pm_report *report, pm_sink *sink) {
    g_autoptr(pm_stacks) stacks = pm_stacks_new(report->profile, NULL, PM_BY_ALL | PM_STACKS_PARTS);
    const pm_profile_event *event = pm_profile_event_at(report->profile, report->profile->shown);
    encoder self = {
        .profile = report->profile,
        .labels = pm_stacks_labels(stacks),
        .threads = pm_stacks_threads(stacks),
        .style = report->style,
        .strings = g_ptr_array_new_with_free_func(g_free),
        .string_ids = g_hash_table_new(g_str_hash, g_str_equal),
        .function_of_label = g_new0(uint32_t, pm_stacks_labels(stacks)->count),
        .of_thread = g_new0(thread_labels, pm_stacks_threads(stacks)->len),
        .event = event,
        .type = pm_sample_type_of(event),
        .has_samples = event->unit == PM_PERIOD_SAMPLES || !event->uncounted,
        .has_values = event->unit != PM_PERIOD_SAMPLES || event->period != 0,
    };
    self.locations = pm_location_encoder_new(self.labels, add_location, &self);
    pm_gzip_init(&self.gzip);
    string_id(&self, "");
    for (const pm_stack *stack = NULL; (stack = pm_stacks_next(stacks));) {
        put_samples(&self, stack);
    }
    put_comments(&self);
    put_description(&self);
    g_autoptr(GByteArray) file = pm_gzip_finish(&self.gzip);
    pm_sink_write(sink, file->data, file->len);
    clear_encoder(&self);
}
