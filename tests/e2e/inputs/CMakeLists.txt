target_link_libraries(e2e_inputs PRIVATE PkgConfig::ZSTD)
