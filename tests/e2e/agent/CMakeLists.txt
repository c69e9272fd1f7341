target_link_libraries(e2e_agent PRIVATE pm_jit)

# The agent again, under sanitizers. The tests preload each one's runtime into the JVM.
get_target_property(sources perfmap_agent SOURCES)
function(pm_add_sanitized_agent runtime sanitizers)
  set(target perfmap_agent_${runtime})
  add_library(${target} MODULE EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${target} PRIVATE pm_agent_headers ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -fsanitize=${sanitizers} -fno-sanitize-recover=all -O1)
  target_link_options(${target} PRIVATE -fsanitize=${sanitizers} "LINKER:-z,nodelete")
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden)
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=lib${runtime}.so
                  OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND EXISTS "${library}")
    file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/tests/agent_${runtime}.txt"
         CONTENT "${library}\n$<TARGET_FILE:${target}>\n")
    add_dependencies(e2e_agent ${target})
  endif()
endfunction()

pm_add_sanitized_agent(asan address,undefined)
pm_add_sanitized_agent(tsan thread)
