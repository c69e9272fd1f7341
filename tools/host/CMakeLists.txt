pm_add_library(host pm_record)
