# Any JDK's headers will do: the agent asks only for what JDK 8 has.
file(GLOB jdk_includes "/usr/lib/jvm/*/include" "/usr/java/*/include")
find_path(PERFMAP_JDK_INCLUDE jvmti.h HINTS "$ENV{JAVA_HOME}/include" PATHS ${jdk_includes}
          NO_CMAKE_FIND_ROOT_PATH DOC "The include directory of a JDK")
if(NOT PERFMAP_JDK_INCLUDE)
  message(FATAL_ERROR "jvmti.h was not found: install a JDK, or set JAVA_HOME")
endif()
find_package(Threads REQUIRED)

# What the agent's sources need, for tests that compile some of them.
add_library(pm_agent_headers INTERFACE)
target_include_directories(pm_agent_headers INTERFACE . "${PROJECT_SOURCE_DIR}/include")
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
