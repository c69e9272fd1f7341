pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET GLOBAL libelf libdw)
pkg_check_modules(NATIVE_COMPRESSION REQUIRED IMPORTED_TARGET GLOBAL liblzma zlib)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

pm_add_library(native pm_base PkgConfig::LIBELF PkgConfig::NATIVE_COMPRESSION ${IBERTY_LIBRARY}
               ${CMAKE_DL_LIBS})
target_include_directories(pm_native SYSTEM PRIVATE "${IBERTY_INCLUDE_DIR}")
