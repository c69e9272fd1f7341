# demo.jar: the program that `tools/dev demo` and the manual's examples profile.
find_package(Java COMPONENTS Development QUIET)
if(Java_FOUND)
  include(UseJava)
  set(CMAKE_JAVA_COMPILE_FLAGS -source 8 -target 8 -Xlint:-options)
  add_jar(demo Shop.java ENTRY_POINT Shop OUTPUT_DIR "${PROJECT_BINARY_DIR}")
  set_target_properties(demo PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
