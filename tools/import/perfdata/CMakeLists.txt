pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pm_add_library(perfdata pm_record PkgConfig::ZSTD)
