enable_language(CXX)
find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

set(CMAKE_CXX_STANDARD 17)
# Test code is compiled far more often than it is hot: no optimisation, no debug information.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS_${build_type} "")
# Options are passed with designated initialisers that leave most fields at their defaults.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers;-Wno-error=invalid-pch>")

include(jdks.cmake)
add_subdirectory(workloads)
add_subdirectory(support)
# Not built here, but the linters need their compile commands.
add_subdirectory(fuzz EXCLUDE_FROM_ALL)

# The program `target`, made of the C and C++ sources in `folder`. The folder's own CMakeLists.txt,
# if it has one, is read afterwards and can add to the target.
function(pm_add_test_program target folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cc")
  file(GLOB c_sources CONFIGURE_DEPENDS "${folder}/*.c")
  add_executable(${target} ${sources} ${c_sources})
  set_source_files_properties(${c_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  target_link_libraries(${target} PRIVATE pm_test_support ${ARGN})
  target_precompile_headers(${target} REUSE_FROM pm_test_support)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory("${folder}" "${target}.dir")
  endif()
endfunction()

# One program for each folder with tests: unit/jit gives `unit_jit`, whose tests are `unit.jit.*`.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     unit/*/*_test.cc e2e/*/*_test.cc install/*_test.cc docs/*_test.cc)
list(TRANSFORM test_sources REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  string(REPLACE "/" "_" target "${folder}")
  string(REPLACE "/" "." prefix "${folder}/")
  if(NOT folder MATCHES "/")
    string(APPEND target "_test") # `install` is taken by CMake.
  endif()
  pm_add_test_program(${target} "${folder}" GTest::gtest_main)
  if(folder MATCHES "^unit/(.*)")
    target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:pm_${CMAKE_MATCH_1}>)
    set(timeout 300)
  else()
    add_dependencies(${target} product workloads)
    set(timeout 900)
  endif()
  gtest_discover_tests(${target} TEST_PREFIX "${prefix}" NO_PRETTY_VALUES
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT ${timeout})
endforeach()
set_property(DIRECTORY APPEND
             PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_SOURCE_DIR}/serial.cmake")

pm_add_test_program(bench bench)
add_dependencies(bench product workloads)

# `tools/dev guests` runs these.
file(GLOB guest_tests CONFIGURE_DEPENDS guests/*_test.cc)
if(guest_tests)
  pm_add_test_program(guests guests GTest::gtest_main)
  add_dependencies(guests product workloads)
endif()
