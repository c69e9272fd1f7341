// `perf script` text and folded stacks as sources of named stacks, told apart by their content.
#pragma once

#include "jit/jit.h"
#include "record/source.h"

G_BEGIN_DECLS

typedef struct {
    bool signatures;        // Java names keep their parameter types, where the text has them
    bool folded_signatures; // so do those of folded stacks
    bool by_samples;        // the user says that the counts of folded stacks are samples
    bool pids;              // processes are to be kept apart
    bool by_period;         // periods were asked for, so a text without them is an error
    const char *event;      // the one that was asked for, or null
    bool files_chosen;      // the user said where the recorded machine's files are
    // Opens the journal or map that goes by a PID. The source judges whether it is the right one.
    pm_jit *(*open_jit)(void *context, uint32_t pid, GError **error);
    void *context;
    // Called now and then with the share of the input that has been read; may be null.
    void (*progress)(double share);
} pm_text_options;

// Reads `head`, the bytes already taken from `fd`, and then the rest of `fd`, which stays the
// caller's. `name` and `options` are borrowed. An empty or foreign input is an error that says so.
pm_record_source *pm_text_open(int fd, const uint8_t *head, size_t head_size, const char *name,
                               const pm_text_options *options, GError **error);

G_END_DECLS
