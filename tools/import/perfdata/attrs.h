// The recording's perf_event_attr structures: how each one's records are laid out, which one a
// record belongs to, and the events that they make up.
#pragma once

#include "import/perfdata/format.h"
#include "import/perfdata/reader.h"

typedef struct {
    uint32_t type;
    uint64_t config, period, sample_type, read_format, branch_type;
    bool inherit, sample_id_all;
    bool exclude_user, exclude_kernel, exclude_hv, exclude_host, exclude_guest;
    unsigned precision;
    bool saved, holds_notes; // see saved.h

    // Where the time is, in bytes from a sample's start and from another record's end; -1 and 0
    // when records cannot be ordered.
    int time_from_start;
    size_t time_from_end;
    size_t trailer_size;
    size_t unused_size;           // of the fields between a sample's time and its period
    size_t user_chain_from_start; // of a record, where no counters or kernel frames come between

    char *name;           // perf's own, or null
    pm_event event;       // in the recording's list, unless it is the other half of one that is
    uint32_t event_index; // in that list
} pm_attr;

enum { PM_ID_CACHE_SIZE = 1024 };

typedef struct {
    GPtrArray *all; // pm_attr *
    pm_attr *first;
    bool by_id; // there are several, and records say which is theirs
    size_t id_from_start, id_from_end;
    GHashTable *ids;
    struct {
        uint64_t id;
        pm_attr *attr;
    } cache[PM_ID_CACHE_SIZE];
    unsigned listed; // how many of `all` have their final place in the list of events
} pm_attrs;

void pm_attrs_init(pm_attrs *attrs);
void pm_attrs_clear(pm_attrs *attrs);

// Takes a perf_event_attr of any version from `bytes`.
pm_attr *pm_attrs_add(pm_attrs *attrs, pm_cursor *bytes, GError **error);
bool pm_attrs_add_ids(pm_attrs *attrs, pm_attr *attr, pm_cursor ids, GError **error);
// Brings `events`, which borrows its items, up to date with the attributes and their names.
// Events may merge and move until a call with `settle`; after it they keep their index.
void pm_attrs_list_events(pm_attrs *attrs, GPtrArray *events, bool settle);

pm_attr *pm_attrs_look_up(pm_attrs *attrs, uint64_t id);

// Null for an id that the recording does not declare.
static inline pm_attr *pm_attrs_by_id(pm_attrs *attrs, uint64_t id) {
    size_t slot = id % PM_ID_CACHE_SIZE;
    return attrs->cache[slot].id == id && attrs->cache[slot].attr != NULL
               ? attrs->cache[slot].attr
               : pm_attrs_look_up(attrs, id);
}

static inline uint64_t pm_word_from_start(pm_cursor body, size_t offset) {
    pm_cursor_take(&body, offset);
    return pm_cursor_u64(&body);
}

static inline uint64_t pm_word_from_end(pm_cursor body, size_t offset) {
    return pm_word_from_start(body, pm_cursor_left(&body) - offset);
}

// The attribute that gives a kernel record its layout, or null.
G_ALWAYS_INLINE static inline pm_attr *pm_attrs_of(pm_attrs *attrs, const pm_raw *raw) {
    if (!attrs->by_id) {
        return attrs->first;
    }
    if (raw->type == PERF_RECORD_SAMPLE) {
        return pm_attrs_by_id(attrs, pm_word_from_start(raw->body, attrs->id_from_start));
    }
    pm_attr *attr = pm_attrs_by_id(attrs, pm_word_from_end(raw->body, attrs->id_from_end));
    return attr != NULL ? attr : attrs->first;
}

// The time by which a kernel record is ordered; 0 for "at once".
G_ALWAYS_INLINE static inline uint64_t pm_attrs_time_of(pm_attrs *attrs, const pm_raw *raw) {
    const pm_attr *attr = pm_attrs_of(attrs, raw);
    if (attr == NULL || attr->time_from_start < 0) {
        return 0;
    }
    uint64_t time = raw->type == PERF_RECORD_SAMPLE
                        ? pm_word_from_start(raw->body, (size_t)attr->time_from_start)
                        : pm_word_from_end(raw->body, attr->time_from_end);
    return time == UINT64_MAX ? 0 : time;
}
