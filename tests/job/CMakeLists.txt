spate_test(job SOURCES commands_test.cpp LINK Spate::job nlohmann_json::nlohmann_json)
