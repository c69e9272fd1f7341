pkg_check_modules(PPROF_PROTOBUF REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
add_custom_command(OUTPUT profile.pb-c.c profile.pb-c.h
  COMMAND "${PROTOC_C}" "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}" --c_out=. profile.proto
  DEPENDS profile.proto VERBATIM)

pm_add_library(pprof pm_text pm_profile PkgConfig::PPROF_PROTOBUF)
target_sources(pm_pprof PRIVATE profile.pb-c.c)
target_include_directories(pm_pprof SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
