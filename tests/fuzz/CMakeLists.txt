# NAME_fuzz.c gives the libFuzzer program `NAME_fuzz`, linked to the libraries of the folders
# under tools/ whose headers it includes. NAME_fuzz.cmake, if there is one, can add to the target.

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS sources)
  get_filename_component(target "${source}" NAME_WE)
  add_executable(${target} "${source}")
  add_dependencies(fuzzers ${target})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)

  file(STRINGS "${source}" folders REGEX "^#include \"[a-z]+/")
  list(TRANSFORM folders REPLACE "^#include \"(import/)?([a-z]+)/.*"
       "$<TARGET_NAME_IF_EXISTS:pm_\\2>")
  target_link_libraries(${target} PRIVATE pm_base ${folders})
  include("${CMAKE_CURRENT_SOURCE_DIR}/${target}.cmake" OPTIONAL)
endforeach()
