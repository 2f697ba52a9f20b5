spate_library(retrieval
  SOURCES item_index.cpp list_meter.cpp popular_items.cpp retriever.cpp
  PUBLIC Spate::input Spate::models
  PRIVATE Spate::cpu_kernels)
