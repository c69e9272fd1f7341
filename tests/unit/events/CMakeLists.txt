set(agent "${PROJECT_SOURCE_DIR}/agent")
add_library(pm_events_agent_parts STATIC "${agent}/events/chance.c" "${agent}/events/channels.c"
                                         "${agent}/tool.c")
target_link_libraries(pm_events_agent_parts PUBLIC pm_agent_headers)
target_link_libraries(unit_events PRIVATE pm_events_agent_parts)
