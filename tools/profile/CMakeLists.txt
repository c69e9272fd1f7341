pm_add_library(profile pm_record m)
pm_add_schema(pm_profile profile)
