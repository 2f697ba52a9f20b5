# The static runtime looks for the driver on its first call, so a program starts without one.
spate_library(cuda_device
  SOURCES cuda_device.cpp cuda_event.cpp cuda_stream.cpp gpu.cpp
  PUBLIC Spate::device CUDA::cudart_static)
