find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

spate_test(rpc SOURCES convert_test.cpp security_test.cpp servers_test.cpp
  LINK Spate::rpc spate_messages)
