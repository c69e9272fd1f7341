find_package(zydis 4 REQUIRED)
set_target_properties(Zydis::Zydis PROPERTIES IMPORTED_GLOBAL TRUE)
pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET GLOBAL capstone)
pm_add_library(disasm pm_base Zydis::Zydis PkgConfig::CAPSTONE)
