spate_test(data
  SOURCES buffered_reader_test.cpp reader_on_sim_test.cpp
  LINK Spate::data failing_new test_devices)
