spate_library(data SOURCES buffered_reader.cpp batch_slice.cpp PUBLIC Spate::tensor)
