// The one model that every input fills and every writer reads: a tree of named frames, with counts.
//
// Strings, frames, nodes and threads are interned and named by dense 32-bit ids. A profile keeps
// only the detail that it was made with. Several nodes may show one path: stacks.h merges them. A
// profile may be built by three threads, for its notes, its nodes and counts, and all the rest.
// After that any number of threads may read it.
#pragma once

#include "base/table.h"
#include "profile/counts.h"
#include "profile/tree.h"
#include "record/record.h"

G_BEGIN_DECLS

typedef enum {
    PM_DETAIL_THREADS = 1 << 0,    // --threads: a thread frame below each process
    PM_DETAIL_PIDS = 1 << 1,       // --pids
    PM_DETAIL_LINES = 1 << 2,      // the line of every Java frame
    PM_DETAIL_SIGNATURES = 1 << 3, // --signatures: parameter types in Java names
    PM_DETAIL_KINDS = 1 << 4,      // every frame kind, and tiers
    PM_DETAIL_NO_INLINE = 1 << 5,  // --no-inline: physical frames only
    PM_DETAIL_SOURCES = 1 << 6,    // source files and modules
    PM_DETAIL_OWNERS = 1 << 7,     // counts are kept apart by thread
    PM_DETAIL_TIME = 1 << 8,       // counts are kept apart by time slice
    PM_DETAIL_EVENTS = 1 << 9,     // every event has its counts, and not only the shown one
} pm_detail;

// A frame as it is stored. Strings are ids; string 0 is "".
typedef struct {
    uint32_t name, file, module, line;
    uint8_t kind, tier;
} pm_frame;

// Thread 0 stands for "not kept apart". Virtual threads have no `tid`, and those of one name are
// one thread here.
typedef struct {
    uint32_t pid, tid;
    uint32_t process_name, name;
    uint32_t service, container, pod, unit; // of its process; string 0 when unknown
    uint32_t is_virtual;
} pm_thread;

// Replaces each of the thread's string ids by its entry in `of_string`.
void pm_thread_renumber(pm_thread *thread, const uint32_t *of_string);

// The name that virtual threads without one share.
#define PM_NAME_VIRTUAL_THREADS "virtual threads"

// A time span, in nanoseconds from the profile's start.
typedef struct {
    uint64_t start, end;
} pm_span;

// How many of an event's samples have a frame that says what is not known.
typedef struct {
    uint64_t unknown, ambiguous, interpreted, truncated, inlined_code, unknown_caller, frozen;
} pm_doubts;

// What was sampled. Weights of different events are never added up.
typedef struct {
    const char *name;    // as `-e` takes it, or as perf calls it; "" when the input does not say
    pm_period_unit unit; // of the weights
    // What one sample stands for on average, in `period_unit`; 0 when unknown.
    uint64_t period;
    pm_period_unit period_unit;
    bool elapsed, uncounted; // as in pm_event
    // pm_profile_assess counts these:
    uint64_t samples, weight;
    uint64_t restored; // samples with a caller that their chain had skipped
    pm_doubts doubts;
} pm_profile_event;

// One thing that the profile says about itself. Both are string ids.
typedef struct {
    uint32_t topic, text;
} pm_fact;

#define PM_TOPIC_COMMAND "Command"
#define PM_TOPIC_JVM "JVM"
#define PM_TOPIC_HOST "Host"
#define PM_TOPIC_SYSTEM "System"
#define PM_TOPIC_FILTER "Filter"

// What bears on how far the whole profile can be trusted.
typedef struct {
    uint64_t lost, throttled;
    GPtrArray *notes; // sentences for the user, each with its remedy; added with pm_profile_note
} pm_quality;

typedef struct pm_profile_index pm_profile_index;

// Readers use the fields; makers go through the functions below.
typedef struct {
    unsigned detail;    // pm_detail
    GPtrArray *strings; // valid UTF-8 without control characters; may hold `;` and spaces
    GArray *frames, *nodes, *threads, *counts;
    GArray *collections; // pm_span: garbage collection pauses
    GArray *events;      // pm_profile_event
    uint32_t shown;      // the event of a format that shows one: --event, or the first with samples
    GArray *facts;       // pm_fact, in the order given; topics may repeat
    pm_recorder recorder;
    uint64_t time_offset; // nanoseconds from the recording's start to the profile's: see --from
    int64_t start_time;   // Unix time in nanoseconds; 0 when unknown
    uint64_t duration;    // nanoseconds; 0 when unknown
    uint64_t slice_width; // nanoseconds; 0 without time.
    pm_quality quality;
    pm_tree tree;      // behind `nodes`
    pm_counts counter; // behind `counts`
    pm_profile_index *index;
} pm_profile;

pm_profile *pm_profile_new(unsigned detail);
void pm_profile_free(pm_profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_profile, pm_profile_free)

// Interns a copy of `text`, made valid UTF-8 and free of control characters.
uint32_t pm_profile_add_string(pm_profile *profile, const char *text);
// Interns a frame, without whatever the profile's detail leaves out.
uint32_t pm_profile_add_frame(pm_profile *profile, const pm_frame_spec *spec);
// Interns the child of `parent` that shows `frame`.
static inline uint32_t pm_profile_add_node(pm_profile *profile, uint32_t parent, uint32_t frame) {
    return pm_tree_child(&profile->tree, parent, frame);
}
uint32_t pm_profile_add_thread(pm_profile *profile, uint32_t pid, uint32_t tid,
                               const char *process_name, const char *name);
// The same, for a thread whose strings are interned already.
uint32_t pm_profile_intern_thread(pm_profile *profile, const pm_thread *thread);
// Adds a copy of the event, and returns its index. A profile holds at most PM_MAX_EVENTS.
#define PM_MAX_EVENTS UINT16_MAX
uint32_t pm_profile_add_event(pm_profile *profile, const pm_profile_event *event);
// The frames that a thread's stacks start with: its process and, if asked for, its name.
#define PM_MAX_ROOT_FRAMES 2
unsigned pm_profile_root_frames(pm_profile *profile, uint32_t thread,
                                uint32_t frames[PM_MAX_ROOT_FRAMES]);
// Adds samples taken `time` nanoseconds after the profile's start, which gives their slice.
void pm_profile_add_count(pm_profile *profile, pm_count count, uint64_t time);
// Adds a sentence to the quality summary, unless it is there already.
void pm_profile_note(pm_profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Adds a fact, unless it is there already.
void pm_profile_describe(pm_profile *profile, const char *topic, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
// Counts each event's samples, weight and doubts from the stacks. Call it after the last change.
void pm_profile_assess(pm_profile *profile);

// A stored frame as a spec, whose strings live as long as the profile.
pm_frame_spec pm_profile_spec(const pm_profile *profile, uint32_t frame);

static inline pm_profile_event *pm_profile_event_at(const pm_profile *profile, uint32_t event) {
    return &g_array_index(profile->events, pm_profile_event, event);
}

// "samples", "nanoseconds", "bytes" or "events".
const char *pm_unit_name(pm_period_unit unit);

static inline const char *pm_profile_string(const pm_profile *profile, uint32_t id) {
    return (const char *)g_ptr_array_index(profile->strings, id);
}

G_END_DECLS
