#include "import/perfdata/attrs.h"

#include "base/error.h"
#include "import/perfdata/event_names.h"
#include "import/perfdata/saved.h"

#include <time.h>

enum {
    MAX_ATTRS = 8192,
    MAX_IDS = 1 << 22,
    DEFAULT_MAX_STACK = 127, // of kernel.perf_event_max_stack, which a recording does not hold
};

// The bit fields of perf_event_attr.
enum {
    FLAG_INHERIT = 1 << 1,
    FLAG_EXCLUDE_USER = 1 << 4,
    FLAG_EXCLUDE_KERNEL = 1 << 5,
    FLAG_EXCLUDE_HV = 1 << 6,
    FLAG_FREQUENCY = 1 << 10,
    PRECISION_SHIFT = 15,
    FLAG_SAMPLE_ID_ALL = 1 << 18,
    FLAG_EXCLUDE_HOST = 1 << 19,
    FLAG_EXCLUDE_GUEST = 1 << 20,
    FLAG_USE_CLOCKID = 1 << 25,
};

static void attr_free(void *data) {
    pm_attr *attr = data;
    g_free(attr->name);
    g_free(attr->event.name);
    g_free(attr);
}

G_STATIC_ASSERT(sizeof(void *) >= sizeof(uint64_t)); // ids are used as keys directly

void pm_attrs_init(pm_attrs *attrs) {
    attrs->all = g_ptr_array_new_with_free_func(attr_free);
    attrs->ids = g_hash_table_new(NULL, NULL);
}

void pm_attrs_clear(pm_attrs *attrs) {
    g_clear_pointer(&attrs->all, g_ptr_array_unref);
    g_clear_pointer(&attrs->ids, g_hash_table_unref);
}

// The bytes that those of the one-word `fields` take which `attr` has.
static size_t size_of(const pm_attr *attr, uint64_t fields) {
    return PM_WORD * (size_t)__builtin_popcountll(attr->sample_type & fields);
}

// Fields that an older, shorter structure lacks read as zero, which is their default.
static void parse_attr(pm_attr *attr, pm_cursor *bytes) {
    attr->config = pm_cursor_u64(bytes);
    uint64_t period = pm_cursor_u64(bytes);
    attr->sample_type = pm_cursor_u64(bytes);
    attr->read_format = pm_cursor_u64(bytes);
    uint64_t flags = pm_cursor_u64(bytes);
    pm_cursor_u64(bytes); // wake-up settings and the kind of breakpoint
    attr->saved = pm_cursor_u64(bytes) == PM_SAVED_MAGIC && attr->type == PERF_TYPE_SOFTWARE;
    attr->holds_notes = attr->saved && attr->config == PERF_COUNT_SW_DUMMY;
    pm_cursor_u64(bytes); // config2
    attr->branch_type = pm_cursor_u64(bytes);
    uint64_t regs_mask = pm_cursor_u64(bytes);
    uint32_t stack_size = pm_cursor_u32(bytes);
    uint32_t clock = pm_cursor_u32(bytes);
    pm_cursor_take(bytes, 12); // interrupt registers and AUX watermark
    uint16_t max_stack = pm_cursor_u16(bytes);

    attr->period = flags & FLAG_FREQUENCY ? 1 : period;
    attr->inherit = flags & FLAG_INHERIT;
    attr->sample_id_all = flags & FLAG_SAMPLE_ID_ALL;
    attr->exclude_user = flags & FLAG_EXCLUDE_USER;
    attr->exclude_kernel = flags & FLAG_EXCLUDE_KERNEL;
    attr->exclude_hv = flags & FLAG_EXCLUDE_HV;
    attr->exclude_host = flags & FLAG_EXCLUDE_HOST;
    attr->exclude_guest = flags & FLAG_EXCLUDE_GUEST;
    attr->precision = (flags >> PRECISION_SHIFT) & 3;
    attr->event = (pm_event){
        .monotonic = (flags & FLAG_USE_CLOCKID) && clock == CLOCK_MONOTONIC,
        .has_chains = attr->sample_type & PERF_SAMPLE_CALLCHAIN,
        .lacks_stacks = !(attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)),
        .max_stack = max_stack > 0 ? max_stack : DEFAULT_MAX_STACK,
        .regs_mask = attr->sample_type & PERF_SAMPLE_REGS_USER ? regs_mask : 0,
        .stack_size = attr->sample_type & PERF_SAMPLE_STACK_USER ? stack_size : 0,
    };
}

// A sample starts IDENTIFIER, IP, TID, TIME, ADDR, ID. Other records end TID, TIME, ID, STREAM_ID,
// CPU, IDENTIFIER.
static const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
static const uint64_t from_id =
    PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

static void locate_time(pm_attr *attr) {
    attr->time_from_start = -1;
    if (!attr->sample_id_all) {
        return; // the order of the file is the only one that relates samples to mappings
    }
    attr->trailer_size = size_of(attr, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | from_id);
    if (attr->sample_type & PERF_SAMPLE_TIME && !attr->saved) {
        attr->time_from_start = (int)size_of(attr, before_time);
        attr->time_from_end = size_of(attr, PERF_SAMPLE_TIME | from_id);
    }
}

// perf gives all attributes of a recording the same place for the id.
static void locate_id(pm_attrs *attrs) {
    const pm_attr *first = attrs->first;
    attrs->by_id =
        attrs->all->len > 1 && (first->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID));
    if (first->sample_type & PERF_SAMPLE_IDENTIFIER) {
        attrs->id_from_start = 0;
        attrs->id_from_end = PM_WORD;
    } else {
        attrs->id_from_start = size_of(first, before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
        attrs->id_from_end = size_of(first, from_id);
    }
}

pm_attr *pm_attrs_add(pm_attrs *attrs, pm_cursor *bytes, GError **error) {
    uint32_t type = pm_cursor_u32(bytes);
    uint32_t size = pm_cursor_u32(bytes);
    size = size > 0 ? size : PERF_ATTR_SIZE_VER0;
    pm_cursor fields = pm_cursor_split(bytes, (uint64_t)size - PM_WORD);
    if (fields.failed || size < PERF_ATTR_SIZE_VER0) {
        pm_fail(error, "the description of an event is damaged");
        return NULL;
    }
    if (attrs->all->len == MAX_ATTRS) {
        pm_fail(error, "it has more events than the limit of %d", MAX_ATTRS);
        return NULL;
    }
    pm_attr *attr = g_new0(pm_attr, 1);
    attr->type = type;
    parse_attr(attr, &fields);
    locate_time(attr);
    attr->unused_size =
        size_of(attr, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    // The chain's length and the marker of its user part come after the period.
    attr->user_chain_from_start =
        PM_RECORD_HEADER_SIZE + attr->unused_size + (size_t)2 * PM_WORD +
        size_of(attr, before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD);
    g_ptr_array_add(attrs->all, attr);
    attrs->first = g_ptr_array_index(attrs->all, 0);
    locate_id(attrs);
    return attr;
}

bool pm_attrs_add_ids(pm_attrs *attrs, pm_attr *attr, pm_cursor ids, GError **error) {
    if (g_hash_table_size(attrs->ids) + pm_cursor_left(&ids) / PM_WORD > MAX_IDS) {
        return pm_fail(error, "it has more event ids than the limit of %d", MAX_IDS);
    }
    while (pm_cursor_left(&ids) >= PM_WORD) {
        g_hash_table_insert(attrs->ids, GSIZE_TO_POINTER(pm_cursor_u64(&ids)), attr);
    }
    return true;
}

pm_attr *pm_attrs_look_up(pm_attrs *attrs, uint64_t id) {
    // The records that perf makes up have id 0.
    pm_attr *attr = id == 0 ? attrs->first : g_hash_table_lookup(attrs->ids, GSIZE_TO_POINTER(id));
    attrs->cache[id % PM_ID_CACHE_SIZE].id = id;
    attrs->cache[id % PM_ID_CACHE_SIZE].attr = attr;
    return attr;
}

// `halves` holds the first attribute of each event that may be split over a hybrid CPU's PMUs.
static void list_event(pm_attr *attr, GPtrArray *events, GHashTable *halves) {
    g_free(attr->event.name);
    attr->event.name = attr->name != NULL ? g_strdup(attr->name) : pm_event_name_from_attr(attr);
    bool counts_time =
        pm_event_counts_time(attr->event.name) ||
        (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK);
    attr->event.unit = counts_time ? PM_PERIOD_NANOSECONDS : PM_PERIOD_EVENTS;

    char *whole = attr->saved ? NULL : pm_event_without_core(attr->event.name);
    pm_attr *half = whole != NULL ? g_hash_table_lookup(halves, whole) : NULL;
    if (half != NULL && g_strcmp0(half->name, attr->name) != 0) {
        attr->event_index = half->event_index;
        g_free(half->event.name);
        half->event.name = whole;
        return;
    }
    if (whole != NULL) {
        g_hash_table_insert(halves, whole, attr);
    }
    attr->event_index = events->len;
    g_ptr_array_add(events, &attr->event);
}

void pm_attrs_list_events(pm_attrs *attrs, GPtrArray *events, bool settle) {
    if (attrs->listed == 0) {
        g_ptr_array_set_size(events, 0);
    }
    g_autoptr(GHashTable) halves = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = attrs->listed; i < attrs->all->len; i++) {
        pm_attr *attr = g_ptr_array_index(attrs->all, i);
        if (!attr->holds_notes) {
            list_event(attr, events, halves);
        }
    }
    if (settle || attrs->listed > 0) {
        attrs->listed = attrs->all->len;
    }
}
