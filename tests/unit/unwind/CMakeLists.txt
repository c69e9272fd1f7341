# The agent's half of the unwinder is tested together with the tool's.
file(GLOB hotspot CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/agent/hotspot/*.c")
add_library(unit_unwind_agent OBJECT ${hotspot} "${PROJECT_SOURCE_DIR}/agent/buffer.c")
list(GET PERFMAP_JDK_VERSIONS -1 newest)
set(headers "${PERFMAP_JDK_${newest}}/include")
target_include_directories(unit_unwind_agent SYSTEM PUBLIC "${headers}" "${headers}/linux")
target_include_directories(unit_unwind_agent PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(unit_unwind PRIVATE unit_unwind_agent ${CMAKE_DL_LIBS})
target_link_libraries(unit_unwind_agent PUBLIC pm_agent_headers)
