spate_library(sim_device
  SOURCES checker.cpp guarded_memory.cpp sim_device.cpp sim_stream.cpp
  PUBLIC Spate::device)
