pm_add_library(jvm pm_host)

# The way from the installed tool to the installed agent, so that a prefix can be moved.
file(RELATIVE_PATH libdir_from_bindir "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(pm_jvm PRIVATE PM_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
