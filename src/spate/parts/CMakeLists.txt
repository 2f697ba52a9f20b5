spate_library(parts SOURCES embedding_store.cpp loader.cpp PUBLIC Spate::job)
