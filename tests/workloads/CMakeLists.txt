# The programs that the tests profile. Everything lands in `classes`, the tests' class path:
#   *.java         compiled for Java 8
#   java21/*.java  compiled for Java 21, if there is such a JDK
#   tomcat/*.java  compiled against embedded Tomcat, if it is installed
#   NAME.c         the JNI library libNAME.so

list(GET PERFMAP_JDK_VERSIONS -1 newest)
set(jdk "${PERFMAP_JDK_${newest}}")
set(classes "${CMAKE_CURRENT_BINARY_DIR}/classes")
add_custom_target(workloads ALL)

# Compiles the sources that match `pattern` for Java `release`. Other arguments go to javac.
function(pm_add_java name pattern release)
  file(GLOB sources CONFIGURE_DEPENDS "${pattern}")
  if(NOT sources OR newest LESS release)
    return()
  elseif(newest GREATER 8)
    list(APPEND ARGN --release ${release})
  endif()
  add_custom_command(
    OUTPUT ${name}.stamp
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${classes}"
    COMMAND "${jdk}/bin/javac" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -g -encoding UTF-8
            -Xlint:-options -proc:none ${ARGN} -d "${classes}" ${sources}
    COMMAND "${CMAKE_COMMAND}" -E touch ${name}.stamp
    DEPENDS ${sources}
    COMMENT "Compiling the ${name} workloads"
    VERBATIM)
  target_sources(workloads PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.stamp")
endfunction()

pm_add_java(java8 "*.java" 8)
pm_add_java(java21 "java21/*.java" 21)
set(tomcat /usr/share/java/tomcat10-embed-core.jar)
if(EXISTS ${tomcat})
  pm_add_java(tomcat "tomcat/*.java" 11 -cp ${tomcat})
endif()

file(GLOB libraries CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS libraries)
  get_filename_component(name "${source}" NAME_WE)
  add_library(workload_${name} MODULE "${source}")
  target_include_directories(workload_${name} SYSTEM PRIVATE "${jdk}/include"
                                                             "${jdk}/include/linux")
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name}
                                                    LIBRARY_OUTPUT_DIRECTORY "${classes}")
  add_dependencies(workloads workload_${name})
endforeach()
