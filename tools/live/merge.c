#include "live/merge.h"

typedef struct {
    pm_record_source *source;
    pm_record record; // with PM_READ_RECORD: read, but not given yet
    pm_read_status status;
} merge_input;

typedef struct {
    pm_record_source base;
    size_t count;
    merge_input inputs[];
} merge;

static pm_read_status next(pm_record_source *source, uint64_t horizon, pm_record *record,
                           GError **error) {
    merge *self = (merge *)source;
    merge_input *earliest = NULL;
    bool ended = true;
    for (merge_input *input = self->inputs; input < self->inputs + self->count; input++) {
        if (input->status == PM_READ_AGAIN) {
            input->status = input->source->next(input->source, horizon, &input->record, error);
        }
        if (input->status == PM_READ_ERROR) {
            input->status = PM_READ_END; // the others can still be read
            return PM_READ_ERROR;
        }
        ended = ended && input->status == PM_READ_END;
        if (input->status == PM_READ_RECORD &&
            (earliest == NULL || input->record.time < earliest->record.time)) {
            earliest = input;
        }
    }
    if (earliest == NULL) {
        return ended ? PM_READ_END : PM_READ_AGAIN;
    }
    *record = earliest->record;
    earliest->status = PM_READ_AGAIN;
    return PM_READ_RECORD;
}

static void free_merge(pm_record_source *source) {
    g_free(source);
}

pm_record_source *pm_merge_new(pm_recording *recording, pm_record_source *const *sources,
                               size_t count) {
    merge *self = g_malloc(sizeof *self + count * sizeof(merge_input));
    self->base = (pm_record_source){.recording = recording, .next = next, .free = free_merge};
    self->count = count;
    for (size_t i = 0; i < count; i++) {
        self->inputs[i] = (merge_input){.source = sources[i], .status = PM_READ_AGAIN};
    }
    return &self->base;
}
