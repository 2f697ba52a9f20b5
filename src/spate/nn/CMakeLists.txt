spate_library(nn
  SOURCES by_key.cpp compute.cpp group_ops.cpp layers.cpp ops.cpp optimizer.cpp parameters.cpp
          sparse_ops.cpp tape.cpp
  PUBLIC Spate::kernels Spate::scope)
