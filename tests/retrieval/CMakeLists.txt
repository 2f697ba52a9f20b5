spate_test(retrieval SOURCES lists_test.cpp LINK Spate::retrieval)
