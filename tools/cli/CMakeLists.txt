file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(perfmap ${sources})
set_target_properties(perfmap PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_libraries(perfmap PRIVATE pm_trace pm_resolve pm_output pm_live m)
