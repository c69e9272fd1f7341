pm_add_library(profile pm_base m)
