find_package(ZLIB REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
# Only its header: the library is loaded when it is needed.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)

foreach(schema IN ITEMS pprof otlp)
  add_custom_command(OUTPUT ${schema}.pb-c.c ${schema}.pb-c.h
    COMMAND "${PROTOC_C}" "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}" --c_out=. ${schema}.proto
    DEPENDS ${schema}.proto VERBATIM)
endforeach()

file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
add_custom_command(OUTPUT page.c
  COMMAND "${CMAKE_COMMAND}" -DOUTPUT=page.c -P "${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake"
  DEPENDS page/embed.cmake ${page_files} VERBATIM)

pm_add_library(output pm_profile PkgConfig::PROTOBUF_C ZLIB::ZLIB m ${CMAKE_DL_LIBS})
target_sources(pm_output PRIVATE pprof.pb-c.c otlp.pb-c.c page.c)
target_include_directories(pm_output SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}"
                                                    "${CURL_INCLUDE_DIR}")
