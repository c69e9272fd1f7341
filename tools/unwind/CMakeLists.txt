pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw)
find_package(zydis 4 REQUIRED)
set_target_properties(Zydis::Zydis PROPERTIES IMPORTED_GLOBAL TRUE)
pm_add_library(unwind pm_jit pm_native pm_base PkgConfig::LIBDW Zydis::Zydis)
