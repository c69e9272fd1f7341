# The agent's packing of inline tables and outlines is tested together with their readers.
set(sources buffer.c compiled.c outline.c trace/class_bytes.c trace/class_instruction.c)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/agent/")
add_library(unit_jit_agent OBJECT ${sources})
target_link_libraries(unit_jit_agent PUBLIC pm_agent_headers)
target_link_libraries(unit_jit PRIVATE unit_jit_agent)
