#include "output/otlp.h"

#include "output/otlp_dictionary.h"
#include "output/sample_type.h"
#include "profile/measure.h"

#include <string.h>

// In pprof each sample has its own labels and its own copy of its stack.
#define SAMPLE_OVERHEAD 48
#define LOCATION_ID_SIZE 3
#define MAX_RESOURCE_ATTRIBUTES 7
#define SAMPLES_CHUNK_SIZE (1 << 16)

// The samples of one process and event, in the current request.
typedef struct {
    uint32_t process, event;
    GArray *samples; // ProtobufCBinaryData
} series;

// What all samples of a thread have in the current request.
typedef struct {
    int32_t indices[2];
    uint32_t count;
    uint32_t request; // the number of the one that they are for
} thread_attributes;

typedef struct {
    const pm_report *report;
    const pm_labels *labels;
    const GArray *threads;
    uint32_t *process_of;          // by thread: the first thread of its process
    thread_attributes *attributes; // by thread
    GString *packed;               // the sample being added
    pm_otlp_limits limits;
    pm_otlp_receiver receive;
    void *data;

    uint32_t request; // from 1
    pm_otlp_dictionary *dictionary;
    GTree *series;
    // What the request points into.
    GPtrArray *messages;
    GStringChunk *samples;
    size_t sample_count, sample_bytes;
} encoder;

static const pm_thread *thread_at(const encoder *self, uint32_t index) {
    return &g_array_index(self->threads, pm_thread, index);
}

static bool are_of_one_process(const pm_thread *one, const pm_thread *other) {
    return one->pid == other->pid && one->process_name == other->process_name &&
           one->service == other->service && one->container == other->container &&
           one->pod == other->pod && one->unit == other->unit;
}

// Threads are ordered by PID, but one PID may have had several names.
static uint32_t *find_processes(const encoder *self) {
    uint32_t *process_of = g_new(uint32_t, self->threads->len);
    for (uint32_t i = 0, first = 0; i < self->threads->len; i++) {
        first = thread_at(self, first)->pid == thread_at(self, i)->pid ? first : i;
        process_of[i] = first;
        while (!are_of_one_process(thread_at(self, process_of[i]), thread_at(self, i))) {
            process_of[i]++;
        }
    }
    return process_of;
}

static int compare_series(const void *left, const void *right, G_GNUC_UNUSED void *unused) {
    const series *one = left;
    const series *other = right;
    uint64_t one_key = pm_table_pair(one->process, one->event);
    uint64_t other_key = pm_table_pair(other->process, other->event);
    return (one_key > other_key) - (one_key < other_key);
}

static void free_series(void *data) {
    g_array_unref(((series *)data)->samples);
    g_free(data);
}

// A copy that lives until the request is packed.
static void *keep(encoder *self, const void *value, size_t size) {
    void *copy = g_memdup2(value, size);
    g_ptr_array_add(self->messages, copy);
    return copy;
}

static Otlp__ValueType *value_type(encoder *self, const char *name, const char *unit) {
    Otlp__ValueType type = OTLP__VALUE_TYPE__INIT;
    type.type = pm_otlp_dictionary_add_string(self->dictionary, name);
    type.unit = pm_otlp_dictionary_add_string(self->dictionary, unit);
    return keep(self, &type, sizeof type);
}

static Otlp__Profile *make_profile(encoder *self, const series *from) {
    const pm_profile *profile = self->report->profile;
    const pm_profile_event *event = pm_profile_event_at(profile, from->event);
    pm_sample_type type = pm_sample_type_of(event);
    Otlp__Profile made = OTLP__PROFILE__INIT;
    made.sample_type = event->unit == PM_PERIOD_SAMPLES ? value_type(self, type.samples, "count")
                                                        : value_type(self, type.name, type.unit);
    // Pyroscope knows off-CPU profiles by their having no period.
    bool has_period = pm_measure_of(event)->kind != PM_MEASURE_OFF_CPU &&
                      (event->period != 0 || event->unit != PM_PERIOD_SAMPLES);
    made.period_type =
        has_period ? value_type(self, type.period_name, type.unit) : value_type(self, "", "");
    made.period = has_period ? (int64_t)type.period : 0;
    made.start_time = (uint64_t)profile->start_time;
    made.duration = profile->duration;
    made.n_samples = from->samples->len;
    made.samples = &g_array_index(from->samples, ProtobufCBinaryData, 0);
    return keep(self, &made, sizeof made);
}

static void add_resource_attribute(encoder *self, Otlp__Resource *resource, const char *key,
                                   Otlp__Value value) {
    bool is_known =
        value.kind_case == OTLP__VALUE__KIND_TEXT ? *value.text != '\0' : value.number != 0;
    if (is_known) {
        Otlp__KeyValue attribute = OTLP__KEY_VALUE__INIT;
        attribute.key = (char *)key;
        attribute.value = keep(self, &value, sizeof value);
        resource->attributes[resource->n_attributes++] = keep(self, &attribute, sizeof attribute);
    }
}

static const char *host_of(const pm_profile *profile) {
    for (guint i = 0; i < profile->facts->len; i++) {
        pm_fact fact = g_array_index(profile->facts, pm_fact, i);
        if (strcmp(pm_profile_string(profile, fact.topic), PM_TOPIC_HOST) == 0) {
            return pm_profile_string(profile, fact.text);
        }
    }
    return "";
}

static Otlp__Resource *make_resource(encoder *self, const pm_thread *process) {
    const struct {
        const char *key;
        uint32_t text;
    } labels[] = {{"service.name", process->service},
                  {"process.executable.name", process->process_name},
                  {"container.id", process->container},
                  {"k8s.pod.uid", process->pod},
                  {"systemd.unit", process->unit}};
    Otlp__KeyValue *room[MAX_RESOURCE_ATTRIBUTES] = {0};
    Otlp__Resource resource = OTLP__RESOURCE__INIT;
    resource.attributes = keep(self, (const void *)room, sizeof room);
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        add_resource_attribute(self, &resource, labels[i].key,
                               pm_otlp_text(pm_labels_string(self->labels, labels[i].text)));
    }
    add_resource_attribute(self, &resource, "process.pid", pm_otlp_number(process->pid));
    add_resource_attribute(self, &resource, "host.name",
                           pm_otlp_text(host_of(self->report->profile)));
    return keep(self, &resource, sizeof resource);
}

// Makes the entry for the process of the series at `*at`, and moves on to the next process.
static Otlp__ResourceProfiles *make_process(encoder *self, GTreeNode **at) {
    uint32_t process = ((const series *)g_tree_node_key(*at))->process;
    g_autoptr(GPtrArray) profiles = g_ptr_array_new();
    while (*at != NULL && ((const series *)g_tree_node_key(*at))->process == process) {
        g_ptr_array_add(profiles, make_profile(self, g_tree_node_key(*at)));
        *at = g_tree_node_next(*at);
    }
    Otlp__Scope scope = OTLP__SCOPE__INIT;
    scope.name = (char *)"perfmap";
    Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
    scoped.scope = keep(self, &scope, sizeof scope);
    scoped.n_profiles = profiles->len;
    scoped.profiles = keep(self, (const void *)profiles->pdata, profiles->len * sizeof(void *));
    Otlp__ResourceProfiles made = OTLP__RESOURCE_PROFILES__INIT;
    made.resource = make_resource(self, thread_at(self, process));
    made.scope_profiles = keep(self, &scoped, sizeof scoped);
    return keep(self, &made, sizeof made);
}

static void start_request(encoder *self) {
    self->dictionary = pm_otlp_dictionary_new(self->labels, self->report->style);
    self->series = g_tree_new_full(compare_series, NULL, free_series, NULL);
    self->messages = g_ptr_array_new_with_free_func(g_free);
    self->samples = g_string_chunk_new(SAMPLES_CHUNK_SIZE);
    self->request++;
    self->sample_count = self->sample_bytes = 0;
}

static void end_request(encoder *self) {
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    for (GTreeNode *at = g_tree_node_first(self->series); at != NULL;) {
        g_ptr_array_add(processes, make_process(self, &at));
    }
    if (processes->len > 0) {
        Otlp__Dictionary dictionary = pm_otlp_dictionary_message(self->dictionary);
        Otlp__Request request = OTLP__REQUEST__INIT;
        request.n_resources = processes->len;
        request.resources = (Otlp__ResourceProfiles **)processes->pdata;
        request.dictionary = &dictionary;
        g_autoptr(GBytes) packed =
            g_string_free_to_bytes(pm_otlp_pack(&request.base, g_string_new(NULL)));
        self->receive(packed, self->data);
    }
    pm_otlp_dictionary_free(self->dictionary);
    g_tree_unref(self->series);
    g_ptr_array_unref(self->messages);
    g_string_chunk_free(self->samples);
}

static series *series_of(encoder *self, const pm_part *part) {
    series key = {.process = self->process_of[part->thread], .event = part->event};
    series *found = g_tree_lookup(self->series, &key);
    if (found == NULL) {
        key.samples = g_array_new(false, false, sizeof(ProtobufCBinaryData));
        found = g_memdup2(&key, sizeof key);
        g_tree_insert(self->series, found, found);
    }
    return found;
}

static thread_attributes *attributes_of(encoder *self, uint32_t index) {
    thread_attributes *known = &self->attributes[index];
    if (known->request == self->request) {
        return known;
    }
    *known = (thread_attributes){.request = self->request};
    const pm_thread *thread = thread_at(self, index);
    if (thread->name != 0) {
        Otlp__Value name = pm_otlp_text(pm_labels_string(self->labels, thread->name));
        known->indices[known->count++] =
            pm_otlp_dictionary_add_attribute(self->dictionary, "thread.name", name);
    }
    if (thread->tid != 0) {
        known->indices[known->count++] = pm_otlp_dictionary_add_attribute(
            self->dictionary, "thread.id", pm_otlp_number(thread->tid));
    }
    return known;
}

static void add_sample(encoder *self, int32_t stack, const pm_part *part, uint64_t weight) {
    thread_attributes *attributes = attributes_of(self, part->thread);
    Otlp__Sample sample = OTLP__SAMPLE__INIT;
    sample.stack = stack;
    sample.n_attributes = attributes->count;
    sample.attributes = attributes->indices;
    sample.n_values = 1;
    sample.values = &(int64_t){(int64_t)weight};
    const GString *packed = pm_otlp_pack(&sample.base, self->packed);
    char *kept = g_string_chunk_insert_len(self->samples, packed->str, (gssize)packed->len);
    ProtobufCBinaryData data = {packed->len, (uint8_t *)kept};
    g_array_append_val(series_of(self, part)->samples, data);
}

static bool is_full(const encoder *self) {
    return self->sample_count >= self->limits.samples ||
           self->sample_bytes + pm_otlp_dictionary_size(self->dictionary) >= self->limits.bytes;
}

// The process is the resource, so it needs no frame.
static void add_stack(encoder *self, const pm_stack *stack, const GArray *path) {
    const pm_step *steps = &g_array_index(path, pm_step, 0);
    size_t skipped = path->len > 1 && steps[0].kind == PM_FRAME_PROCESS ? 1 : 0;
    size_t shared = MAX(stack->shared, skipped) - skipped;
    int32_t index = -1;
    uint64_t weight = 0;
    const pm_part *end = stack->parts + stack->part_count;
    for (const pm_part *part = stack->parts; part < end; part++) {
        weight += part->weight;
        if (part + 1 < end && part[1].event == part->event && part[1].thread == part->thread) {
            continue;
        }
        if (is_full(self)) {
            end_request(self);
            start_request(self);
            index = -1;
        }
        if (index < 0) {
            index = pm_otlp_dictionary_add_stack(self->dictionary, steps + skipped,
                                                 path->len - skipped, shared);
        }
        add_sample(self, index, part, weight);
        self->sample_count++;
        self->sample_bytes += SAMPLE_OVERHEAD + (size_t)path->len * LOCATION_ID_SIZE;
        weight = 0;
    }
}

void pm_otlp_encode(const pm_report *report, pm_otlp_limits limits, pm_otlp_receiver receive,
                    void *data) {
    g_autoptr(pm_stacks) stacks = pm_report_all_stacks(report);
    g_autofree thread_attributes *attributes =
        g_new0(thread_attributes, pm_stacks_threads(stacks)->len);
    g_autoptr(GString) packed = g_string_new(NULL);
    encoder self = {.report = report,
                    .labels = pm_stacks_labels(stacks),
                    .threads = pm_stacks_threads(stacks),
                    .attributes = attributes,
                    .packed = packed,
                    .limits = limits,
                    .receive = receive,
                    .data = data};
    g_autofree uint32_t *process_of = find_processes(&self);
    self.process_of = process_of;
    g_autoptr(GArray) path = g_array_sized_new(false, false, sizeof(pm_step), 1);
    start_request(&self);
    for (const pm_stack *stack = NULL; (stack = pm_stacks_next(stacks));) {
        g_array_append_vals(g_array_set_size(path, stack->shared), stack->steps, stack->added);
        add_stack(&self, stack, path);
    }
    end_request(&self);
}

static void write_request(GBytes *request, void *sink) {
    pm_sink_write(sink, g_bytes_get_data(request, NULL), g_bytes_get_size(request));
}

void pm_write_otlp(const pm_report *report, pm_sink *sink) {
    pm_otlp_encode(report, (pm_otlp_limits){SIZE_MAX, SIZE_MAX}, write_request, sink);
}
