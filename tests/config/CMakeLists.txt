spate_test(config SOURCES settings_test.cpp LINK Spate::config)
