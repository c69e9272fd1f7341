set(agent "${PROJECT_SOURCE_DIR}/agent")
file(GLOB rewriter CONFIGURE_DEPENDS "${agent}/trace/class_*.c")
add_library(pm_trace_agent_parts STATIC ${rewriter} "${agent}/trace/patterns.c"
            "${agent}/trace/spans.c" "${agent}/buffer.c")
target_link_libraries(pm_trace_agent_parts PUBLIC pm_agent_headers)
target_link_libraries(unit_trace PRIVATE pm_trace_agent_parts)
add_dependencies(unit_trace workloads)
