pm_add_library(output pm_profile m)
