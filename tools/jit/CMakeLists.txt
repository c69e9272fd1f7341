pm_add_library(jit pm_base)
