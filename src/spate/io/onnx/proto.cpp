// From a graph to the bytes of an ONNX file, through libonnx.

#include <onnx/defs/parser.h>

#include "spate/base/error.h"
#include "spate/io/onnx/graph.h"

namespace spate::exporting {
namespace {

// The oldest set that has LayerNormalization, so that old runtimes can load the file.
constexpr std::string_view kVersions = R"(<ir_version: 8, opset_import: ["" : 17]>)";

onnx::TensorProto::DataType type_of(DType type) {
  if (type == DType::kFloat32) return onnx::TensorProto::FLOAT;
  if (type == DType::kFloat64) return onnx::TensorProto::DOUBLE;
  ensure(type == DType::kInt64, "an exported graph has no tensors of {}", type);
  return onnx::TensorProto::INT64;
}

void set_entry(onnx::StringStringEntryProto* entry, const std::string& key,
               const std::string& value) {
  entry->set_key(key);
  entry->set_value(value);
}

void fill(onnx::TensorProto& proto, const Initializer& tensor, const std::string& external_data) {
  proto.set_name(tensor.name);
  proto.set_data_type(type_of(tensor.type));
  for (const int64_t extent : tensor.extents) proto.add_dims(extent);
  if (tensor.offset) {
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    set_entry(proto.add_external_data(), "location", external_data);
    set_entry(proto.add_external_data(), "offset", std::to_string(*tensor.offset));
    set_entry(proto.add_external_data(), "length", std::to_string(tensor.bytes()));
    return;
  }
  std::string& raw = *proto.mutable_raw_data();
  raw.reserve(tensor.bytes());
  tensor.read([&](std::span<const std::byte> bytes) {
    raw.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
}

}  // namespace

void serialize(const Graph& graph, const std::string& external_data, TakeBytes take) {
  const std::string text =
      fmt::format("{}\nspate {} {{\n{}}}", kVersions, graph.signature, graph.nodes);
  onnx::ModelProto model;
  const onnx::Common::Status parsed = onnx::OnnxParser::Parse(model, text.c_str());
  ensure(parsed.IsOK(), "the exported graph does not parse: {}", parsed.ErrorMessage());

  model.set_producer_name("Spate");
  model.set_producer_version(SPATE_VERSION);
  for (const auto& [key, value] : graph.metadata) set_entry(model.add_metadata_props(), key, value);
  for (const Initializer& tensor : graph.initializers) {
    fill(*model.mutable_graph()->add_initializer(), tensor, external_data);
  }
  std::string bytes;
  ensure(model.SerializeToString(&bytes), "the exported graph is too large for one file");
  take(std::as_bytes(std::span(bytes)));
}

}  // namespace spate::exporting
