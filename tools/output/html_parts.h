// The weights on the page: each stack's, by event, thread and time slice. They are held until all
// are known, because their number decides how fine the page's time can be.
#pragma once

#include "output/gzip.h"
#include "output/output.h"

typedef struct pm_html_parts pm_html_parts;

typedef struct {
    uint64_t count;
    uint64_t slice_width; // nanoseconds; 0 without time
    bool is_coarser;      // than usual, to bound the size
} pm_html_parts_size;

// Borrows `events`, which are pm_report_event. `thread_count` is that of pm_stacks_threads.
pm_html_parts *pm_html_parts_new(const pm_report *report, const GArray *events, guint thread_count);
void pm_html_parts_free(pm_html_parts *parts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pm_html_parts, pm_html_parts_free)

void pm_html_parts_add(pm_html_parts *parts, const pm_stack *stack);
// uint32_t: the indices in pm_stacks_threads of the page's threads.
const GArray *pm_html_parts_threads(const pm_html_parts *parts);
// Writes, for each stack, the number of its parts, and then for each part:
//   its event; its thread, or in a comparison its side; the step from the last part's slice,
//   doubled, less one if it is backwards; its weight; and where time elapsed, its samples.
pm_html_parts_size pm_html_parts_write(pm_html_parts *parts, pm_gzip *stream);
