#include "trace/results.h"

#include "base/error.h"
#include "base/text.h"
#include "jit/names.h"

#include <unistd.h>

// A method as one tally has it.
typedef struct {
    pm_traced_method *method;
    uint64_t started, quick, calls, total;
} site;

typedef struct {
    pm_trace_results *results;
    GHashTable *sites;       // by number
    pm_stack_reader *stacks; // or null
} tally_reader;

static void free_method(void *data) {
    pm_traced_method *method = data;
    for (size_t row = 0; row < PM_TALLY_ROWS; row++) {
        g_free(method->rows[row]);
    }
    g_free(method->name);
    g_free(method->signature);
    g_free(method->refusal);
    g_free(method);
}

pm_trace_results *pm_trace_results_new(pm_traced_calls *calls) {
    pm_trace_results *results = g_new0(pm_trace_results, 1);
    results->methods = g_ptr_array_new_with_free_func(free_method);
    results->by_signature = g_hash_table_new(g_str_hash, g_str_equal);
    results->calls = calls;
    return results;
}

void pm_trace_results_free(pm_trace_results *results) {
    if (results != NULL) {
        g_hash_table_unref(results->by_signature);
        g_ptr_array_unref(results->methods);
        if (results->calls != NULL) {
            pm_record_source_free(pm_traced_calls_source(results->calls));
        }
        g_free(results);
    }
}

static char *spell(const char *class_name, const char *name, const char *descriptor) {
    g_autoptr(GString) text = g_string_new(NULL);
    pm_name_append_method(text, class_name, name, descriptor);
    return pm_text_printable(text->str);
}

static pm_traced_method *method_named(pm_trace_results *results, pm_cursor *record) {
    const char *class_name = pm_cursor_string(record);
    const char *name = pm_cursor_string(record);
    g_autofree char *signature = spell(class_name, name, pm_cursor_string(record));
    pm_traced_method *method = g_hash_table_lookup(results->by_signature, signature);
    if (method == NULL) {
        method = g_new0(pm_traced_method, 1);
        method->name = spell(class_name, name, NULL);
        method->signature = g_steal_pointer(&signature);
        method->shortest = UINT64_MAX;
        g_hash_table_insert(results->by_signature, method->signature, method);
        g_ptr_array_add(results->methods, method);
    }
    return method;
}

static site *site_numbered(const tally_reader *reader, uint32_t number) {
    return g_hash_table_lookup(reader->sites, GUINT_TO_POINTER(number));
}

static bool read_method(tally_reader *reader, uint32_t number, pm_cursor *record) {
    if (number >= PM_TRACE_MAX_SITES) {
        return false;
    }
    if (site_numbered(reader, number) == NULL) {
        site added = {.method = method_named(reader->results, record)};
        g_hash_table_insert(reader->sites, GUINT_TO_POINTER(number),
                            g_memdup2(&added, sizeof added));
    } else {
        for (int skipped = 0; skipped < 3; skipped++) {
            pm_cursor_string(record);
        }
    }
    pm_traced_method *method = site_numbered(reader, number)->method;
    const char *refusal = pm_cursor_string(record);
    if (*refusal != '\0' && method->refusal == NULL) {
        method->refusal = pm_text_printable(refusal);
    }
    method->traced |= *refusal == '\0';
    return true;
}

static bool read_counts(site *counted, pm_cursor *record) {
    pm_traced_method *method = counted->method;
    counted->started += pm_cursor_u64(record);
    counted->quick += pm_cursor_u64(record);
    method->exceptions += pm_cursor_u64(record);
    counted->total += pm_cursor_u64(record);
    uint64_t shortest = pm_cursor_u64(record);
    uint64_t longest = pm_cursor_u64(record);
    method->shortest = MIN(method->shortest, shortest);
    method->longest = MAX(method->longest, longest);
    return true;
}

static bool read_row(site *counted, pm_cursor *record) {
    uint64_t row = pm_cursor_u64(record);
    const uint8_t *calls = pm_cursor_array(record, PM_TALLY_BUCKETS, sizeof(uint64_t));
    if (row >= PM_TALLY_ROWS || calls == NULL) {
        return false;
    }
    uint64_t **buckets = &counted->method->rows[row];
    *buckets = *buckets != NULL ? *buckets : g_new0(uint64_t, PM_TALLY_BUCKETS);
    for (size_t i = 0; i < PM_TALLY_BUCKETS; i++) {
        (*buckets)[i] += pm_word_at(calls, i);
        counted->calls += pm_word_at(calls, i);
    }
    return true;
}

static bool read_record(tally_reader *reader, uint32_t offset, pm_cursor *tally) {
    uint32_t kind = pm_cursor_u32(tally);
    uint32_t subject = pm_cursor_u32(tally);
    pm_cursor record = pm_cursor_split(tally, pm_cursor_u64(tally));
    site *counted = site_numbered(reader, subject);
    bool valid = !record.failed;
    if (kind == PM_TALLY_METHOD) {
        valid = valid && read_method(reader, subject, &record);
    } else if (kind == PM_TALLY_COUNTS) {
        valid = valid && counted != NULL && read_counts(counted, &record);
    } else if (kind == PM_TALLY_ROW) {
        valid = valid && counted != NULL && read_row(counted, &record);
    } else if (reader->stacks != NULL) {
        valid = valid && pm_stack_reader_read(reader->stacks, kind, subject, offset, &record);
    }
    return valid && !record.failed;
}

static void add_site(void *number, void *value, void *data) {
    const tally_reader *reader = data;
    const site *counted = value;
    pm_traced_method *method = counted->method;
    method->calls += counted->calls;
    method->quick += counted->quick;
    method->total += counted->total;
    method->unfinished += counted->started - MIN(counted->started, counted->calls + counted->quick);
    if (reader->stacks != NULL) {
        pm_stack_reader_complete(
            reader->stacks, GPOINTER_TO_UINT(number), method->name, method->signature,
            (pm_tally_sample){.calls = counted->calls, .total = counted->total});
    }
}

bool pm_trace_results_add(pm_trace_results *results, const uint8_t *tally, size_t size,
                          const pm_tally_origin *origin, GError **error) {
    pm_cursor cursor = pm_cursor_of(tally, MIN(size, PM_TALLY_SIZE));
    uint64_t used = pm_cursor_u64(&cursor);
    results->dropped += pm_cursor_u64(&cursor);
    uint64_t start = pm_cursor_u64(&cursor);
    for (size_t i = 0; i < PM_TRACE_MAX_PATTERNS; i++) {
        results->matches[i] |= pm_cursor_u8(&cursor);
    }
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tally_reader reader = {
        results, sites,
        results->calls != NULL ? pm_stack_reader_new(results->calls, origin, start) : NULL};
    bool valid = !cursor.failed;
    size_t offset = 0;
    while (valid && (offset = (size_t)(cursor.at - tally)) < used) {
        valid = read_record(&reader, (uint32_t)offset, &cursor);
    }
    g_hash_table_foreach(sites, add_site, &reader);
    if (reader.stacks != NULL) {
        pm_stack_reader_finish(reader.stacks);
    }
    return valid ||
           pm_fail(error, "the results of JVM %u are damaged at byte %zu", origin->pid, offset);
}

// The tally is copied, so that the JVM cannot change what has been checked.
bool pm_trace_results_read(pm_trace_results *results, const pm_agent_link *link, GError **error) {
    if (link->memory < 0) {
        return true;
    }
    uint64_t used = 0;
    if (pread(link->memory, &used, sizeof used, 0) != sizeof used) {
        used = 0;
    }
    used = CLAMP(used, sizeof(pm_tally_header), PM_TALLY_SIZE);
    g_autofree uint8_t *bytes = g_malloc(used);
    ssize_t size = pread(link->memory, bytes, used, 0);
    memcpy(bytes, &used, sizeof used);
    pm_tally_origin origin = {(uint32_t)link->pid, link->name};
    return pm_trace_results_add(results, bytes, (size_t)MAX(size, 0), &origin, error);
}

uint64_t pm_traced_method_percentile(const pm_traced_method *method, unsigned percent) {
    uint64_t rank = method->calls / 100 * percent + (method->calls % 100 * percent + 99) / 100;
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < PM_TALLY_ROWS * PM_TALLY_BUCKETS; bucket++) {
        const uint64_t *row = method->rows[bucket / PM_TALLY_BUCKETS];
        seen += row != NULL ? row[bucket % PM_TALLY_BUCKETS] : 0;
        if (seen >= rank && rank < method->calls) {
            return MIN(MAX(pm_tally_bucket_middle(bucket), method->shortest), method->longest);
        }
    }
    return method->longest;
}
