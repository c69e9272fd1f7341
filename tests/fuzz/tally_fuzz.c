// The tally that `perfmap trace` takes from a JVM.
#include "fuzz.h"
#include "trace/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pm_resolve_options options = {.detail = (unsigned)size % (PM_DETAIL_TIME << 1)};
    g_autoptr(pm_trace_results) results = pm_trace_results_new(&options);
    pm_trace_results_add(results, data, size, &(pm_tally_origin){1, "java", 0}, NULL);
    unsigned left_out = 0;
    g_free(pm_trace_table(results, false, &left_out));
    pm_profile_assess(results->callers);
    return 0;
}
