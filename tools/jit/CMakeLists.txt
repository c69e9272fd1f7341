pm_add_library(jit pm_disasm pm_base)
