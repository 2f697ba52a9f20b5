// The middle of an exported graph: one walk over a tape, with ONNX's form of each operation.

#pragma once

#include <string>

#include "spate/io/onnx/graph.h"
#include "spate/io/onnx/lookup.h"
#include "spate/models/network.h"

namespace spate::exporting {

// Adds the network after add_preprocessing(), and returns the name of its outputs, [rows, targets].
std::string add_network(Graph& graph, Network& network, Lookup& lookup);

}  // namespace spate::exporting
