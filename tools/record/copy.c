#include "record/copy.h"

#include <string.h>

// The parts of a record are visited twice: to measure them, and then to copy them into `block`.
typedef struct {
    uint8_t *block;
    size_t used;
} packer;

static void *pack(packer *into, const void *part, size_t size) {
    if (part == NULL) {
        return NULL;
    }
    size_t start = into->used;
    into->used += (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    return into->block != NULL ? memcpy(into->block + start, part, size) : NULL;
}

static const char *pack_text(packer *into, const char *text) {
    return text != NULL ? pack(into, text, strlen(text) + 1) : NULL;
}

static const pm_stack_chunk *pack_chunks(packer *into, const pm_sample *sample) {
    pm_stack_chunk *copies = pack(into, sample->chunks, sample->chunk_count * sizeof *copies);
    for (uint32_t i = 0; i < sample->chunk_count; i++) {
        const uint8_t *bytes = pack(into, sample->chunks[i].bytes, sample->chunks[i].size);
        if (copies != NULL) {
            copies[i].bytes = bytes;
        }
    }
    return copies;
}

static void pack_sample(packer *into, pm_sample *sample, const pm_event *event) {
    const size_t word = sizeof(uint64_t);
    size_t registers = (size_t)__builtin_popcountll(event->regs_mask);
    sample->kernel = pack(into, sample->kernel, sample->kernel_depth * word);
    sample->user = pack(into, sample->user, sample->user_depth * word);
    sample->regs = pack(into, sample->regs, registers * word);
    sample->stack = pack(into, sample->stack, sample->stack_size);
    sample->holes = pack(into, sample->holes, pm_holes_size(sample->stack_size));
    sample->chunks = pack_chunks(into, sample);
    sample->calls = pack(into, sample->calls, sample->call_count * sizeof *sample->calls);
    sample->names = pack(into, sample->names, sample->name_count * sizeof *sample->names);
    sample->next_chain = NULL;
    sample->labels.leaf = pack_text(into, sample->labels.leaf);
    sample->labels.virtual_name = pack_text(into, sample->labels.virtual_name);
}

static pm_record pack_record(packer *into, pm_record record, const pm_recording *recording) {
    into->used = sizeof record;
    switch (record.kind) {
    case PM_RECORD_SAMPLE:
        pack_sample(into, &record.sample,
                    g_ptr_array_index(recording->events, record.sample.event));
        break;
    case PM_RECORD_MAPPING:
    case PM_RECORD_KSYMBOL:
        record.mapping.path = pack_text(into, record.mapping.path);
        break;
    case PM_RECORD_COMM:
        record.comm.name = pack_text(into, record.comm.name);
        break;
    case PM_RECORD_LABELS:
        record.labels.service = pack_text(into, record.labels.service);
        record.labels.container = pack_text(into, record.labels.container);
        record.labels.pod = pack_text(into, record.labels.pod);
        record.labels.unit = pack_text(into, record.labels.unit);
        break;
    default:
        break;
    }
    return record;
}

pm_record *pm_record_copy(const pm_record *record, const pm_recording *recording, size_t *size) {
    packer into = {0};
    pack_record(&into, *record, recording);
    pm_record *copy = g_malloc(into.used);
    into.block = (uint8_t *)copy;
    *copy = pack_record(&into, *record, recording);
    if (size != NULL) {
        *size = into.used;
    }
    return copy;
}
