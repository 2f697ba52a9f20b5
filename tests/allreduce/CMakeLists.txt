spate_test(allreduce SOURCES dgc_test.cpp sharded_test.cpp training_test.cpp
  LINK Spate::train test_devices test_ranks)
