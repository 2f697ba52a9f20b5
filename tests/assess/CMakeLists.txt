spate_test(assess SOURCES bounds_test.cpp skill_test.cpp LINK Spate::report)
