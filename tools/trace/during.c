#include "trace/during.h"

#include "base/error.h"
#include "host/system.h"
#include "trace/findings.h"
#include "trace/span_reader.h"
#include "trace/table.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    READY_SECONDS = 60,
    // Samples of what an ended JVM still held come this much after its exit, at most.
    LATE_SECONDS = 2,
    TICK_MILLISECONDS = 100,
};

typedef struct {
    pid_t pid;
    pm_spans *spans; // mapped
    pm_span_reader *reader;
    uint64_t gone; // when its link was found to have ended; 0 until then
    bool has_virtual_samples;
} traced_jvm;

struct pm_during {
    uint64_t threshold;
    char *description;
    GHashTable *jvms; // traced_jvm, by pid
    uint64_t end;     // 0 until pm_during_stop
    uint64_t samples, kept;

    GMutex lock; // guards the tracer
    pm_tracer *tracer;
};

typedef struct {
    pm_record_source source;
    pm_during *during;
    pm_record_source *inner;
    pm_files *files;
    bool is_served; // for the present batch of records
} stage;

static void free_jvm(void *data) {
    traced_jvm *jvm = data;
    pm_span_reader_free(jvm->reader);
    munmap(jvm->spans, sizeof *jvm->spans);
    g_free(jvm);
}

static char *describe(char *const *patterns, uint64_t threshold) {
    g_autofree char *joined = g_strjoinv(" --during ", (char **)patterns);
    g_autofree char *time = pm_trace_duration_text(threshold);
    return threshold > 0 ? g_strdup_printf("--during %s --slower-than %s", joined, time)
                         : g_strdup_printf("--during %s", joined);
}

pm_during *pm_during_new(char *const *patterns, uint64_t threshold, GError **error) {
    pm_tracer *tracer =
        pm_tracer_new(&(pm_trace_settings){patterns, threshold, PM_TRACE_SPANS, false}, error);
    if (tracer == NULL) {
        return NULL;
    }
    pm_during *during = g_new0(pm_during, 1);
    during->threshold = threshold;
    during->description = describe(patterns, threshold);
    during->jvms = g_hash_table_new_full(NULL, NULL, NULL, free_jvm);
    during->tracer = tracer;
    g_mutex_init(&during->lock);
    return during;
}

void pm_during_free(pm_during *during) {
    if (during == NULL) {
        return;
    }
    g_hash_table_unref(during->jvms);
    pm_tracer_free(during->tracer);
    g_mutex_clear(&during->lock);
    g_free(during->description);
    g_free(during);
}

uint64_t pm_during_delay(const pm_during *during) {
    return during->threshold;
}

const char *pm_during_describe(const pm_during *during) {
    return during->description;
}

static void note_losses(pm_tracer *tracer, const traced_jvm *jvm) {
    pm_span_losses losses = pm_span_reader_get_losses(jvm->reader);
    if (losses.overwritten > 0 || losses.forgotten > 0) {
        pm_tracer_note(
            tracer,
            "JVM %d made too many of the chosen calls to follow them all, so samples are "
            "missing; choose fewer with a higher --slower-than",
            jvm->pid);
    }
    if (losses.crowded > 0) {
        pm_tracer_note(tracer,
                       "JVM %d had too many calls under way at once: %" PRIu64
                       " of them may lack their earlier samples",
                       jvm->pid, losses.crowded);
    }
    if (losses.has_virtual && !jvm->has_virtual_samples) {
        pm_tracer_note(
            tracer,
            "JVM %d made chosen calls on virtual threads, but no sample told its virtual "
            "thread. Samples of a running one need the level `bpf`: see 'perfmap doctor'",
            jvm->pid);
    }
}

static traced_jvm *map_spans(const pm_during *during, const pm_agent_link *link) {
    struct stat status;
    if (fstat(link->memory, &status) != 0 ||
        (uint64_t)status.st_size < PM_TALLY_SIZE + sizeof(pm_spans)) {
        return NULL;
    }
    pm_spans *spans = mmap(NULL, sizeof *spans, PROT_READ, MAP_SHARED, link->memory, PM_TALLY_SIZE);
    if (spans == MAP_FAILED) {
        return NULL;
    }
    traced_jvm jvm = {link->pid, spans, pm_span_reader_new(spans, during->threshold), .gone = 0};
    return g_memdup2(&jvm, sizeof jvm);
}

static void follow_new_jvms(pm_during *during) {
    pm_tracer *tracer = during->tracer;
    for (guint i = 0; i < tracer->links->len; i++) {
        const pm_agent_link *link = g_ptr_array_index(tracer->links, i);
        const traced_jvm *known = g_hash_table_lookup(during->jvms, GINT_TO_POINTER(link->pid));
        if (link->memory < 0 || (known != NULL && known->gone == 0)) {
            continue;
        }
        traced_jvm *jvm = map_spans(during, link);
        if (jvm != NULL) {
            g_hash_table_replace(during->jvms, GINT_TO_POINTER(link->pid), jvm);
        } else {
            pm_tracer_note(tracer, "cannot read the calls of JVM %d, so its samples are left out",
                           link->pid);
        }
    }
}

static bool has_link(const pm_tracer *tracer, pid_t pid) {
    for (guint i = 0; i < tracer->links->len; i++) {
        if (((const pm_agent_link *)g_ptr_array_index(tracer->links, i))->pid == pid) {
            return true;
        }
    }
    return false;
}

// All samples up to `passed` have been judged.
static void update_jvms(pm_during *during, uint64_t passed) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, during->jvms);
    for (traced_jvm *jvm = NULL; g_hash_table_iter_next(&each, NULL, (void **)&jvm);) {
        pm_span_reader_catch_up(jvm->reader);
        if (jvm->gone == 0 && !has_link(during->tracer, jvm->pid)) {
            jvm->gone = pm_system_now();
        }
        if (jvm->gone != 0 && passed > jvm->gone + LATE_SECONDS * PM_SECOND) {
            note_losses(during->tracer, jvm);
            g_hash_table_iter_remove(&each);
        }
    }
}

static void serve(pm_during *during) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&during->lock);
    do {
        follow_new_jvms(during);
    } while (pm_tracer_serve(during->tracer, -1, 0));
}

static bool is_inside_call(const stage *self, const pm_record *record) {
    const pm_during *during = self->during;
    traced_jvm *jvm = g_hash_table_lookup(during->jvms, GUINT_TO_POINTER(record->pid));
    if (jvm == NULL) {
        return false;
    }
    uint64_t until = during->end != 0 ? during->end : pm_system_now();
    until = jvm->gone != 0 ? MIN(until, jvm->gone) : until;
    uint64_t virtual_thread = record->sample.labels.virtual_thread;
    jvm->has_virtual_samples |= virtual_thread != 0;
    if (virtual_thread != 0) {
        return pm_span_reader_covers(jvm->reader, virtual_thread | PM_SPAN_VIRTUAL, record->time,
                                     until);
    }
    uint32_t tid = self->files->inner_tid(self->files, record->pid, record->tid);
    return pm_span_reader_covers(jvm->reader, tid != 0 ? tid : record->tid, record->time, until);
}

static pm_read_status next(pm_record_source *source, uint64_t horizon, pm_record *record,
                           GError **error) {
    stage *self = (stage *)source;
    pm_during *during = self->during;
    if (!self->is_served) {
        serve(during);
        self->is_served = true;
    }
    pm_read_status status = PM_READ_RECORD;
    while ((status = self->inner->next(self->inner, horizon, record, error)) == PM_READ_RECORD) {
        if (record->kind != PM_RECORD_SAMPLE) {
            return status;
        }
        during->samples++;
        if (is_inside_call(self, record)) {
            during->kept++;
            return status;
        }
    }
    self->is_served = false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&during->lock);
    update_jvms(during, during->end == 0 ? horizon : 0);
    return status;
}

static void free_stage(pm_record_source *source) {
    stage *self = (stage *)source;
    pm_record_source_free(self->inner);
    g_free(self);
}

pm_record_source *pm_during_wrap(pm_during *during, pm_record_source *source, pm_files *files) {
    stage *self = g_new(stage, 1);
    *self = (stage){{source->recording, next, free_stage}, during, source, files, false};
    return &self->source;
}

static bool await_ready(pm_during *during, pm_agent_link *link, GError **error) {
    int64_t deadline = g_get_monotonic_time() + READY_SECONDS * G_TIME_SPAN_SECOND;
    while (!link->ready && link->failure == NULL) {
        if (g_get_monotonic_time() > deadline) {
            return pm_fail(error, "JVM %d did not rewrite its classes within %d s", link->pid,
                           READY_SECONDS);
        }
        poll(&(struct pollfd){link->socket, POLLIN, 0}, 1, TICK_MILLISECONDS);
        if (!pm_agent_link_receive(link)) {
            return pm_fail(error, "JVM %d ended while it was rewriting its classes", link->pid);
        }
        g_mutex_lock(&during->lock);
        pm_tracer_collect_note(during->tracer, link);
        g_mutex_unlock(&during->lock);
    }
    return link->ready || pm_fail(error, "cannot trace JVM %d: %s", link->pid, link->failure);
}

bool pm_during_attach(pm_during *during, pm_process *process, GError **error) {
    g_autoptr(pm_agent_link) link = pm_tracer_connect(during->tracer, process, error);
    if (link == NULL || !await_ready(during, link, error)) {
        return false;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&during->lock);
    if (!pm_findings_check_start(during->tracer, &link, 1, error)) {
        return false;
    }
    if (during->end != 0) {
        pm_agent_link_stop(link);
    }
    g_ptr_array_add(during->tracer->links, g_steal_pointer(&link));
    return true;
}

char *pm_during_listen(pm_during *during, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&during->lock);
    return pm_tracer_listen(during->tracer, error);
}

void pm_during_stop(pm_during *during) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&during->lock);
    during->end = during->end != 0 ? during->end : pm_system_now();
    pm_tracer_stop(during->tracer);
}

GStrv pm_during_take_notes(pm_during *during) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&during->lock);
    return pm_tracer_take_notes(during->tracer);
}

char *pm_during_finish(pm_during *during, GError **error) {
    pm_during_stop(during);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&during->lock);
    pm_tracer *tracer = during->tracer;
    int64_t deadline = g_get_monotonic_time() + PM_TRACER_RESTORE_SECONDS * G_TIME_SPAN_SECOND;
    while (tracer->links->len > 0 && g_get_monotonic_time() < deadline) {
        pm_tracer_serve(tracer, -1, TICK_MILLISECONDS);
    }
    pm_tracer_abandon(tracer);
    update_jvms(during, UINT64_MAX);
    if (!pm_findings_check_end(tracer, error)) {
        return NULL;
    }
    pm_tracer_note(tracer, "--during kept %" PRIu64 " of %" PRIu64 " samples", during->kept,
                   during->samples);
    return pm_findings_summarise(tracer);
}
