pm_add_library(profile pm_record m)
