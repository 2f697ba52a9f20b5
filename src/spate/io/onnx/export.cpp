#include "spate/io/onnx/export.h"

#include "spate/io/onnx/metadata.h"
#include "spate/io/onnx/operations.h"
#include "spate/io/onnx/preprocessing.h"

namespace spate {
namespace {

// As Target::score() does.
void add_scores(exporting::Graph& graph, std::string_view outputs, const ModelToExport& model) {
  std::vector<int64_t> is_amount;
  std::vector<double> deviations, means;
  for (const Target& target : model.schema.targets) {
    is_amount.push_back(target.is_amount ? 1 : 0);
    deviations.push_back(target.deviation);
    means.push_back(target.mean);
  }
  graph.add(R"(corrected = Add({}, {})
               precise = Cast<to = 11>(corrected)
               probabilities = Sigmoid(precise)
               from_mean = Mul(precise, {})
               amounts = Add(from_mean, {})
               is_amount = Cast<to = 9>({})
               precise_scores = Where(is_amount, amounts, probabilities)
               scores = Cast<to = 1>(precise_scores))",
            outputs, graph.scalar(model.logit_offset), graph.list("deviations", deviations),
            graph.list("means", means), graph.ints(is_amount));
}

}  // namespace

OnnxFiles::Written export_onnx(const ModelToExport& model, OnnxFiles& files) {
  const input::GraphLayout layout(model.schema);
  exporting::Graph graph;
  exporting::Lookup lookup(graph, model.table);
  const std::string inputs = add_preprocessing(graph, layout, lookup);
  add_scores(graph, add_network(graph, model.network, lookup), model);
  graph.signature =
      fmt::format("({}) => (float[rows, {}] scores)", inputs, model.schema.targets.size());
  graph.metadata = {{"spate", exporting::describe_graph(model.schema, layout, model.digest)}};
  return files.write(std::move(graph));
}

}  // namespace spate
