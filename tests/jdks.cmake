# Finds one JDK of each major version. Sets PERFMAP_JDK_VERSIONS (ascending), PERFMAP_JDK_<version>
# (its home) and PERFMAP_CACHE_DIR, and lists the JDKs in jdks.txt for the tests.

set(PERFMAP_CACHE_DIR "$ENV{HOME}/.cache/perfmap")
if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(PERFMAP_CACHE_DIR "$ENV{XDG_CACHE_HOME}/perfmap")
endif()

file(GLOB compilers "$ENV{JAVA_HOME}/bin/javac" "/usr/lib/jvm/*/bin/javac"
     "$ENV{HOME}/.sdkman/candidates/java/*/bin/javac" "${PERFMAP_CACHE_DIR}/jdk-*/bin/javac")
set(PERFMAP_JDK_VERSIONS "")
foreach(compiler IN LISTS compilers)
  get_filename_component(compiler "${compiler}" REALPATH)
  get_filename_component(home "${compiler}/../.." ABSOLUTE)
  # Not every JDK has a `release` file, but each states its version in this header.
  if(NOT EXISTS "${home}/include/classfile_constants.h")
    continue()
  endif()
  file(STRINGS "${home}/include/classfile_constants.h" line REGEX "JVM_CLASSFILE_MAJOR_VERSION")
  string(REGEX MATCH "[0-9]+" class_version "${line}")
  math(EXPR version "${class_version} - 44")
  if(version GREATER_EQUAL 8 AND NOT version IN_LIST PERFMAP_JDK_VERSIONS)
    list(APPEND PERFMAP_JDK_VERSIONS ${version})
    set(PERFMAP_JDK_${version} "${home}")
  endif()
endforeach()
if(NOT PERFMAP_JDK_VERSIONS)
  message(FATAL_ERROR "The tests need a JDK: set JAVA_HOME, or configure with -DBUILD_TESTING=OFF")
endif()
list(SORT PERFMAP_JDK_VERSIONS COMPARE NATURAL)
message(STATUS "JDKs for the tests: ${PERFMAP_JDK_VERSIONS}")

set(listing "")
foreach(version IN LISTS PERFMAP_JDK_VERSIONS)
  string(APPEND listing "${version} ${PERFMAP_JDK_${version}}\n")
endforeach()
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/jdks.txt" "${listing}")
