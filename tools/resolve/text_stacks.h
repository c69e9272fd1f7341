// Counts the samples of `perf script` text by their stacks of symbols. They are named afterwards,
// each once, when all that the text says about its processes is known.
#pragma once

#include "import/text/pool.h"
#include "import/text/script.h"
#include "resolve/text_names.h"

typedef struct {
    const char *comm;
    uint32_t pid, tid;
    bool pid_known;   // else `pid` is the one number that the text has
    bool counted;     // it has samples in the profile
    uint32_t map_pid; // that of the last map that its frames were in, or 0
    uint32_t root;    // the first thread whose stacks start as this one's do
} pm_text_thread;

// The first symbols are these.
enum { PM_SYMBOL_UNKNOWN, PM_SYMBOL_AT_DEPTH_LIMIT };

// The kernel's default limit for a call chain.
enum { PM_TEXT_DEPTH_LIMIT = 127 };

typedef struct {
    // Below the root, a node's label is an index into `threads`; further down, into `symbols`.
    pm_tree tree;
    pm_counts counts;
    GArray *threads; // pm_text_thread
    GArray *symbols; // pm_text_symbol
    size_t deepest;  // chain

    const GArray *frames;
    unsigned detail;
    pm_pool thread_keys, root_keys, symbol_keys, strings;
    GArray *roots;         // by root key: a thread
    GArray *lines;         // what is known of each of `frames`
    GArray *labels, *path; // of the last stack, and its nodes
} pm_text_stacks;

// `frames` holds the samples' pm_script_frame. It is borrowed, and may grow. `detail` is that of
// the profile to be made.
void pm_text_stacks_init(pm_text_stacks *stacks, const GArray *frames, unsigned detail);
void pm_text_stacks_clear(pm_text_stacks *stacks);

// Returns the index of the sample's thread. One whose samples do not count may still name a
// process.
uint32_t pm_text_stacks_add_thread(pm_text_stacks *stacks, const pm_script_sample *sample);
// `time` is in nanoseconds after the profile's start.
void pm_text_stacks_add(pm_text_stacks *stacks, const pm_script_sample *sample, uint64_t time);
