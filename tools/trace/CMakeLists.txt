pm_add_library(trace pm_jvm pm_jit pm_record)
