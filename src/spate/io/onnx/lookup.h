// The table in an exported graph: its keys in order, a search among them, and its rows in the same
// order. A last row of zeros stands for every key that it does not have.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "spate/embedding/table.h"
#include "spate/io/onnx/graph.h"

namespace spate::exporting {

// The graph reads from it until it has been written.
class Lookup {
 public:
  Lookup(Graph& graph, Table& table);

  // The number of a key's row, for a key that is known beforehand.
  int64_t place_of(uint64_t key) const;
  // Adds the nodes that give `places` the number of the row of each of `keys`.
  void search(std::string_view keys, std::string_view places);
  // The name of the matrix that has these columns of every row.
  const std::string& columns(int64_t first, int64_t width);

 private:
  void read_columns(int64_t first, int64_t width, TakeBytes take) const;

  Graph& graph_;
  Table& table_;
  std::vector<int64_t> keys_;       // ascending, as the signed numbers that ONNX takes them for
  std::string sorted_, directory_;  // the names of what a search reads, once there is one
  std::map<std::pair<int64_t, int64_t>, std::string> columns_;
};

}  // namespace spate::exporting
