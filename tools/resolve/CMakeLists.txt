pm_add_library(resolve pm_profile)
foreach(library perfdata text jit native unwind)
  target_link_libraries(pm_resolve PUBLIC $<TARGET_NAME_IF_EXISTS:pm_${library}>)
endforeach()
