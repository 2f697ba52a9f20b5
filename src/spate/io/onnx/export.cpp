#include "spate/io/onnx/export.h"

#include <nlohmann/json.hpp>

#include <ranges>
#include <set>
#include <string>

#include "spate/io/input/encode/graph_layout.h"
#include "spate/io/onnx/operations.h"
#include "spate/io/onnx/preprocessing.h"

namespace spate {
namespace {

// What an exported file says about its inputs and outputs, for the programs that feed it: a JSON
// object, which docs/serving.md describes. Its keys are a promise: add, but never rename.
std::string describe_graph(const Schema& schema, const input::GraphLayout& layout,
                           const std::string& digest) {
  using Json = nlohmann::json;
  Json keys = Json::array();
  for (const auto& [own, field] : layout.cells) {
    const bool is_join_key = field.index >= layout.fields;
    const SchemaColumn column =
        is_join_key ? SchemaColumn{.name = own->name,
                                   .kind = SchemaColumn::Kind::kId,
                                   .spelling = layout.joins[field.index - layout.fields].spelling}
                    : *own;
    keys.push_back({{"column", column.name},
                    {"kind", column.is_text() ? "text" : format_as(column.kind)},
                    {"is_join_key", is_join_key},
                    {"presence", format_as(column.presence)},
                    {"namespace", field.space},
                    {"seed", fmt::format("{:016x}", field.seed)},  // too large for a JSON number
                    {"spelling", format_as(column.spelling)},
                    {"is_list", column.is_list()},
                    {"separator", column.separator},
                    {"weight_separator", column.weight_separator}});
  }
  Json numbers = Json::array();
  for (const auto* values : {&layout.numbers, &layout.times}) {
    for (const auto& [column, item, fields, index] : *values) {
      numbers.push_back({{"column", column->name},
                         {"kind", values == &layout.times ? "time" : "number"},
                         {"item", item},
                         {"presence", format_as(column->presence)},
                         {"spelling", format_as(column->spelling)},
                         {"is_list", column->is_list()},
                         {"separator", column->separator}});
    }
  }
  Json scores = Json::array();
  for (const Target& target : schema.targets) {
    scores.push_back(
        {{"column", target.name}, {"kind", target.is_regression() ? "amount" : "label"}});
  }
  const Json all = {
      {"version", 1}, {"digest", digest}, {"keys", keys}, {"numbers", numbers}, {"scores", scores}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Each objective scores all columns, and its own are kept.
void add_scores(exporting::Graph& graph, std::string_view outputs, const ModelToExport& model) {
  const std::vector<Target>& targets = model.schema.targets;
  const auto of_each = [&](std::string_view name, auto value_of) {
    return graph.list(name,
                      targets | std::views::transform(value_of) | std::ranges::to<std::vector>());
  };
  graph.add(R"(corrected = Add({}, {})
               raw = Cast<to = 11>(corrected)
               target_means = Identity({})
               target_deviations = Identity({}))",
            outputs, graph.scalar(model.logit_offset), of_each("means", &Target::mean),
            of_each("deviations", &Target::deviation));
  std::string scores = "raw";
  for (std::set<std::string_view> done; const Target& target : targets) {
    const Objective& objective = *target.objective;
    if (!done.insert(objective.name).second) continue;
    const auto is_its = [&](const Target& any) { return int64_t{any.objective == &objective}; };
    graph.add(fmt::runtime(objective.onnx_score), objective.name);
    graph.add(R"(is_{0} = Cast<to = 9>({1})
                 with_{0} = Where(is_{0}, {0}, {2}))",
              objective.name, of_each("columns", is_its), scores);
    scores = fmt::format("with_{}", objective.name);
  }
  graph.add("scores = Cast<to = 1>({})", scores);
}

}  // namespace

OnnxFiles::Written export_onnx(const ModelToExport& model, OnnxFiles& files) {
  const input::GraphLayout layout(model.schema);
  exporting::Graph graph;
  exporting::Lookup lookup(graph, model.table);
  const std::string inputs = add_preprocessing(graph, layout, lookup);
  const std::string outputs = add_network(graph, model.network, lookup);
  if (const Architecture& shape = model.network.architecture(); shape.towers) {
    graph.add("vector = Gather({}, {})", outputs, graph.scalar<int64_t>(-1));
    graph.signature = fmt::format("({}) => (float[{}] vector)", inputs, shape.dim);
  } else {
    add_scores(graph, outputs, model);
    graph.signature =
        fmt::format("({}) => (float[rows, {}] scores)", inputs, model.schema.targets.size());
  }
  graph.metadata = {{"spate", describe_graph(model.schema, layout, model.digest)}};
  return files.write(std::move(graph));
}

}  // namespace spate
