find_package(absl REQUIRED)
find_package(dnnl REQUIRED)

spate_test(job SOURCES batch_size_test.cpp commands_test.cpp
  LINK Spate::job Spate::serve absl::log_globals DNNL::dnnl nlohmann_json::nlohmann_json)
