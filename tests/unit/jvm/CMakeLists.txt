target_link_libraries(unit_jvm PRIVATE pm_live)
