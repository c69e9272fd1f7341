pm_add_library(resolve pm_perfdata pm_text pm_jit pm_native pm_unwind pm_profile)
