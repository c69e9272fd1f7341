# What `cmake --install` installs, and the packages that `cpack` makes of it.

install(TARGETS perfmap)
install(TARGETS perfmap_agent LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(FILES perfmap.bash RENAME perfmap
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/LICENSE" copyright TYPE DOC)
# Nothing enables it.
install(FILES perfmap.service DESTINATION lib/systemd/system)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/doc" TYPE DOC)

# For `tools/dev dist`.
add_executable(launcher EXCLUDE_FROM_ALL launcher.c)
target_link_options(launcher PRIVATE -static -s)

# The man page `name`(`section`), made of the manual's page doc/`topic`.md.
function(pm_add_man_page name section topic summary)
  set(source "${PROJECT_SOURCE_DIR}/doc/${topic}.md")
  set(page "${CMAKE_CURRENT_BINARY_DIR}/${name}.${section}")
  add_custom_command(
    OUTPUT "${page}"
    COMMAND "${CMAKE_COMMAND}" "-Dlowdown=${LOWDOWN}" "-Dsource=${source}" "-Dpage=${page}"
            "-Dname=${name}" "-Dsection=${section}" "-Dsummary=${summary}"
            "-Dversion=${PROJECT_VERSION}" -P "${CMAKE_CURRENT_SOURCE_DIR}/man_page.cmake"
    DEPENDS "${source}" man_page.cmake
    VERBATIM)
  target_sources(man_pages PRIVATE "${page}")
  install(FILES "${page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}")
endfunction()

find_program(LOWDOWN lowdown)
if(LOWDOWN)
  add_custom_target(man_pages)
  add_dependencies(product man_pages)
  pm_add_man_page(perfmap 1 commands "profile Java with Linux perf")
  pm_add_man_page(perfmap-journal 5 journal-format "the log of a JVM's compiled code")
  pm_add_man_page(libperfmap 7 agent "the JVM agent that lets perf name Java code")
  pm_add_man_page(perfmap-usage 7 usage "recipes for profiling Java")
else()
  message(WARNING "lowdown was not found, so no man pages will be installed")
endif()

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME "perfmap-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The perfmap project")
set(CPACK_PACKAGE_DESCRIPTION
    "A JVM agent and a command that turn Linux perf's samples into whole stacks of\n"
    "Java, native and kernel frames, as flame graphs, pprof files or text.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libcurl4)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, linux-perf | linux-tools-generic")
include(CPack)
