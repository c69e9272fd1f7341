#include "import/perfdata/counters.h"

// An inherited event counts for each thread apart.
typedef struct {
    uint64_t id;
    uint32_t tid;
    uint64_t value;
} counter;

static guint counter_hash(const void *key) {
    const counter *it = key;
    return (guint)it->id * 65599U + it->tid;
}

static gboolean counter_equal(const void *left, const void *right) {
    const counter *a = left;
    const counter *b = right;
    return a->id == b->id && a->tid == b->tid;
}

void pm_counters_init(pm_counters *counters) {
    counters->last_values = g_hash_table_new_full(counter_hash, counter_equal, g_free, NULL);
}

void pm_counters_clear(pm_counters *counters) {
    g_clear_pointer(&counters->last_values, g_hash_table_unref);
}

static uint64_t size_of(const pm_attr *attr, uint64_t fields) {
    return PM_WORD * (uint64_t)__builtin_popcountll(attr->read_format & fields);
}

// A group is: count, times, then value, id and lost for each member. A lone counter is: value,
// times, id, lost.
static const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

pm_cursor pm_counters_take(const pm_attr *attr, pm_cursor *body) {
    uint64_t size = PM_WORD + size_of(attr, PERF_FORMAT_ID | PM_READ_FORMAT_LOST);
    if (attr->read_format & PERF_FORMAT_GROUP) {
        uint64_t count = pm_cursor_u64(body);
        pm_cursor_take(body, size_of(attr, times));
        size *= MIN(count, UINT16_MAX);
    } else {
        size += size_of(attr, times);
    }
    pm_cursor values = pm_cursor_split(body, size);
    return attr->read_format & PERF_FORMAT_ID ? values : pm_cursor_of(NULL, 0);
}

void pm_counters_start(pm_counters *counters, const pm_attr *leader, const pm_record *sample,
                       pm_cursor values) {
    counters->leader = leader;
    counters->sample = *sample;
    counters->values = values;
}

static uint64_t advance(pm_counters *counters, counter now) {
    counter *last = g_hash_table_lookup(counters->last_values, &now);
    if (last == NULL) {
        g_hash_table_add(counters->last_values, g_memdup2(&now, sizeof now));
        return now.value;
    }
    // A counter only goes back when a new thread has the id of one that ended.
    uint64_t difference = now.value >= last->value ? now.value - last->value : now.value;
    last->value = now.value;
    return difference;
}

// A member's samples have the leader's chain, registers and stack, whatever it asked for itself.
static void describe_as(pm_event *member, const pm_event *leader) {
    member->has_chains = leader->has_chains;
    member->lacks_stacks = leader->lacks_stacks;
    member->max_stack = leader->max_stack;
    member->regs_mask = leader->regs_mask;
    member->stack_size = leader->stack_size;
}

bool pm_counters_next(pm_counters *counters, pm_attrs *attrs, pm_record *record) {
    const pm_attr *leader = counters->leader;
    pm_cursor *values = &counters->values;
    while (pm_cursor_left(values) > 0) {
        counter now = {.tid = leader->inherit ? counters->sample.tid : 0};
        now.value = pm_cursor_u64(values);
        pm_cursor_take(values,
                       leader->read_format & PERF_FORMAT_GROUP ? 0 : size_of(leader, times));
        now.id = pm_cursor_u64(values);
        pm_cursor_take(values, size_of(leader, PM_READ_FORMAT_LOST));

        pm_attr *member = attrs->all->len > 1 ? pm_attrs_by_id(attrs, now.id) : attrs->first;
        uint64_t period = member != NULL && !member->saved ? advance(counters, now) : 0;
        if (period > 0) {
            describe_as(&member->event, &leader->event);
            *record = counters->sample;
            record->sample.event = member->event_index;
            record->sample.period = period;
            return true;
        }
    }
    return false;
}
