spate_library(comm SOURCES communicator.cpp PUBLIC Spate::base)
