find_package(ONNX REQUIRED)
find_package(xxHash REQUIRED)

spate_library(onnx
  SOURCES export.cpp files.cpp graph.cpp lookup.cpp operations.cpp preprocessing.cpp
          proto.cpp side_tables.cpp
  PUBLIC Spate::input Spate::model_folder Spate::models
  PRIVATE ONNX::onnx protobuf::libprotobuf xxHash::xxhash)
target_compile_definitions(spate_onnx PRIVATE SPATE_VERSION="${PROJECT_VERSION}")

# Only this includes ONNX, and so Abseil, whose types change their layout under the sanitizers and
# without NDEBUG. Most of its time to compile would go in optimising code that runs once.
set_source_files_properties(proto.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS NDEBUG COMPILE_OPTIONS "-fno-sanitize=all;-O1")
