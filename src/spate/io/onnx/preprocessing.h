// The front of an exported graph, which does to its inputs what the encoder does to a chunk.
//
// Most cells hold one ID. So each cell's first, or the ID of an empty cell, is its head, and heads
// are read as a matrix. Only the others, the tails, have to be added in one by one.

#pragma once

#include <string>

#include "spate/io/input/encode/graph_layout.h"
#include "spate/io/onnx/graph.h"
#include "spate/io/onnx/lookup.h"

namespace spate::exporting {

// Defines these, and returns the list of the graph's inputs. All but the first two are absent from
// a model that has no fields, and the second from one that has no numbers.
//
//   row_count [1]
//   normal_numbers [rows, numbers]
//   head_places, head_weights [rows, fields]
//   tail_places, tail_weights, tail_rows, tail_fields [tails]
//   cross_places [rows * crosses], if it has any
std::string add_preprocessing(Graph& graph, const input::GraphLayout& layout, Lookup& lookup);

}  // namespace spate::exporting
