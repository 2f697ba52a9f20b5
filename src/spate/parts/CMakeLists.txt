spate_library(parts SOURCES embedding_store.cpp loader.cpp small_tables.cpp
  PUBLIC Spate::job Spate::serve)
