find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET GLOBAL glib-2.0)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

# The static library pm_NAME, made of the calling folder's sources, linked to the other arguments.
function(pm_add_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(pm_${name} STATIC ${sources})
  target_include_directories(pm_${name} PUBLIC "${PROJECT_SOURCE_DIR}/tools"
                                               "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(pm_${name} PUBLIC ${ARGN})
endfunction()

# Adds the code for the calling folder's SCHEMA.proto to a library.
function(pm_add_schema library schema)
  add_custom_command(OUTPUT ${schema}.pb-c.c ${schema}.pb-c.h
    COMMAND "${PROTOC_C}" "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}" --c_out=. ${schema}.proto
    DEPENDS ${schema}.proto VERBATIM)
  target_sources(${library} PRIVATE ${schema}.pb-c.c)
  target_include_directories(${library} SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${library} PUBLIC PkgConfig::PROTOBUF_C)
endfunction()

pm_add_subdirectories("${CMAKE_CURRENT_SOURCE_DIR}")
