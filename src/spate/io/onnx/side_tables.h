// The side tables in an exported graph: a search for each row's key, and what that row then takes.

#pragma once

#include <string>

#include "spate/io/input/encode/graph_layout.h"
#include "spate/io/onnx/graph.h"
#include "spate/io/onnx/lookup.h"

namespace spate::exporting {

// Finds each row's row in every side table. It reads the `keys` and how the cells lie in them.
void search_side_tables(Graph& graph, const input::GraphLayout& layout);

// What add_joined_column() has defined. The names start with `prefix`, and go on as those of
// add_preprocessing() do.
struct JoinedValues {
  std::string prefix;
  bool has_numbers = false;  // _numbers
  bool has_heads = false;    // _places, _weights
  bool has_tails = false;    // _tail_places, _tail_weights, _tail_rows, _tail_fields
};

// The graph reads from the column's table until it has been written.
JoinedValues add_joined_column(Graph& graph, const input::GraphLayout& layout, size_t joined,
                               const Lookup& lookup);

}  // namespace spate::exporting
