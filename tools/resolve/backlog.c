#include "resolve/backlog.h"

#include "perfmap/clock.h"

typedef struct {
    pm_record record;
    size_t size;
    void *parts[4];
} copied_record;

static const void *copy_part(copied_record *copy, int index, const void *bytes, size_t size) {
    if (bytes == NULL) {
        return NULL;
    }
    copy->size += size;
    copy->parts[index] = g_malloc(size + 1);
    return memcpy(copy->parts[index], bytes, size);
}

static void copy_sample(copied_record *copy, const pm_recording *recording) {
    pm_sample *sample = &copy->record.sample;
    const pm_event *event = g_ptr_array_index(recording->events, sample->event);
    size_t word = sizeof(uint64_t);
    sample->kernel = copy_part(copy, 0, sample->kernel, sample->kernel_depth * word);
    sample->user = copy_part(copy, 1, sample->user, sample->user_depth * word);
    sample->regs =
        copy_part(copy, 2, sample->regs, (size_t)__builtin_popcountll(event->regs_mask) * word);
    sample->stack = copy_part(copy, 3, sample->stack, sample->stack_size);
}

void pm_backlog_push(pm_backlog *backlog, const pm_record *record, const pm_recording *recording) {
    copied_record *copy = g_new(copied_record, 1);
    *copy = (copied_record){.record = *record, .size = sizeof *copy};
    uint32_t tag = 0;
    uint64_t time = 0;
    if (record->kind == PM_RECORD_SAMPLE) {
        copy_sample(copy, recording);
    } else if (record->kind == PM_RECORD_MAPPING || record->kind == PM_RECORD_KSYMBOL) {
        copy->record.mapping.path =
            copy_part(copy, 0, record->mapping.path, strlen(record->mapping.path) + 1);
    } else if (record->kind == PM_RECORD_COMM) {
        copy->record.comm.name =
            copy_part(copy, 0, record->comm.name, strlen(record->comm.name) + 1);
        if (record->time != 0 && pm_clock_name_decode(record->comm.name, &tag, &time)) {
            g_queue_push_tail(&backlog->clocks, copy);
        }
    }
    g_queue_push_tail(&backlog->records, copy);
    backlog->bytes += copy->size;
}

const pm_record *pm_backlog_first(pm_backlog *backlog) {
    return g_queue_peek_head(&backlog->records);
}

const pm_record *pm_backlog_last(pm_backlog *backlog) {
    return g_queue_peek_tail(&backlog->records);
}

void pm_backlog_pop(pm_backlog *backlog) {
    copied_record *copy = g_queue_pop_head(&backlog->records);
    if (copy == g_queue_peek_head(&backlog->clocks)) {
        g_queue_pop_head(&backlog->clocks);
    }
    backlog->bytes -= copy->size;
    for (size_t i = 0; i < G_N_ELEMENTS(copy->parts); i++) {
        g_free(copy->parts[i]);
    }
    g_free(copy);
}

void pm_backlog_clear(pm_backlog *backlog) {
    while (backlog->records.length > 0) {
        pm_backlog_pop(backlog);
    }
}

const pm_record *pm_backlog_find_clock(const pm_backlog *backlog, uint32_t pid) {
    for (const GList *link = backlog->clocks.head; link != NULL; link = link->next) {
        const pm_record *record = link->data;
        if (record->pid == pid) {
            return record;
        }
    }
    return NULL;
}
