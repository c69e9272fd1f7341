get_target_property(definitions pm_jvm COMPILE_DEFINITIONS)
set_source_files_properties(attach_test.cc TARGET_DIRECTORY e2e_live
                            PROPERTIES COMPILE_DEFINITIONS "${definitions}")
