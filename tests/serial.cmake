# Tests that must run alone. CTest reads this after it has discovered them.

# It takes 20,000 process ids, of which many machines have 32,768.
set_tests_properties(e2e.sampler.WithBpf.TwentyThousandThreadsWork/bpf PROPERTIES RUN_SERIAL TRUE)
