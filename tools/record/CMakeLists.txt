pm_add_library(record pm_base)
