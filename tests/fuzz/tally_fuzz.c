// The tally that `perfmap trace` takes from a JVM.
#include "fuzz.h"
#include "trace/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(pm_trace_results) results = pm_trace_results_new(pm_traced_calls_new(size % 2 != 0));
    pm_trace_results_add(results, data, size, &(pm_tally_origin){1, "java"}, NULL);
    unsigned left_out = 0;
    g_free(pm_trace_table(results, false, &left_out));
    pm_traced_calls_set_span(results->calls, 1, UINT32_MAX);
    pm_record_source *source = pm_traced_calls_source(results->calls);
    for (pm_record record; source->next(source, 0, &record, NULL) == PM_READ_RECORD;) {
    }
    return 0;
}
