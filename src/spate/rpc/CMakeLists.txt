find_package(Protobuf CONFIG REQUIRED GLOBAL)
find_package(gRPC CONFIG REQUIRED GLOBAL)

# Abseil's types change their layout under the sanitizers and without NDEBUG, so all that includes it
# must see it as its library did. ThreadSanitizer cannot see how gRPC hands data between threads.
add_library(spate_grpc INTERFACE)
target_link_libraries(spate_grpc INTERFACE gRPC::grpc++ protobuf::libprotobuf)
target_compile_definitions(spate_grpc INTERFACE NDEBUG)
if(SPATE_SANITIZE)
  target_compile_options(spate_grpc INTERFACE
    -fno-sanitize=thread --include=${PROJECT_SOURCE_DIR}/cmake/hide_sanitizers.h)
endif()

# spate_messages(NAME FILE.proto) declares spate_NAME, the library of that file's generated code.
add_custom_target(generated_code)
function(spate_messages name proto)
  cmake_path(GET proto STEM stem)
  set(generated generated/${stem}.pb.cc generated/${stem}.grpc.pb.cc)
  add_custom_command(OUTPUT ${generated} generated/${stem}.pb.h generated/${stem}.grpc.pb.h
    COMMAND ${CMAKE_COMMAND} -E make_directory generated
    COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=generated --grpc_out=generated
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${proto}
    DEPENDS ${proto})
  add_custom_target(generated_${name} DEPENDS ${generated})
  add_dependencies(generated_code generated_${name})
  add_library(spate_${name} STATIC ${generated})
  add_dependencies(spate_${name} generated_${name})
  target_link_libraries(spate_${name} PUBLIC spate_grpc)
  target_include_directories(spate_${name}
    SYSTEM INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/generated>)
  target_compile_options(spate_${name} PRIVATE -w -O1 -fno-sanitize=all)
  # Its unit then does not name the build's folder, so ccache serves it to the wheel's build too.
  set_target_properties(spate_${name} PROPERTIES UNITY_BUILD_RELOCATABLE ON)
endfunction()

spate_messages(messages spate.proto)

spate_library(rpc
  SOURCES calls.cpp checkpointer.cpp convert.cpp job_slot.cpp remote_dense.cpp remote_queue.cpp
          remote_store.cpp remote_table.cpp security.cpp server.cpp servers.cpp service.cpp
  PUBLIC Spate::downpour Spate::model_folder
  PRIVATE spate_messages Spate::cpu_kernels)
