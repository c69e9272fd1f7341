cmake_minimum_required(VERSION 3.18)
project(perfmap VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Mixed-mode Java profiles from Linux perf")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests" ON)
option(PERFMAP_WERROR "Treat compiler warnings as errors" OFF)
option(PERFMAP_AGENT_ONLY "Build only the agent, which needs no library but libc" OFF)
option(PERFMAP_FUZZ "Build the fuzz targets instead of the tests (needs clang)" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${PERFMAP_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE PERFMAP_VERSION="${PROJECT_VERSION}")
include(GNUInstallDirs)

if(PERFMAP_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -UNDEBUG)
  add_link_options(-fsanitize=address,undefined)
endif()

# Every folder below `parent` that has a CMakeLists.txt.
function(pm_add_subdirectories parent)
  file(GLOB files CONFIGURE_DEPENDS "${parent}/*/CMakeLists.txt")
  foreach(file IN LISTS files)
    get_filename_component(folder "${file}" DIRECTORY)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

add_subdirectory(agent)
if(PERFMAP_AGENT_ONLY)
  return()
endif()

# All that is installed.
add_custom_target(product ALL)
add_subdirectory(tools)
add_dependencies(product perfmap perfmap_agent)

if(PERFMAP_FUZZ)
  add_subdirectory(tests/fuzz)
elseif(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
