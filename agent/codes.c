#include "codes.h"

#include "latch.h"
#include "map_names.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

typedef struct {
    uint64_t start, end;
} range;

typedef struct code_entry {
    uint64_t start, end;
    jmethodID method;
    uint64_t time;
    struct code_entry *next; // among the containers
    uint32_t number;         // in the journal
    pm_seen seen;
    bool is_stub, unloaded;
    size_t text_size;
    char text[]; // a method's lines, or a stub's name with its terminator
} entry;

struct pm_codes {
    pm_journal *journal;
    void *tree;        // for tsearch: entries that do not overlap
    range vacant;      // the tree has nothing here. A replay fills it from its start on.
    entry *containers; // the few dozen stubs that enclose others
    uint32_t count;
    pm_buffer record;
    pm_buffer new_lines;
    bool overlapped; // the map's file
    pm_latch alarm;  // raised with `overlapped`
    bool evicted;    // code that the journal still takes to be live
};

// One lock serves every table, because twalk's callback can reach only static data.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const pm_codes *codes;
    pm_buffer *lines;
    uint64_t covered; // the end of the last line
} walk;

pm_codes *pm_codes_new(pm_journal *journal) {
    pm_codes *codes = malloc(sizeof *codes);
    if (codes != NULL) {
        // There is no file to append to yet.
        *codes = (pm_codes){.journal = journal, .overlapped = true};
    }
    return codes;
}

void pm_codes_free(pm_codes *codes) {
    if (codes == NULL) {
        return;
    }
    tdestroy(codes->tree, free);
    while (codes->containers != NULL) {
        entry *first = codes->containers;
        codes->containers = first->next;
        free(first);
    }
    pm_buffer_free(&codes->record);
    pm_buffer_free(&codes->new_lines);
    free(codes);
}

// Entries that overlap are equal.
static int compare(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

typedef struct {
    range wanted;
    uint64_t *next_start; // of the nearest entry above that the search has passed
} search;

static int compare_and_note(const void *key, const void *node) {
    const search *self = key;
    const entry *code = node;
    if (self->wanted.end <= code->start) {
        *self->next_start = code->start;
        return -1;
    }
    return self->wanted.start >= code->end;
}

static entry *find_overlap(pm_codes *codes, uint64_t start, uint64_t end) {
    if (codes->vacant.start <= start && end <= codes->vacant.end) {
        return NULL;
    }
    uint64_t next_start = UINT64_MAX;
    entry **node = tfind(&(search){{start, end}, &next_start}, &codes->tree, compare_and_note);
    if (node != NULL) {
        return *node;
    }
    codes->vacant = (range){start, next_start};
    return NULL;
}

// A replay reports the interpreter, for one, with wider bounds than its event had.
static bool is_reported(const entry *known, const pm_code_report *code) {
    if (known == NULL || known->unloaded || known->method != code->method ||
        known->is_stub != (code->name != NULL)) {
        return false;
    }
    uint64_t end = code->start + code->size;
    if (known->start == code->start && known->end == end) {
        return code->name == NULL || code->seen != PM_SEEN_EVENT ||
               strcmp(known->text, code->name) == 0;
    }
    return code->name != NULL && code->seen != PM_SEEN_EVENT && code->start <= known->start &&
           known->end <= end && strcmp(known->text, code->name) == 0;
}

static const entry *find_reported(pm_codes *codes, const pm_code_report *code) {
    const entry *known = find_overlap(codes, code->start, code->start + code->size);
    if (is_reported(known, code)) {
        return known;
    }
    known = code->name != NULL ? codes->containers : NULL;
    while (known != NULL && !is_reported(known, code)) {
        known = known->next;
    }
    return known;
}

bool pm_codes_has(pm_codes *codes, const pm_code_report *code, uint64_t *since) {
    pthread_mutex_lock(&lock);
    const entry *known = find_reported(codes, code);
    if (known != NULL && since != NULL) {
        *since = known->time;
    }
    pthread_mutex_unlock(&lock);
    return known != NULL;
}

static bool encloses(const entry *outer, const entry *inner) {
    return outer->is_stub && inner->is_stub && outer->start <= inner->start &&
           inner->end <= outer->end && outer->end - outer->start > inner->end - inner->start;
}

static void add_container(pm_codes *codes, entry *container) {
    container->next = codes->containers;
    codes->containers = container;
}

static void evict_containers(pm_codes *codes, const entry *added) {
    for (entry **link = &codes->containers; *link != NULL;) {
        entry *container = *link;
        bool overlaps = compare(container, added) == 0;
        codes->overlapped |= overlaps;
        if (overlaps && !encloses(container, added) && !encloses(added, container)) {
            *link = container->next;
            codes->evicted = true;
            free(container);
        } else {
            link = &container->next;
        }
    }
}

// Stubs are freed without an event, so whatever new code overlaps must be gone.
static bool insert(pm_codes *codes, entry *added) {
    evict_containers(codes, added);
    if (added->start < codes->vacant.end && codes->vacant.start < added->end) {
        codes->vacant.start = added->end;
    }
    for (;;) {
        entry **node = tsearch(added, &codes->tree, compare);
        if (node == NULL || *node == added) {
            return node != NULL;
        }
        entry *old = *node;
        codes->overlapped = true;
        if (added->seen != PM_SEEN_EVENT && encloses(added, old)) {
            add_container(codes, added);
            return true;
        }
        tdelete(old, &codes->tree, compare);
        if (encloses(old, added)) {
            add_container(codes, old);
        } else {
            codes->evicted |= !old->unloaded;
            free(old);
        }
    }
}

static void add_lines(pm_buffer *lines, const entry *code) {
    if (!code->is_stub) {
        pm_buffer_add(lines, code->text, code->text_size);
    } else {
        pm_map_names_add_stub(lines, code->text, code->start, code->end - code->start);
    }
}

static entry *new_entry(const pm_code_report *code, const pm_buffer *lines) {
    const void *text = code->name == NULL ? (const void *)lines->bytes : code->name;
    size_t size = code->name == NULL ? (lines->failed ? 0 : lines->size) : strlen(code->name) + 1;
    entry *added = malloc(sizeof *added + size);
    if (added != NULL) {
        *added = (entry){.start = code->start,
                         .end = code->start + code->size,
                         .method = code->method,
                         .time = code->time,
                         .seen = code->seen,
                         .is_stub = code->name != NULL,
                         .text_size = size};
        memcpy(added->text, size > 0 ? text : "", size);
    }
    return added;
}

static void write_load(pm_codes *codes, const pm_code_report *code, const pm_buffer *details) {
    pm_buffer *record = &codes->record;
    record->size = 0;
    pm_buffer_add_varint(record, code->time);
    pm_buffer_add_varint(record, code->seen);
    pm_buffer_add_varint(record, code->start);
    pm_buffer_add_varint(record, code->size);
    pm_buffer_add(record, details->bytes, details->size);
    record->failed |= details->failed;
    pm_journal_write(codes->journal,
                     code->name == NULL ? PM_JOURNAL_METHOD_CODE : PM_JOURNAL_STUB_CODE, record,
                     codes->evicted ? PM_WRITE_NOW : PM_WRITE_SOON);
    codes->evicted = false;
}

bool pm_codes_add(pm_codes *codes, const pm_code_report *code, const pm_buffer *details,
                  const pm_buffer *lines) {
    entry *added = new_entry(code, lines);
    pthread_mutex_lock(&lock);
    bool is_new = find_reported(codes, code) == NULL;
    if (is_new && added != NULL && insert(codes, added)) {
        added->number = codes->count++;
        if (!codes->overlapped) {
            add_lines(&codes->new_lines, added);
        }
    } else {
        codes->record.failed |= is_new; // for lack of memory
        free(added);
    }
    if (is_new) {
        write_load(codes, code, details);
    }
    if (codes->overlapped && codes->alarm == 0) {
        pm_latch_raise(&codes->alarm);
    }
    pthread_mutex_unlock(&lock);
    return is_new;
}

// A replay can overtake the queue, and then an unload is about the code that was there before.
// Otherwise the ids need not agree, because a redefinition changes the id of the old version.
static bool is_unloaded_by(const entry *known, jmethodID method, uint64_t start) {
    return known != NULL && !known->is_stub && known->start == start && !known->unloaded &&
           (known->seen == PM_SEEN_EVENT || known->method == method);
}

void pm_codes_unload(pm_codes *codes, jmethodID method, uint64_t start, uint64_t time) {
    pthread_mutex_lock(&lock);
    entry *known = find_overlap(codes, start, start + 1);
    if (is_unloaded_by(known, method, start)) {
        known->unloaded = true;
        codes->record.size = 0;
        pm_buffer_add_varint(&codes->record, time);
        pm_buffer_add_varint(&codes->record, known->number);
        pm_journal_write(codes->journal, PM_JOURNAL_UNLOAD, &codes->record, PM_WRITE_NOW);
    }
    pthread_mutex_unlock(&lock);
}

bool pm_codes_take_new_lines(pm_codes *codes, pm_buffer *lines) {
    pthread_mutex_lock(&lock);
    bool appendable = !codes->overlapped && !codes->new_lines.failed;
    if (appendable) {
        *lines = codes->new_lines;
        codes->new_lines = (pm_buffer){0};
    }
    pthread_mutex_unlock(&lock);
    pm_journal_flush(codes->journal);
    return appendable;
}

bool pm_codes_await_overlap(pm_codes *codes, uint64_t timeout) {
    return pm_latch_wait(&codes->alarm, timeout);
}

void pm_codes_end_wait(pm_codes *codes) {
    pm_latch_raise(&codes->alarm);
}

// Names what containers hold up to `end`, between the stubs inside them.
static void fill_gap(uint64_t end) {
    while (walk.covered < end) {
        const entry *innermost = NULL;
        uint64_t next = end;
        for (const entry *blob = walk.codes->containers; blob != NULL; blob = blob->next) {
            if (blob->start > walk.covered) {
                next = blob->start < next ? blob->start : next;
            } else if (blob->end > walk.covered &&
                       (innermost == NULL || encloses(innermost, blob))) {
                innermost = blob;
            }
        }
        if (innermost != NULL) {
            next = innermost->end < next ? innermost->end : next;
            pm_map_names_add_stub(walk.lines, innermost->text, walk.covered, next - walk.covered);
        }
        walk.covered = next;
    }
}

static void visit(const void *node, VISIT order, int depth) {
    (void)depth;
    if (order == postorder || order == leaf) { // `postorder` is between the two subtrees
        const entry *code = *(entry *const *)node;
        fill_gap(code->start);
        add_lines(walk.lines, code);
        walk.covered = code->end;
    }
}

void pm_codes_take_all_lines(pm_codes *codes, pm_buffer *lines) {
    pthread_mutex_lock(&lock);
    walk.codes = codes;
    walk.lines = lines;
    walk.covered = 0;
    twalk(codes->tree, visit);
    fill_gap(UINT64_MAX);
    pm_buffer_free(&codes->new_lines);
    codes->overlapped = false;
    codes->alarm = 0;
    pthread_mutex_unlock(&lock);
    pm_journal_flush(codes->journal);
}
