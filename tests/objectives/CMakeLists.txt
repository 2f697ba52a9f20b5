spate_test(objectives SOURCES metrics_test.cpp objective_test.cpp LINK Spate::objectives test_devices)
