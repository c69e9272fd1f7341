find_package(ZLIB REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND "${PROTOC_C}" "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}" --c_out=. pprof.proto
  DEPENDS pprof.proto VERBATIM)

file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
add_custom_command(OUTPUT page.c
  COMMAND "${CMAKE_COMMAND}" -DOUTPUT=page.c -P "${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake"
  DEPENDS page/embed.cmake ${page_files} VERBATIM)

pm_add_library(output pm_profile PkgConfig::PROTOBUF_C ZLIB::ZLIB m)
target_sources(pm_output PRIVATE pprof.pb-c.c page.c)
target_include_directories(pm_output SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
