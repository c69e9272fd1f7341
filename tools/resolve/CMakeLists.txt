pm_add_library(resolve pm_import pm_host pm_jit pm_native pm_unwind pm_profile)
