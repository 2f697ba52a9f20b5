spate_library(device
  SOURCES device.cpp cpu/cpu_device.cpp
  PUBLIC Spate::base)

add_subdirectory(sim)

if(SPATE_HAS_CUDA)
  add_subdirectory(cuda)
endif()
