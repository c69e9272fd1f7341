file(GLOB rewriter "${PROJECT_SOURCE_DIR}/agent/trace/class_*.c")
target_sources(class_fuzz PRIVATE ${rewriter} "${PROJECT_SOURCE_DIR}/agent/trace/patterns.c"
                                  "${PROJECT_SOURCE_DIR}/agent/buffer.c")
target_include_directories(class_fuzz PRIVATE "${PROJECT_SOURCE_DIR}/agent/trace")
target_link_libraries(class_fuzz PRIVATE pm_agent_headers)
