pm_add_library(text pm_jit pm_native pm_profile)
