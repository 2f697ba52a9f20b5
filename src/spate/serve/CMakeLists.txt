# It links none of the commands, so a program that serves needs no gRPC, MPI or CUDA.
find_package(xxHash REQUIRED)

spate_library(serve
  SOURCES column_records.cpp model_slot.cpp predictor.cpp served_model.cpp workspace.cpp
  PUBLIC Spate::base
  PRIVATE Spate::saved Spate::retrieval Spate::cpu_kernels xxHash::xxhash)
