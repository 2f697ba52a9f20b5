spate_library(model_folder
  SOURCES checksum.cpp draft.cpp file.cpp manifest.cpp model_reader.cpp model_writer.cpp
          own_file.cpp snapshot.cpp tensor_file.cpp
  PUBLIC Spate::comm Spate::embedding Spate::tensor nlohmann_json::nlohmann_json
  PRIVATE Arrow::arrow_shared xxHash::xxhash)
