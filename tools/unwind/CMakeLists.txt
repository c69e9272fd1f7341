pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw)
pm_add_library(unwind pm_jit pm_native pm_disasm pm_record pm_base PkgConfig::LIBDW)
target_sources(pm_unwind PRIVATE x86_64/processor.c x86_64/exits.c aarch64/processor.c
                                 aarch64/exits.c)
