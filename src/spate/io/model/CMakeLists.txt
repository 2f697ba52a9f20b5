spate_library(model_folder
  SOURCES checksum.cpp copy.cpp draft.cpp file.cpp manifest.cpp model_reader.cpp model_writer.cpp
          own_file.cpp permissions.cpp snapshot.cpp tensor_file.cpp
  PUBLIC Spate::comm Spate::embedding Spate::tensor nlohmann_json::nlohmann_json
  PRIVATE Arrow::arrow_shared xxHash::xxhash)
