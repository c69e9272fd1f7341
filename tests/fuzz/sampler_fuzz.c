// The texts and bytes that the sampler reads: event names, perf's answer, and kernel stacks.
#include "sampler/event_syntax.h"
#include "sampler/kernel_stack.h"
#include "sampler/perf_command.h"
#include "sampler/sampler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_array_unref(pm_perf_command_parse(data, size));
    g_autofree char *text = size > 0 ? g_strndup((const char *)data, size) : g_strdup("");
    g_auto(GStrv) names = pm_sampler_split_events(text);
    for (size_t i = 0; i < 4 && names[i] != NULL; i++) {
        struct perf_event_attr attr;
        pm_event_syntax_parse(names[i], &attr);
        pm_event_syntax_is_tracepoint(names[i]);
    }
    pm_kernel_addresses *addresses = pm_kernel_addresses_new(g_strdup(text));
    uint64_t chain[4];
    pm_kernel_addresses_of_stack(addresses, text, chain, G_N_ELEMENTS(chain));
    pm_kernel_addresses_free(addresses);
    return 0;
}
