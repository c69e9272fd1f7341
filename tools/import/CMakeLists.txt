pm_add_subdirectories("${CMAKE_CURRENT_SOURCE_DIR}")
find_package(ZLIB REQUIRED)
pm_add_library(import pm_perfdata pm_text pm_pprof pm_profile ZLIB::ZLIB)
