#include "import/pprof/pprof.h"

#include "base/error.h"
#include "base/lines.h"
#include "import/pprof/columns.h"
#include "import/pprof/locations.h"
#include "import/pprof/owners.h"

#include <string.h>

enum { MAX_SIZE = 1 << 30, MAX_COLUMNS = 256 };

typedef struct {
    pm_record_source source;
    const char *name;
    Pprof__Profile *message;
    GArray *columns; // pm_pprof_columns, by event
    pm_pprof_locations *locations;
    pm_pprof_owners owners;
    size_t samples_read;
    pm_pprof_owner owner; // of the last sample
    const GArray *stack;  // its frames
    GArray *records;      // that it makes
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

static Pprof__Sample *unpack_sample(const Pprof__Profile *message, size_t index) {
    return pprof__sample__unpack(NULL, message->samples[index].len, message->samples[index].data);
}

// Ours name each sample's process, unless they were made of folded text.
static bool has_owners(pprof_source *self) {
    const Pprof__Profile *message = self->message;
    g_autoptr(Pprof__Sample) first = message->n_samples > 0 ? unpack_sample(message, 0) : NULL;
    const pm_pprof_owner *owner = first != NULL ? pm_pprof_owners_find(&self->owners, first) : NULL;
    return owner != NULL && owner->process != NULL;
}

static void add_record(pprof_source *self, pm_record record) {
    g_array_append_val(self->records, record);
}

static void add_name(pprof_source *self, uint32_t pid, uint32_t tid, const char *name) {
    add_record(self,
               (pm_record){.kind = PM_RECORD_COMM, .pid = pid, .tid = tid, .comm.name = name});
}

// Equal strings are one string of the table, so their addresses can be compared.
static void announce(pprof_source *self, const pm_pprof_owner *owner) {
    const pm_pprof_owner *last = &self->owner;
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

static bool add_samples(pprof_source *self, const Pprof__Sample *sample, GError **error) {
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

// Returns false for a damaged sample.
static bool take_sample(pprof_source *self, const Pprof__Sample *sample) {
    if (sample == NULL || sample->n_values != self->message->n_sample_types) {
        return false;
    }
    if (!self->source.recording->folded) {
        const pm_pprof_owner *owner = pm_pprof_owners_find(&self->owners, sample);
        if (owner == NULL) {
            return false;
        }
        announce(self, owner);
    }
    self->stack = pm_pprof_locations_stack(self->locations, sample);
    return self->stack != NULL;
}

static bool read_sample(pprof_source *self, GError **error) {
    g_autoptr(Pprof__Sample) sample = unpack_sample(self->message, self->samples_read++);
    if (!take_sample(self, sample)) {
        return pm_fail(error, "%s: sample %zu of the pprof profile is damaged", self->name,
                       self->samples_read);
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
    pm_pprof_owners_clear(&self->owners);
    g_array_unref(self->records);
    pprof__profile__free_unpacked(self->message, NULL);
    pm_recording_free(source->recording);
    g_free(self);
}

static Pprof__Profile *read_message(int fd, const uint8_t *head, size_t head_size, const char *name,
                                    GError **error) {
    g_autoptr(GString) bytes = g_string_new_len((const char *)head, (gssize)head_size);
    if (!pm_read_rest(fd, -1, bytes, MAX_SIZE, name, error)) {
        return NULL;
    }
    Pprof__Profile *message = pprof__profile__unpack(NULL, bytes->len, (const uint8_t *)bytes->str);
    if (message != NULL && message->n_strings > 0 && message->n_sample_types > 0 &&
        message->n_sample_types <= MAX_COLUMNS) {
        return message;
    }
    if (message != NULL) {
        pprof__profile__free_unpacked(message, NULL);
    }
    pm_fail(error, "%s is a pprof profile that is cut short or damaged, or other binary data",
            name);
    return NULL;
}

pm_record_source *pm_pprof_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                                unsigned detail, GError **error) {
    Pprof__Profile *message = read_message(fd, head, head_size, name, error);
    if (message == NULL) {
        return NULL;
    }
    pm_recording *recording = pm_recording_new();
    recording->recorder = PM_RECORDER_UNKNOWN;
    pprof_source *self = g_new(pprof_source, 1);
    *self = (pprof_source){.source = {recording, next, free_source},
                           .name = name,
                           .message = message,
                           .columns = pm_pprof_columns_find(message, recording),
                           .locations = pm_pprof_locations_new(message, recording, detail),
                           .records = g_array_new(FALSE, FALSE, sizeof(pm_record))};
    pm_pprof_owners_init(&self->owners, message);
    recording->folded = !has_owners(self);
    return &self->source;
}

void pm_pprof_describe(const pm_record_source *source, pm_profile *profile) {
    static const char prefix[] = PM_PPROF_FACT;
    const Pprof__Profile *message = ((const pprof_source *)source)->message;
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
