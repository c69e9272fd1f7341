# The agent's packing of inline tables is tested together with their reader.
add_library(unit_jit_agent OBJECT "${PROJECT_SOURCE_DIR}/agent/compiled.c"
                                  "${PROJECT_SOURCE_DIR}/agent/buffer.c")
target_link_libraries(unit_jit_agent PUBLIC pm_agent_headers)
target_link_libraries(unit_jit PRIVATE unit_jit_agent)
