find_package(Threads REQUIRED)
add_executable(sampled_target target/target.c)
target_link_libraries(sampled_target PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(sampled_library MODULE target/library.c)
add_dependencies(unit_sampler sampled_target sampled_library)
target_compile_definitions(unit_sampler PRIVATE SAMPLED_TARGET="$<TARGET_FILE:sampled_target>"
                                                SAMPLED_LIBRARY="$<TARGET_FILE:sampled_library>")
