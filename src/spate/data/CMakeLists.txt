spate_library(data SOURCES buffered_reader.cpp slice.cpp PUBLIC Spate::tensor)
