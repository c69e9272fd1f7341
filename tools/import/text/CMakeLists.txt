pm_add_library(text pm_record pm_host)
