#include "resolve/backlog.h"

#include "perfmap/clock.h"
#include "record/copy.h"

typedef struct {
    pm_record *record;
    size_t size;
} held_record;

void pm_backlog_push(pm_backlog *backlog, const pm_record *record, const pm_recording *recording) {
    held_record *held = g_new(held_record, 1);
    held->record = pm_record_copy(record, recording, &held->size);
    uint32_t tag = 0;
    uint64_t time = 0;
    if (record->kind == PM_RECORD_COMM && record->time != 0 &&
        pm_clock_name_decode(record->comm.name, &tag, &time)) {
        g_queue_push_tail(&backlog->clocks, held->record);
    }
    g_queue_push_tail(&backlog->records, held);
    backlog->bytes += held->size;
}

static const pm_record *record_of(const held_record *held) {
    return held != NULL ? held->record : NULL;
}

const pm_record *pm_backlog_first(pm_backlog *backlog) {
    return record_of(g_queue_peek_head(&backlog->records));
}

const pm_record *pm_backlog_last(pm_backlog *backlog) {
    return record_of(g_queue_peek_tail(&backlog->records));
}

void pm_backlog_pop(pm_backlog *backlog) {
    held_record *held = g_queue_pop_head(&backlog->records);
    if (held->record == g_queue_peek_head(&backlog->clocks)) {
        g_queue_pop_head(&backlog->clocks);
    }
    backlog->bytes -= held->size;
    g_free(held->record);
    g_free(held);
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
