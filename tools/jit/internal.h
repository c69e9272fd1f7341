// The inside of a pm_jit, shared by the files of this folder.
#pragma once

#include "base/table.h"
#include "jit/format.h"
#include "perfmap/journal.h"

#define PM_NEVER UINT64_MAX

// A stretch of time in which the agent followed the JVM. It owns all that was recorded in it.
// A map or a jitdump is a single section.
typedef struct pm_section {
    pm_start_cause cause;
    bool first; // nothing is known of earlier times
    uint64_t start;
    uint64_t stop; // from when the code may have changed unseen; PM_NEVER until then
    bool renewed;  // the next section took over without a gap

    GPtrArray *chunks;      // GBytes, which the records point into
    GPtrArray *codes;       // pm_entry, by number
    GPtrArray *methods;     // pm_method, by number; null until the class is decoded
    GPtrArray *classes;     // private to methods.c, like the three below
    guint indexed_classes;  // how many are in the index by address
    GArray *string_records; // pm_cursor, not yet split
    GPtrArray *strings;     // by number
    GHashTable *outlines;   // private to frames.c
    const pm_code *trap;    // the stub that deoptimises at an uncommon trap, or null
    GPtrArray *leaves;      // pm_code: the blobs that hold the stubs of intrinsics
} pm_section;

typedef struct pm_inline_table pm_inline_table;

// A code and its life.
typedef struct pm_entry {
    pm_code code;
    pm_section *section;
    uint64_t order; // of arrival
    uint64_t loaded;
    uint64_t unloaded; // PM_NEVER when no unload was seen
    // When the JVM began the unbroken run of events that held the load, or the unload.
    uint64_t load_run, unload_run;
    pm_seen seen;
    uint32_t identity;           // equal for the same method in any section
    uint32_t method;             // the number of the outermost
    pm_cursor steps;             // the inline table as the journal has it
    bool has_bcis;               // in the steps, in place of lines
    pm_cursor null_checks;       // pairs of offsets: an access, and its handler
    const uint8_t *instructions; // `code.size` bytes, or null
    pm_inline_table *table;
} pm_entry;

// A code in its bucket of the timeline. It is small, so that a look-up seldom misses the cache.
typedef struct {
    uint64_t start;
    uint32_t size;
    uint32_t earlier; // item of the bucket, from 1
    pm_entry *entry;
} pm_bucket_item;

struct pm_jit {
    char *name;
    int fd;
    uint64_t used; // bytes of the file
    const pm_jit_format *format;
    void *reader;
    bool superseded;
    bool incomplete; // the start or the end of what the agent saw is missing

    pm_jit_identity identity;
    GPtrArray *warnings;
    GPtrArray *sections;
    GStringChunk *names; // of stubs, and of a map's methods
    GString *scratch;
    GArray *collections;
    GHashTable *threads;

    pm_table buckets; // timeline.c: to the latest of `bucket_items`, from 1
    GArray *bucket_items;
    uint64_t levels;      // one bit for each level that has a bucket
    uint64_t arrivals;    // counts the codes
    GPtrArray *owners;    // scratch
    unsigned blind_spots; // one bit for each kind that has been reported

    GMutex lock;                 // see pm_jit_lock; it also guards `warnings` and `scratch`
    GHashTable *methods_by_name; // methods.c, like the next two
    pm_table methods_by_address; // to the latest of `addressed`, from 1
    GArray *addressed;
    GArray *frames; // frames.c
};

// jit.c

pm_section *pm_jit_open_section(pm_jit *jit, pm_start_cause cause, uint64_t start);
// The latest section. For a map or a jitdump, the first call makes it.
pm_section *pm_jit_section(pm_jit *jit);

// timeline.c

// Adds a copy of `entry` to the latest section, with no unload.
pm_entry *pm_timeline_add(pm_jit *jit, const pm_entry *entry);
// Builds the index anew, after sections have gone.
void pm_timeline_rebuild(pm_jit *jit);
// The earliest time that something found by a replay in this section may be taken to have existed.
uint64_t pm_section_horizon(const pm_section *section);

// frames.c

void pm_inline_table_free(pm_inline_table *table);
// Whether an instruction starts at `offset`, or with `is_call` a call ends with the byte there.
// True when the journal does not tell.
bool pm_code_fits(pm_jit *jit, const pm_code *code, uint32_t offset, bool is_call);
GHashTable *pm_outlines_new(void);
// Keeps the record's bytes, and decodes them at first use.
void pm_section_add_outline(pm_section *section, uint32_t method, pm_cursor record);

// methods.c

void pm_section_init_methods(pm_section *section);
void pm_section_clear_methods(pm_section *section);
// These keep the record's bytes, and decode them when a method is first asked for.
void pm_section_add_strings(pm_section *section, pm_cursor record);
bool pm_section_add_class(pm_section *section, pm_cursor record);
// Never null: a number that no record explains gives a method named `[unknown]`.
const pm_method *pm_section_method(pm_jit *jit, pm_section *section, uint32_t number);
// Empties the index by address, which is built again when it is next needed.
void pm_methods_forget_addresses(pm_jit *jit);
uint32_t pm_method_number(const pm_method *method);

// threads.c

GHashTable *pm_threads_new(void);
// A null name is the thread's end.
void pm_threads_add(pm_jit *jit, uint32_t tid, uint64_t time, const char *name);
void pm_threads_forget(pm_jit *jit, uint64_t time);
