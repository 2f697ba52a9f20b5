spate_library(retrieval
  SOURCES item_index.cpp list_meter.cpp popular_items.cpp
  PUBLIC Spate::comm Spate::objectives
  PRIVATE Spate::cpu_kernels)
