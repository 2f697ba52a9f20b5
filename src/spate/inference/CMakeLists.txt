find_package(Arrow REQUIRED)
find_package(OpenSSL REQUIRED CONFIG)
find_package(prometheus-cpp REQUIRED CONFIG)
find_package(simdjson REQUIRED CONFIG)
find_path(Boost_INCLUDE_DIR boost/beast.hpp REQUIRED)

spate_messages(inference_messages inference.proto)

spate_library(inference
  SOURCES folder_watcher.cpp grpc_server.cpp http_routes.cpp http_server.cpp json_reader.cpp
          metrics.cpp request_rows.cpp service.cpp tensors.cpp
  PUBLIC Spate::retrieval Spate::rpc Spate::saved Spate::serve
  PRIVATE spate_inference_messages Arrow::arrow_shared OpenSSL::SSL prometheus-cpp::core
          simdjson::simdjson)
target_include_directories(spate_inference SYSTEM PRIVATE ${Boost_INCLUDE_DIR})
target_compile_definitions(spate_inference PRIVATE SPATE_VERSION="${PROJECT_VERSION}")
# Asio's and gRPC's headers are each a unit's worth, and the rest need neither.
set_source_files_properties(grpc_server.cpp http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
