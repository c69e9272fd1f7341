target_sources(unwind_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit/unwind/fake_jit.c)
