// Puts a graph on the disk, so that a reader finds the old export or the new one, whole.
//
// External data is in a file named after its contents. It is in place before the graph that names
// it, and that of the export before is removed after.

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "spate/io/model/draft.h"
#include "spate/io/onnx/graph.h"

namespace spate {

class OnnxFiles {
 public:
  struct Written {
    std::string external_data;  // its path, if there is any
    uint64_t bytes = 0;         // of both files
  };

  // Weights are external if they take `external_from` bytes, or more than ONNX allows in one file.
  // Throws InputError if no file can be written at that path, or another export is writing it.
  OnnxFiles(const std::string& path, size_t external_from, std::stop_token stop);
  ~OnnxFiles();

  Written write(exporting::Graph graph);

 private:
  std::string write_external_data(exporting::Graph& graph);
  void commit(Draft& draft, const std::string& name);
  void remove_data_other_than(const std::string& kept);

  const std::filesystem::path path_;
  const std::string name_;
  const std::string partial_;
  const std::string lock_name_;
  const size_t external_from_;
  const std::stop_token stop_;
  Folder folder_;
  std::optional<File> lock_;  // two exports would remove each other's data
  uint64_t bytes_ = 0;
};

}  // namespace spate
