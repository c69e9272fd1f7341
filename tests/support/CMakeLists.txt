file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(pm_test_support STATIC ${sources})
target_include_directories(pm_test_support PUBLIC "${PROJECT_SOURCE_DIR}/tests"
                                                  "${PROJECT_SOURCE_DIR}")
target_link_libraries(pm_test_support PUBLIC pm_base GTest::gtest GTest::gmock)
target_precompile_headers(pm_test_support PRIVATE <gmock/gmock.h> <gtest/gtest.h> <glib.h>
                          <algorithm> <filesystem> <map> <random> <set>)
set_property(SOURCE environment.cc PROPERTY COMPILE_DEFINITIONS
             PM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PM_BUILD_DIR="${PROJECT_BINARY_DIR}"
             PM_CACHE_DIR="${PERFMAP_CACHE_DIR}")
