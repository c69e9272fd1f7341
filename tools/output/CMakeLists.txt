find_package(ZLIB REQUIRED)
# Only its header: the library is loaded when it is needed.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)

file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
add_custom_command(OUTPUT page.c
  COMMAND "${CMAKE_COMMAND}" -DOUTPUT=page.c -P "${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake"
  DEPENDS page/embed.cmake ${page_files} VERBATIM)

pm_add_library(output pm_profile ZLIB::ZLIB m ${CMAKE_DL_LIBS})
pm_add_schema(pm_output otlp)
target_sources(pm_output PRIVATE page.c)
target_include_directories(pm_output SYSTEM PRIVATE "${CURL_INCLUDE_DIR}")
