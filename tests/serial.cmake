# Tests that must run alone. CTest reads this after it has discovered them.
set_tests_properties(
  # It takes 20,000 process ids, of which many machines have 32,768.
  e2e.sampler.WithBpf.TwentyThousandThreadsWork/bpf
  # Sweeps through /proc that must wait for a CPU are off by several percent.
  e2e.sampler.Habits.ManyShortWaitsAddUpInLittleMemory/rings
  e2e.sampler.Habits.ShortAndLongWaitsKeepTheirShares/rings
  PROPERTIES RUN_SERIAL TRUE)
