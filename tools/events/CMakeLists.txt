pm_add_library(events pm_host pm_jvm pm_jit pm_record Threads::Threads)
