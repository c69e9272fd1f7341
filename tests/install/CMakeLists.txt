if(TARGET man_pages)
  add_dependencies(install_test man_pages)
endif()
