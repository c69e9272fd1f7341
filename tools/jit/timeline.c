// Which code owned an address at a time.
//
// The index only finds every code that ever covered an address. A code sits in one bucket, on the
// lowest level whose buckets are as wide as the code, so a look-up reads two buckets a level.
//
// The rest decides between the owner before a time and the one after it. The JVM reports methods
// through a queue, so a method runs before its load is seen; stubs are never reported as freed;
// and nothing is seen while the agent is away. Where that leaves two answers, there is none.
#include "jit/internal.h"

enum { LOWEST_LEVEL = 10, LEVEL_STEP = 3, LEVEL_BITS = 6 };

// How late a load comes on a busy machine (285 ms has been measured).
#define LIKELY_DELAY UINT64_C(500000000)
// Beyond this, a sample is taken to be in code that was never reported.
#define LONGEST_DELAY (UINT64_C(30) * 1000000000)

static uint64_t bucket_key(unsigned level, uint64_t index) {
    return index << LEVEL_BITS | level;
}

static void index_entry(pm_jit *jit, pm_entry *entry) {
    unsigned level = LOWEST_LEVEL;
    while (entry->code.size > UINT64_C(1) << level) {
        level += LEVEL_STEP;
    }
    uint32_t *latest = pm_table_at(&jit->buckets, bucket_key(level, entry->code.start >> level));
    pm_bucket_item item = {entry->code.start, entry->code.size, *latest, entry};
    g_array_append_val(jit->bucket_items, item);
    *latest = jit->bucket_items->len;
    jit->levels |= UINT64_C(1) << level;
}

pm_entry *pm_timeline_add(pm_jit *jit, const pm_entry *entry) {
    pm_entry *copy = g_memdup2(entry, sizeof *entry);
    copy->section = pm_jit_section(jit);
    copy->order = jit->arrivals++;
    copy->unloaded = PM_NEVER;
    g_ptr_array_add(copy->section->codes, copy);
    index_entry(jit, copy);
    return copy;
}

void pm_timeline_rebuild(pm_jit *jit) {
    pm_table_clear(&jit->buckets);
    g_array_set_size(jit->bucket_items, 0);
    for (guint i = 0; i < jit->sections->len; i++) {
        const pm_section *section = jit->sections->pdata[i];
        for (guint j = 0; j < section->codes->len; j++) {
            index_entry(jit, section->codes->pdata[j]);
        }
    }
}

pm_code *pm_jit_add_code(pm_jit *jit, const pm_code *code, const pm_method *method, uint64_t time) {
    pm_entry entry = {.code = *code, .loaded = time};
    if (code->name != NULL) {
        entry.code.name = g_string_chunk_insert_const(jit->names, code->name);
    }
    if (method != NULL) {
        entry.method = entry.identity = pm_method_number(method);
    }
    return &pm_timeline_add(jit, &entry)->code;
}

static bool is_stub(const pm_entry *entry) {
    return entry->code.kind == PM_CODE_STUB || entry->code.kind == PM_CODE_INTERPRETER;
}

// Whether `outer` is only the blob that holds `inner`, and not something that took its place.
static bool is_container(const pm_entry *outer, const pm_entry *inner) {
    bool came_later = outer->seen == PM_SEEN_EVENT && outer->loaded > inner->loaded &&
                      outer->loaded - inner->loaded > LIKELY_DELAY;
    return is_stub(outer) && !came_later && outer->code.size > inner->code.size &&
           outer->code.start <= inner->code.start &&
           inner->code.start - outer->code.start <= outer->code.size - inner->code.size;
}

static void drop_containers(GPtrArray *owners) {
    const pm_entry *innermost = NULL;
    for (guint i = 0; i < owners->len; i++) {
        const pm_entry *owner = owners->pdata[i];
        if (is_stub(owner) && (innermost == NULL || owner->code.size < innermost->code.size)) {
            innermost = owner;
        }
    }
    for (guint i = owners->len; innermost != NULL && i-- > 0;) {
        if (is_container(owners->pdata[i], innermost)) {
            g_ptr_array_remove_index_fast(owners, i);
        }
    }
}

// Every code that ever had `address`, in no order.
static const GPtrArray *find_owners(pm_jit *jit, uint64_t address) {
    g_ptr_array_set_size(jit->owners, 0);
    for (uint64_t levels = jit->levels; levels != 0; levels &= levels - 1) {
        unsigned level = (unsigned)__builtin_ctzll(levels);
        for (uint64_t back = 0; back < 2; back++) {
            uint32_t number =
                pm_table_get(&jit->buckets, bucket_key(level, (address >> level) - back));
            while (number != 0) {
                const pm_bucket_item *item =
                    &g_array_index(jit->bucket_items, pm_bucket_item, number - 1);
                if (address >= item->start && address - item->start < item->size) {
                    g_ptr_array_add(jit->owners, item->entry);
                }
                number = item->earlier;
            }
        }
    }
    drop_containers(jit->owners);
    return jit->owners;
}

static bool is_same_code(const pm_entry *a, const pm_entry *b) {
    return a->code.start == b->code.start && a->code.size == b->code.size &&
           a->code.kind == b->code.kind && a->code.name == b->code.name &&
           a->identity == b->identity;
}

static bool comes_before(const pm_entry *a, const pm_entry *b) {
    return a->loaded != b->loaded ? a->loaded < b->loaded : a->order < b->order;
}

// Whether the address may have had owners that the journal has lost.
static bool has_unseen_owners(const pm_jit *jit, const pm_entry *owner) {
    return owner->code.kind != PM_CODE_INTERPRETER && jit->incomplete;
}

static pm_code_match find_sole_owner(const pm_jit *jit, const GPtrArray *owners) {
    pm_code_match match = {.until = PM_NEVER};
    const pm_entry *latest = NULL;
    for (guint i = 0; i < owners->len; i++) {
        const pm_entry *owner = owners->pdata[i];
        match.ambiguous |= !is_same_code(owner, owners->pdata[0]) || has_unseen_owners(jit, owner);
        latest = latest == NULL || comes_before(latest, owner) ? owner : latest;
    }
    match.code = latest != NULL && !match.ambiguous ? &latest->code : NULL;
    return match;
}

static uint64_t earlier_by(uint64_t time, uint64_t span) {
    return time > span ? time - span : 0;
}

uint64_t pm_section_horizon(const pm_section *section) {
    return section->first && section->cause != PM_START_RENEWAL ? 0 : section->start;
}

// The earliest time at which a code may have been running.
static uint64_t earliest_run(const pm_entry *entry) {
    switch (entry->seen) {
    case PM_SEEN_EVENT:
        return MAX(entry->section->start, earlier_by(entry->loaded, LONGEST_DELAY));
    case PM_SEEN_REPLAY:
        return pm_section_horizon(entry->section);
    default:
        return entry->loaded;
    }
}

// How an owner's time ends: it is certain until `sure`, and one of two answers until `doubtful`.
typedef struct {
    uint64_t sure, doubtful;
} ending;

static ending end_without_unload(const pm_jit *jit, const pm_entry *owner, const pm_entry *next) {
    const pm_section *section = owner->section;
    if (next == NULL) {
        bool lasts = is_stub(owner) || section->renewed;
        return (ending){lasts ? PM_NEVER : section->stop, PM_NEVER};
    }
    if (is_same_code(owner, next) || jit->identity.source != PM_JIT_JOURNAL) {
        return (ending){next->loaded, next->loaded};
    }
    if (is_stub(owner) && owner->seen != PM_SEEN_EVENT) {
        // A blob that is found only by replay and then freed is a compiler's scratch buffer.
        return (ending){earliest_run(next), earliest_run(next)};
    }
    if (next->section != section) {
        return (ending){section->stop, next->section->start};
    }
    return (ending){earlier_by(next->loaded, LIKELY_DELAY), next->loaded};
}

static ending end_of(const pm_jit *jit, const pm_entry *owner, const pm_entry *next) {
    if (owner == NULL) {
        return (ending){0, 0};
    }
    if (owner->unloaded == PM_NEVER) {
        return end_without_unload(jit, owner, next);
    }
    // When the unload and the next load waited in the queue together, both were late.
    bool queued = next != NULL && next->load_run != 0 && next->load_run == owner->unload_run;
    return (ending){queued ? owner->unload_run : owner->unloaded, owner->unloaded};
}

// Keeps the match to the side of `boundary` that `time` is on, and tells whether that is before it.
static bool is_before(pm_code_match *match, uint64_t time, uint64_t boundary) {
    if (time < boundary) {
        match->until = MIN(match->until, boundary);
    } else {
        match->from = MAX(match->from, boundary);
    }
    return time < boundary;
}

static pm_code_match find_timed_owner(const pm_jit *jit, const GPtrArray *owners, uint64_t time) {
    const pm_entry *last = NULL;
    const pm_entry *next = NULL;
    for (guint i = 0; i < owners->len; i++) {
        const pm_entry *owner = owners->pdata[i];
        if (owner->loaded <= time) {
            last = last == NULL || comes_before(last, owner) ? owner : last;
        } else {
            next = next == NULL || comes_before(owner, next) ? owner : next;
        }
    }
    pm_code_match match = {.from = last != NULL ? last->loaded : 0,
                           .until = next != NULL ? next->loaded : PM_NEVER};
    ending end = end_of(jit, last, next);
    if (last != NULL && is_before(&match, time, end.sure)) {
        match.code = &last->code;
    } else if (is_before(&match, time, end.doubtful)) {
        match.ambiguous = true;
    } else if (next != NULL && !is_before(&match, time, earliest_run(next))) {
        match.code = &next->code;
    }
    return match;
}

// Tells, once, why a sample from a time that no section covers has a poor answer or none.
static void report_blind_spot(pm_jit *jit, const pm_code_match *match, uint64_t time) {
    enum { NONE, BEFORE_ATTACH, BEFORE_RENEWAL, AFTER_STOP } spot = NONE;
    const pm_section *first = jit->sections->pdata[0];
    if (time < first->start && first->cause == PM_START_ATTACH) {
        spot = BEFORE_ATTACH;
    } else if (match->code != NULL) {
        return;
    } else if (time < first->start && first->cause == PM_START_RENEWAL) {
        spot = BEFORE_RENEWAL;
    } else if (time >= first->stop) {
        guint i = jit->sections->len - 1;
        while (i > 0 && ((const pm_section *)jit->sections->pdata[i])->start > time) {
            i--;
        }
        spot = time >= ((const pm_section *)jit->sections->pdata[i])->stop ? AFTER_STOP : NONE;
    }
    static const char *const reasons[] = {
        [BEFORE_ATTACH] = "some samples are older than the attach, and are named after the code "
                          "that the agent found then; attach before recording",
        [BEFORE_RENEWAL] = "some samples are older than the history that it keeps, and have no "
                           "name; the agent starts a new journal when the old one is deleted, "
                           "damaged or larger than its option journal_limit",
        [AFTER_STOP] = "some samples were taken while the agent was not recording, and have no "
                       "name unless their code is known to have stayed",
    };
    if (spot != NONE && (jit->blind_spots & 1U << spot) == 0) {
        jit->blind_spots |= 1U << spot;
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = pm_jit_lock(jit);
        pm_jit_warn(jit, "%s: %s", jit->name, reasons[spot]);
    }
}

pm_code_match pm_jit_find(pm_jit *jit, uint64_t address, uint64_t time) {
    const GPtrArray *owners = find_owners(jit, address);
    if (owners->len == 0 || time == PM_TIME_UNKNOWN || jit->identity.source == PM_JIT_MAP) {
        return find_sole_owner(jit, owners);
    }
    pm_code_match match = find_timed_owner(jit, owners, time);
    report_blind_spot(jit, &match, time);
    return match;
}

pm_code_match pm_jit_find_frame(pm_jit *jit, uint64_t address, uint64_t time, bool is_call) {
    pm_code_match match = pm_jit_find(jit, address, time);
    const pm_entry *entry = (const pm_entry *)match.code;
    bool was_found = entry != NULL && entry->seen == PM_SEEN_REPLAY &&
                     entry->section->cause == PM_START_ATTACH && time != PM_TIME_UNKNOWN;
    if (was_found && is_before(&match, time, entry->section->start) &&
        !pm_code_fits(jit, match.code, (uint32_t)(address - match.code->start), is_call)) {
        match.code = NULL;
        match.ambiguous = true;
    }
    return match;
}
