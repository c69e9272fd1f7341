pm_add_library(pprof pm_text pm_profile)
