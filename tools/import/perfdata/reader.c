// The stages are: source (bytes), stream (whole records), scanner and order (time order), sample
// and sideband (decoding), counters and deferred (samples that are not one record each).
#include "import/perfdata/reader.h"

#include "import/perfdata/counters.h"
#include "import/perfdata/deferred.h"
#include "import/perfdata/open.h"
#include "import/perfdata/sample.h"
#include "import/perfdata/saved.h"
#include "import/perfdata/scanner.h"
#include "import/perfdata/sideband.h"

#include <inttypes.h>

struct pm_reader {
    pm_record_source source;
    pm_order order;
    uint64_t due; // records up to this time may be delivered
    pm_scanner *scanner;
    bool ended;
    uint64_t damaged;
    pm_counters counters;
    pm_deferred deferred;
    pm_sample_extras extras;
    pm_saved_reader saved;
    pm_metadata metadata;
};

static void update_events(pm_reader *reader) {
    pm_metadata *metadata = &reader->metadata;
    if (metadata->events_stale) {
        pm_attrs_list_events(&metadata->attrs, metadata->recording.events, false);
        metadata->events_stale = false;
    }
}

pm_reader *pm_reader_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                          GError **error) {
    g_autoptr(pm_reader) reader = g_new0(pm_reader, 1);
    pm_metadata_init(&reader->metadata);
    pm_counters_init(&reader->counters);
    pm_deferred_init(&reader->deferred, &reader->metadata.recording);
    g_autoptr(GPtrArray) sources =
        pm_open_sources(fd, head, head_size, name, &reader->metadata, error);
    if (sources == NULL) {
        return NULL;
    }
    reader->scanner = pm_scanner_new(sources, &reader->metadata, &reader->order);
    update_events(reader);
    return g_steal_pointer(&reader);
}

void pm_reader_free(pm_reader *reader) {
    if (reader == NULL) {
        return;
    }
    pm_scanner_free(reader->scanner);
    pm_order_clear(&reader->order);
    pm_deferred_clear(&reader->deferred);
    pm_saved_reader_clear(&reader->saved);
    pm_counters_clear(&reader->counters);
    pm_metadata_clear(&reader->metadata);
    g_free(reader);
}

// The functions that fill a record return whether it is to be delivered now.
static inline bool pass_sample(pm_reader *reader, const pm_record *record) {
    if (G_UNLIKELY(reader->extras.deferred)) {
        pm_deferred_hold(&reader->deferred, record, reader->extras.cookie);
        return false;
    }
    return pm_deferred_is_idle(&reader->deferred) ||
           !pm_deferred_intercept(&reader->deferred, record);
}

// Most often the next record is a sample with the same layout, and no kernel frames.
static inline const uint8_t *guess_next_chain(const pm_order *order, const pm_attr *attr) {
    if (order->count == 0) {
        return NULL;
    }
    pm_cursor next = {order->heap[0].at, order->heap[0].end, false};
    pm_cursor_take(&next, attr->user_chain_from_start);
    return pm_cursor_array(&next, PM_NEXT_WORDS, PM_WORD);
}

static inline bool decode_sample(pm_reader *reader, const pm_attr *attr, const pm_raw *raw,
                                 pm_record *record) {
    pm_metadata *metadata = &reader->metadata;
    if (G_UNLIKELY(metadata->attrs.listed == 0)) {
        pm_attrs_list_events(&metadata->attrs, metadata->recording.events, true);
    }
    if (attr->saved) {
        pm_saved_result result = pm_saved_decode(&reader->saved, metadata, attr, *raw, record);
        reader->damaged += result == PM_SAVED_DAMAGED;
        return result == PM_SAVED_RECORD;
    }
    if (!pm_sample_decode(attr, raw, record, &reader->extras)) {
        reader->damaged++;
        return false;
    }
    record->sample.next_chain = guess_next_chain(&reader->order, attr);
    if ((attr->sample_type & PERF_SAMPLE_READ) && pm_cursor_left(&reader->extras.counters) > 0) {
        pm_counters_start(&reader->counters, attr, record, reader->extras.counters);
        return false;
    }
    return pass_sample(reader, record);
}

static bool decode_sideband(pm_reader *reader, const pm_attr *attr, pm_raw raw, pm_record *record) {
    uint64_t cookie = 0;
    switch (pm_sideband_decode(&reader->metadata, attr, raw, record, &cookie)) {
    case PM_SIDEBAND_RECORD:
        return pm_deferred_is_idle(&reader->deferred) ||
               !pm_deferred_intercept(&reader->deferred, record);
    case PM_SIDEBAND_USER_CHAIN:
        pm_deferred_join(&reader->deferred, record, cookie);
        return false;
    case PM_SIDEBAND_DAMAGED:
        reader->damaged++;
        return false;
    default:
        return false;
    }
}

static inline bool decode_earliest(pm_reader *reader, pm_record *record) {
    pm_raw raw = pm_order_take(&reader->order, &reader->metadata.attrs);
    const pm_attr *attr = pm_attrs_of(&reader->metadata.attrs, &raw);
    if (attr == NULL) {
        reader->damaged++;
        return false;
    }
    return raw.type == PERF_RECORD_SAMPLE ? decode_sample(reader, attr, &raw, record)
                                          : decode_sideband(reader, attr, raw, record);
}

static inline bool next_due(pm_reader *reader, pm_record *record) {
    for (;;) {
        if (!pm_deferred_is_idle(&reader->deferred) &&
            pm_deferred_next(&reader->deferred, record)) {
            return true;
        }
        if (pm_cursor_left(&reader->counters.values) > 0) {
            if (pm_counters_next(&reader->counters, &reader->metadata.attrs, record) &&
                pass_sample(reader, record)) {
                return true;
            }
        } else if (!pm_order_has(&reader->order, reader->due)) {
            return false;
        } else if (decode_earliest(reader, record)) {
            return true;
        }
    }
}

static pm_read_status read_more(pm_reader *reader, GError **error) {
    pm_read_status status = pm_scanner_advance(reader->scanner, error);
    update_events(reader);
    reader->due = pm_scanner_complete_until(reader->scanner);
    return status;
}

static void warn_at_end(pm_reader *reader) {
    if (reader->damaged > 0) {
        pm_metadata_warn(&reader->metadata,
                         "%" PRIu64
                         " records were skipped: they are damaged, or of no known event.",
                         reader->damaged);
    }
    if (reader->deferred.orphans > 0) {
        pm_metadata_warn(&reader->metadata,
                         "%" PRIu64 " samples show only their kernel frames, because their "
                         "deferred call chains are not in the recording.",
                         reader->deferred.orphans);
    }
}

// When the input has ended and its records are out, gives those that still wait for a chain.
static pm_read_status finish(pm_reader *reader, pm_record *record) {
    if (!reader->ended) {
        reader->ended = true;
        pm_deferred_flush(&reader->deferred);
        warn_at_end(reader);
    }
    return pm_deferred_next(&reader->deferred, record) ? PM_READ_RECORD : PM_READ_END;
}

pm_read_status pm_reader_next(pm_reader *reader, pm_record *record, GError **error) {
    pm_read_status status = PM_READ_RECORD;
    while (status != PM_READ_ERROR) {
        if (next_due(reader, record)) {
            return PM_READ_RECORD;
        }
        if (status != PM_READ_RECORD) {
            return status == PM_READ_END ? finish(reader, record) : status;
        }
        status = read_more(reader, error);
    }
    return status;
}

static pm_read_status next_record(pm_record_source *source, uint64_t horizon, pm_record *record,
                                  GError **error) {
    (void)horizon;
    return pm_reader_next((pm_reader *)source, record, error);
}

static void free_source(pm_record_source *source) {
    pm_reader_free((pm_reader *)source);
}

pm_record_source *pm_reader_source(pm_reader *reader) {
    reader->source = (pm_record_source){&reader->metadata.recording, next_record, free_source};
    return &reader->source;
}
