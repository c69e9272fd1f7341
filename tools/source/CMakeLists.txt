pm_add_library(source pm_base)
