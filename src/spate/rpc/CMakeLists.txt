find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

# Abseil's types change their layout under the sanitizers and without NDEBUG, so all that includes it
# must see it as its library did. ThreadSanitizer cannot see how gRPC hands data between threads.
add_library(spate_grpc INTERFACE)
target_link_libraries(spate_grpc INTERFACE gRPC::grpc++ protobuf::libprotobuf)
target_compile_definitions(spate_grpc INTERFACE NDEBUG)
if(SPATE_SANITIZE)
  target_compile_options(spate_grpc INTERFACE
    -fno-sanitize=thread --include=${PROJECT_SOURCE_DIR}/cmake/hide_sanitizers.h)
endif()
target_include_directories(spate_grpc
  SYSTEM INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/generated>)

set(generated generated/spate.pb.cc generated/spate.grpc.pb.cc)
add_custom_command(OUTPUT ${generated} generated/spate.pb.h generated/spate.grpc.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory generated
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=generated --grpc_out=generated
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> spate.proto
  DEPENDS spate.proto)
add_custom_target(generated_code DEPENDS ${generated})
add_library(spate_messages STATIC ${generated})
add_dependencies(spate_messages generated_code)
target_link_libraries(spate_messages PUBLIC spate_grpc)
target_compile_options(spate_messages PRIVATE -w -O1 -fno-sanitize=all)
# Its unit then does not name the build's folder, so ccache serves it to the wheel's build too.
set_target_properties(spate_messages PROPERTIES UNITY_BUILD_RELOCATABLE ON)

spate_library(rpc
  SOURCES calls.cpp checkpointer.cpp convert.cpp job_slot.cpp remote_dense.cpp remote_queue.cpp
          remote_store.cpp remote_table.cpp security.cpp server.cpp servers.cpp service.cpp
  PUBLIC Spate::downpour Spate::model_folder
  PRIVATE spate_messages Spate::cpu_kernels)
