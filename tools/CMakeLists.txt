find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET GLOBAL glib-2.0)

# The static library pm_NAME, made of the calling folder's sources, linked to the other arguments.
function(pm_add_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(pm_${name} STATIC ${sources})
  target_include_directories(pm_${name} PUBLIC "${PROJECT_SOURCE_DIR}/tools"
                                               "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(pm_${name} PUBLIC ${ARGN})
endfunction()

pm_add_subdirectories("${CMAKE_CURRENT_SOURCE_DIR}")
