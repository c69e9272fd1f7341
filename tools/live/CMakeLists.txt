pm_add_library(live pm_jvm pm_perfdata)
