#include "import/pprof/pprof.h"

#include "base/error.h"
#include "base/lines.h"
#include "import/pprof/columns.h"
#include "import/pprof/locations.h"

#include <string.h>

enum { MAX_SIZE = 1 << 30, MAX_COLUMNS = 256, MAX_DEPTH = 100000 };

// Whose sample it is, by the labels that we write.
typedef struct {
    uint32_t pid, tid;
    const char *process, *thread; // null when there is no such label
    pm_process_labels labels;
    bool is_virtual;
} sample_owner;

typedef struct {
    pm_record_source source;
    const char *name;
    Input__Profile *message;
    GArray *columns; // pm_pprof_columns, by event
    pm_pprof_locations *locations;
    size_t samples_read;
    sample_owner owner; // of the last sample
    GArray *stack;      // its frames
    GArray *records;    // that it makes
    guint records_given;
} pprof_source;

// The first byte is the tag of one of a Profile's fields, and small numbers follow, as in no text.
bool pm_pprof_recognises(const uint8_t *head, size_t size) {
    static const char tags[] = "\x0a\x12\x1a\x22\x2a\x32\x38\x40\x48\x50\x5a\x60\x6a\x70";
    bool has_small_number = false;
    for (size_t i = 1; i < size; i++) {
        has_small_number |= head[i] < '\t';
    }
    return has_small_number && memchr(tags, head[0], sizeof tags - 1) != NULL;
}

static sample_owner find_owner(const Input__Profile *message, const Input__Sample *sample) {
    sample_owner owner = {0};
    const struct {
        const char *key, **text;
    } texts[] = {{"process", &owner.process},        {"thread", &owner.thread},
                 {"service", &owner.labels.service}, {"container", &owner.labels.container},
                 {"pod", &owner.labels.pod},         {"unit", &owner.labels.unit}};
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Input__Label *label = sample->labels[i];
        const char *key = pm_pprof_string(message, label->key);
        if (label->text == 0) {
            owner.pid = strcmp(key, "pid") == 0 ? (uint32_t)label->number : owner.pid;
            owner.tid = strcmp(key, "tid") == 0 ? (uint32_t)label->number : owner.tid;
            owner.is_virtual |= strcmp(key, "virtual") == 0;
        }
        for (size_t j = 0; label->text != 0 && j < G_N_ELEMENTS(texts); j++) {
            if (strcmp(key, texts[j].key) == 0) {
                *texts[j].text = pm_pprof_string(message, label->text);
            }
        }
    }
    return owner;
}

static Input__Sample *unpack_sample(const Input__Profile *message, size_t index) {
    return input__sample__unpack(NULL, message->samples[index].len, message->samples[index].data);
}

// Ours name each sample's process, unless they were made of folded text.
static bool has_owners(const Input__Profile *message) {
    g_autoptr(Input__Sample) first = message->n_samples > 0 ? unpack_sample(message, 0) : NULL;
    return first != NULL && find_owner(message, first).process != NULL;
}

static void add_record(pprof_source *self, pm_record record) {
    g_array_append_val(self->records, record);
}

static void add_name(pprof_source *self, uint32_t pid, uint32_t tid, const char *name) {
    add_record(self,
               (pm_record){.kind = PM_RECORD_COMM, .pid = pid, .tid = tid, .comm.name = name});
}

// Equal strings are one string of the table, so their addresses can be compared.
static void announce(pprof_source *self, const sample_owner *owner) {
    const sample_owner *last = &self->owner;
    bool same_process = owner->pid == last->pid && owner->process == last->process &&
                        memcmp(&owner->labels, &last->labels, sizeof owner->labels) == 0;
    if (!same_process && owner->process != NULL) {
        add_name(self, owner->pid, owner->pid, owner->process);
        add_record(self, (pm_record){
                             .kind = PM_RECORD_LABELS, .pid = owner->pid, .labels = owner->labels});
    }
    bool same_thread = same_process && owner->tid == last->tid && owner->thread == last->thread;
    if (!same_thread && owner->thread != NULL && owner->tid != owner->pid && !owner->is_virtual) {
        add_name(self, owner->pid, owner->tid, owner->thread);
    }
    self->owner = *owner;
}

static bool read_stack(pprof_source *self, const Input__Sample *sample) {
    g_array_set_size(self->stack, 0);
    for (size_t i = sample->n_location_ids; i > 0; i--) {
        pm_frame_role role = MIN(self->stack->len, PM_AS_CODE);
        if (!pm_pprof_locations_append(self->locations, sample->location_ids[i - 1], role,
                                       self->stack) ||
            self->stack->len > MAX_DEPTH) {
            return false;
        }
    }
    return true;
}

// The resolver makes the frames of the process and the thread anew, as its options say.
static guint count_root_frames(const pprof_source *self) {
    const GArray *frames = self->source.recording->frames;
    if (self->source.recording->folded || self->stack->len == 0) {
        return 0;
    }
    if (self->stack->len < 2 || self->owner.thread == NULL) {
        return 1;
    }
    const char *second =
        g_array_index(frames, pm_frame_spec, g_array_index(self->stack, uint32_t, 1)).name;
    size_t size = strlen(self->owner.thread);
    bool is_thread = second[0] == '[' && strncmp(second + 1, self->owner.thread, size) == 0 &&
                     strcmp(second + 1 + size, "]") == 0;
    return is_thread ? 2 : 1;
}

static bool add_samples(pprof_source *self, const Input__Sample *sample, GError **error) {
    guint roots = count_root_frames(self);
    pm_record record = {
        .kind = PM_RECORD_SAMPLE,
        .pid = self->owner.pid,
        .tid = self->owner.tid,
        .sample = {.form = PM_STACK_NAMES,
                   .names = roots < self->stack->len ? &g_array_index(self->stack, uint32_t, roots)
                                                     : NULL,
                   .name_count = self->stack->len - roots,
                   .labels = {.virtual_thread = self->owner.is_virtual,
                              .virtual_name = self->owner.is_virtual ? self->owner.thread : NULL}}};
    for (guint event = 0; event < self->columns->len; event++) {
        const pm_pprof_columns *columns = &g_array_index(self->columns, pm_pprof_columns, event);
        int64_t weight = sample->values[columns->weight];
        int64_t count = columns->count != PM_NO_COLUMN ? sample->values[columns->count] : 1;
        if (weight < 0 || count < 0) {
            return pm_fail(error,
                           "%s has negative values, as a comparison of two profiles has: give one "
                           "of those profiles",
                           self->name);
        }
        record.sample.event = event;
        record.sample.count = (uint64_t)count;
        if (__builtin_mul_overflow((uint64_t)weight, columns->scale, &record.sample.period)) {
            return pm_fail(error, "%s has a value past the limit of 2^64", self->name);
        }
        if (weight > 0) {
            add_record(self, record);
        }
    }
    return true;
}

static bool read_sample(pprof_source *self, GError **error) {
    const Input__Profile *message = self->message;
    g_autoptr(Input__Sample) sample = unpack_sample(message, self->samples_read++);
    if (sample == NULL || sample->n_values != message->n_sample_types ||
        !read_stack(self, sample)) {
        return pm_fail(error, "%s: sample %zu of the pprof profile is damaged", self->name,
                       self->samples_read);
    }
    if (!self->source.recording->folded) {
        sample_owner owner = find_owner(message, sample);
        announce(self, &owner);
    }
    return add_samples(self, sample, error);
}

static pm_read_status next(pm_record_source *source, G_GNUC_UNUSED uint64_t horizon,
                           pm_record *record, GError **error) {
    pprof_source *self = (pprof_source *)source;
    while (self->records_given == self->records->len) {
        if (self->samples_read == self->message->n_samples) {
            return PM_READ_END;
        }
        g_array_set_size(self->records, 0);
        self->records_given = 0;
        if (!read_sample(self, error)) {
            return PM_READ_ERROR;
        }
    }
    *record = g_array_index(self->records, pm_record, self->records_given++);
    return PM_READ_RECORD;
}

static void free_source(pm_record_source *source) {
    pprof_source *self = (pprof_source *)source;
    pm_pprof_locations_free(self->locations);
    g_array_unref(self->columns);
    g_array_unref(self->stack);
    g_array_unref(self->records);
    input__profile__free_unpacked(self->message, NULL);
    pm_recording_free(source->recording);
    g_free(self);
}

static Input__Profile *read_message(int fd, const uint8_t *head, size_t head_size, const char *name,
                                    GError **error) {
    g_autoptr(GString) bytes = g_string_new_len((const char *)head, (gssize)head_size);
    if (!pm_read_rest(fd, -1, bytes, MAX_SIZE, name, error)) {
        return NULL;
    }
    Input__Profile *message = input__profile__unpack(NULL, bytes->len, (const uint8_t *)bytes->str);
    if (message != NULL && message->n_strings > 0 && message->n_sample_types > 0 &&
        message->n_sample_types <= MAX_COLUMNS) {
        return message;
    }
    if (message != NULL) {
        input__profile__free_unpacked(message, NULL);
    }
    pm_fail(error, "%s is a pprof profile that is cut short or damaged, or other binary data",
            name);
    return NULL;
}

pm_record_source *pm_pprof_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                                unsigned detail, GError **error) {
    Input__Profile *message = read_message(fd, head, head_size, name, error);
    if (message == NULL) {
        return NULL;
    }
    pm_recording *recording = pm_recording_new();
    recording->recorder = PM_RECORDER_UNKNOWN;
    recording->folded = !has_owners(message);
    pprof_source *self = g_new(pprof_source, 1);
    *self = (pprof_source){.source = {recording, next, free_source},
                           .name = name,
                           .message = message,
                           .columns = pm_pprof_columns_find(message, recording),
                           .locations = pm_pprof_locations_new(message, recording, detail),
                           .stack = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                           .records = g_array_new(FALSE, FALSE, sizeof(pm_record))};
    return &self->source;
}

void pm_pprof_describe(const pm_record_source *source, pm_profile *profile) {
    static const char prefix[] = "fact: ";
    const Input__Profile *message = ((const pprof_source *)source)->message;
    profile->start_time = MAX(message->start_time, 0);
    profile->duration = (uint64_t)MAX(message->duration, 0);
    for (size_t i = 0; i < message->n_comments; i++) {
        const char *comment = pm_pprof_string(message, message->comments[i]);
        if (g_str_has_prefix(comment, prefix)) {
            g_auto(GStrv) parts = g_strsplit(comment + strlen(prefix), ": ", 2);
            if (g_strv_length(parts) == 2) {
                pm_profile_describe(profile, parts[0], "%s", parts[1]);
            }
        }
    }
}
