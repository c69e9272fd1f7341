#include "journal.h"

#include "files.h"
#include "log.h"
#include "now.h"
#include "perfmap/options.h"
#include "process.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fixed-size fields are written as is");

enum { LARGEST_BATCH = 64 * 1024 };

struct pm_journal {
    pthread_mutex_t lock;
    pm_file file; // closed once the journal is closed or broken
    pm_buffer waiting;
    uint64_t promised;
};

// The file that the last detach left.
static pm_file resting = {.fd = -1};

static void add_record(pm_buffer *out, pm_journal_type type, const pm_buffer *fields) {
    pm_buffer_add_varint(out, 1 + fields->size);
    pm_buffer_add_varint(out, type);
    pm_buffer_add(out, fields->bytes, fields->size);
    out->failed |= fields->failed;
}

// A START or STOP record.
static void add_boundary(pm_buffer *out, pm_journal_type type, unsigned cause) {
    pm_buffer fields = {0};
    pm_buffer_add_varint(&fields, pm_now());
    pm_buffer_add_varint(&fields, cause);
    add_record(out, type, &fields);
    pm_buffer_free(&fields);
}

static bool promise(pm_journal *journal, uint64_t size) {
    journal->promised = size;
    return pm_file_overwrite(&journal->file, PM_JOURNAL_PROMISE_AT, &size, sizeof size);
}

// A reader must not take the last records for the present state. Rewriting the header needs no
// space on most file systems; on the others, no file is better than a misleading one.
static void break_off(pm_journal *journal) {
    if (errno != ESTALE) { // else the content is no longer ours, and a new file will follow
        pm_log_write_failure(journal->file.path);
        if (!promise(journal, PM_JOURNAL_BROKEN)) {
            pm_file_remove(&journal->file);
        }
    }
    pm_file_close(&journal->file);
}

static void write_waiting(pm_journal *journal) {
    pm_buffer *waiting = &journal->waiting;
    errno = ENOMEM;
    if (journal->file.fd >= 0 &&
        (waiting->failed || !pm_file_append(&journal->file, waiting->bytes, waiting->size))) {
        break_off(journal);
    }
    waiting->size = 0;
}

static void create_file(pm_journal *journal, JavaVM *vm, pm_start_cause cause) {
    const uint64_t version_and_promise[] = {PM_JOURNAL_VERSION, 0};
    pm_buffer process = {0};
    pm_process_describe(vm, &process);
    pm_buffer head = {0};
    pm_buffer_add(&head, PM_JOURNAL_MAGIC, PM_JOURNAL_MAGIC_SIZE);
    pm_buffer_add(&head, version_and_promise, sizeof version_and_promise);
    add_record(&head, PM_JOURNAL_PROCESS, &process);
    add_boundary(&head, PM_JOURNAL_START, cause);

    char path[PM_PATH_SIZE];
    snprintf(path, sizeof path, PM_JOURNAL_PATH, (unsigned)getpid());
    if (head.failed || !pm_file_create(&journal->file, path, head.bytes, head.size)) {
        pm_log_write_failure(path);
    }
    pm_buffer_free(&head);
    pm_buffer_free(&process);
}

pm_journal *pm_journal_open(JavaVM *vm, pm_start_cause cause, uint64_t limit) {
    pm_journal *journal = malloc(sizeof *journal);
    if (journal == NULL) {
        return NULL;
    }
    *journal = (pm_journal){.lock = PTHREAD_MUTEX_INITIALIZER, .file = PM_FILE_CLOSED};
    bool has_history = pm_file_is_intact(&resting);
    if (has_history && resting.size < limit && pm_file_reopen(&resting)) {
        journal->file = resting;
        add_boundary(&journal->waiting, PM_JOURNAL_START, cause);
        write_waiting(journal);
    } else {
        create_file(journal, vm, has_history ? PM_START_RENEWAL : cause);
    }
    resting = PM_FILE_CLOSED;
    return journal;
}

static void flush(pm_journal *journal) {
    write_waiting(journal);
    if (journal->file.fd >= 0 && journal->promised != journal->file.size) {
        promise(journal, journal->file.size);
    }
}

void pm_journal_flush(pm_journal *journal) {
    pthread_mutex_lock(&journal->lock);
    flush(journal);
    pthread_mutex_unlock(&journal->lock);
}

void pm_journal_close(pm_journal *journal, pm_stop_cause cause) {
    pthread_mutex_lock(&journal->lock);
    add_boundary(&journal->waiting, PM_JOURNAL_STOP, cause);
    flush(journal);
    bool whole = journal->file.fd >= 0;
    pm_file_close(&journal->file);
    if (whole && cause == PM_STOP_DETACH) {
        resting = journal->file;
    }
    pthread_mutex_unlock(&journal->lock);
}

void pm_journal_free(pm_journal *journal) {
    if (journal != NULL) {
        pm_file_close(&journal->file);
        pm_buffer_free(&journal->waiting);
        pthread_mutex_destroy(&journal->lock);
        free(journal);
    }
}

void pm_journal_write(pm_journal *journal, pm_journal_type type, const pm_buffer *fields,
                      pm_urgency urgency) {
    pthread_mutex_lock(&journal->lock);
    add_record(&journal->waiting, type, fields);
    if (urgency == PM_WRITE_NOW || journal->waiting.size >= LARGEST_BATCH) {
        write_waiting(journal);
    }
    pthread_mutex_unlock(&journal->lock);
}

pm_journal_status pm_journal_check(pm_journal *journal) {
    pthread_mutex_lock(&journal->lock);
    pm_journal_status status = {.size = journal->file.size, .broken = journal->file.fd < 0};
    status.displaced = !status.broken && !pm_file_is_intact(&journal->file);
    pthread_mutex_unlock(&journal->lock);
    return status;
}
