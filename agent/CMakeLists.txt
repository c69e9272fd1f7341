# The agent is built with the headers of JDK 11 or later, and runs on JDK 8 too.
if(NOT PERFMAP_JDK_INCLUDE)
  file(GLOB headers "$ENV{JAVA_HOME}/include/jvmti.h")
  file(GLOB installed "/usr/lib/jvm/*/include/jvmti.h" "/usr/java/*/include/jvmti.h")
  foreach(header IN LISTS headers installed)
    file(STRINGS "${header}" is_recent REGEX SampledObjectAlloc LIMIT_COUNT 1)
    if(is_recent)
      get_filename_component(include "${header}" DIRECTORY)
      set(PERFMAP_JDK_INCLUDE "${include}" CACHE PATH "The include directory of a JDK" FORCE)
      break()
    endif()
  endforeach()
endif()
if(NOT PERFMAP_JDK_INCLUDE)
  message(FATAL_ERROR "The headers of JDK 11 or later are missing: install one, or set JAVA_HOME")
endif()
find_package(Threads REQUIRED)

# What the agent's sources need, for tests that compile some of them.
add_library(pm_agent_headers INTERFACE)
target_include_directories(pm_agent_headers INTERFACE "${PROJECT_SOURCE_DIR}/include")
# Only for quoted names, because the C library has a link.h too.
target_compile_options(pm_agent_headers INTERFACE "-iquote${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(pm_agent_headers SYSTEM INTERFACE "${PERFMAP_JDK_INCLUDE}"
                                                             "${PERFMAP_JDK_INCLUDE}/linux")

file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(perfmap_agent MODULE ${sources})
target_link_libraries(perfmap_agent PRIVATE pm_agent_headers Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(perfmap_agent PRIVATE -fno-omit-frame-pointer
                       "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/glibc.h\"")
# The JVM closes a library whose Agent_OnAttach does not return 0, while its threads may be running.
target_link_options(perfmap_agent PRIVATE "LINKER:-z,nodelete,-z,relro,-z,now"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(perfmap_agent PROPERTIES
                      OUTPUT_NAME perfmap
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
                      C_VISIBILITY_PRESET hidden
                      LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
