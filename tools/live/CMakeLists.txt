pm_add_library(live pm_events pm_resolve pm_sampler pm_trace)
