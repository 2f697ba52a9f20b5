#include "spate/saved/widening.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/scope/scope_monitor.h"

namespace spate {
namespace {

// A label says what a column holds, and is the same in both networks wherever the column lies.
using ColumnLabels = std::vector<uint64_t>;

struct WeightLabels {
  ColumnLabels rows, columns;
};

ColumnLabels numbered(std::string_view name, int64_t count, int64_t salt = 0) {
  const uint64_t seed = hash_of(std::hash<std::string_view>()(name), salt);
  ColumnLabels labels(count);
  for (int64_t i = 0; i < count; ++i) labels[i] = hash_of(seed, i);
  return labels;
}

// Follows the columns through a tape, so that no model has to say how its weights are laid out.
class Labeller {
 public:
  explicit Labeller(const Tape& tape) {
    for (const Tape::Node& node : tape.nodes()) {
      nodes_[&node.value] = &node;
      labels_[&node.value] = labels_of(node);
    }
  }

  // Of each weight whose shape can depend on the input.
  std::map<std::string, WeightLabels> weights;

 private:
  const Tape::Node& node_of(Var var) const { return *nodes_.at(&var.tensor()); }
  const ColumnLabels& of(Var var) const { return labels_.at(&var.tensor()); }

  ColumnLabels side_by_side(std::span<const Var> parts) const {
    ColumnLabels all;
    for (const Var part : parts) all.insert(all.end(), of(part).begin(), of(part).end());
    return all;
  }

  ColumnLabels pairs_of(Var vectors, int64_t dim) const {
    ColumnLabels pairs;
    for (int64_t f = 0; f < vectors.columns(); f += dim) {
      for (int64_t g = 0; g < f; g += dim) pairs.push_back(of(vectors)[f] + of(vectors)[g]);
    }
    return pairs;
  }

  void label_outputs(const Operation& linear, const ColumnLabels& labels) {
    for (const Var weight : std::span(linear.inputs).last(2))
      weights[node_of(weight).name].columns = labels;
  }

  ColumnLabels labels_of(const Tape::Node& node) {
    const auto& [name, inputs, attributes] = node.operation;
    const int64_t columns = node.value.columns();
    const int64_t attribute = attributes.empty() ? 0 : attributes.front().second;
    if (name == "join") return side_by_side(inputs);
    if (name == "dots") return pairs_of(inputs[0], attribute);
    if (name == "slice") {
      const auto part = std::span(of(inputs[0])).subspan(attribute, columns);
      return {part.begin(), part.end()};
    }
    if (name == "linear") {
      const std::string& weight = node_of(inputs[inputs.size() - 2]).name;
      weights[weight].rows = side_by_side(std::span(inputs).first(inputs.size() - 2));
      weights[node_of(inputs.back()).name].rows = {0};
      label_outputs(node.operation, numbered(weight, columns));
      return numbered(weight, columns);
    }
    if (name == "weighted_pairs") {
      const Tape::Node* source = &node_of(inputs[1]);
      while (!source->operation.inputs.empty()) source = &node_of(source->operation.inputs[0]);
      weights[source->name] = {{0}, pairs_of(inputs[0], attribute)};
    }
    // A layer that gates other values, as a cross layer does, has an output for each of those.
    if (name == "multiply" && node_of(inputs[1]).operation.name == "linear")
      label_outputs(node_of(inputs[1]).operation, of(inputs[0]));
    const bool keeps_columns = !inputs.empty() && inputs[0].columns() == columns &&
                               node_of(inputs[0]).operation.name != "input" && name != "pairs" &&
                               name != "weighted_pairs" && name != "sum";
    return keeps_columns ? of(inputs[0]) : numbered(name, columns, attribute);
  }

  std::map<const Tensor*, const Tape::Node*> nodes_;
  std::map<const Tensor*, ColumnLabels> labels_;
};

std::map<std::string, WeightLabels> label_weights(Network& network) {
  const Compute& compute = network.compute();
  std::map<std::string, WeightLabels> weights;
  ScopeMonitor(network.root(), {&compute.stream}).run([&](Scope& scope) {
    Tape tape(compute, scope, network.weights(), Precision::kFp32);
    network.forward(tape.input(compute.empty({0, network.row_layout().width()})),
                    network.empty_batch());
    weights = Labeller(tape).weights;
  });
  return weights;
}

// A label that comes several times goes by its order.
std::vector<int64_t> places_among(const ColumnLabels& old, const ColumnLabels& now) {
  std::unordered_map<uint64_t, std::vector<int64_t>> unused;
  for (int64_t i = std::ssize(now); i-- > 0;) unused[now[i]].push_back(i);
  std::vector<int64_t> places;
  for (const uint64_t label : old) {
    std::vector<int64_t>& found = unused[label];
    ensure(!found.empty(), "the wider network has no place for one of the old one's columns");
    places.push_back(found.back());
    found.pop_back();
  }
  return places;
}

}  // namespace

Widening::Widening(const Recipe& from, const Recipe& to, const Compute& compute)
    : allocator_(compute.allocator) {
  if (from.architecture.fields == to.architecture.fields &&
      from.architecture.numbers == to.architecture.numbers)
    return;
  Network narrow = from.network(compute);
  Network wide = to.network(compute);
  const auto old_labels = label_weights(narrow);
  const auto new_labels = label_weights(wide);
  for (const auto& [name, weight] : wide.weights().save()) {
    const auto old = narrow.weights().all().find(name);
    if (old == narrow.weights().all().end()) {
      added_[name] = weight;
    } else if (old->second.shape() != weight.shape()) {
      ensure(old_labels.contains(name), "the weight {} cannot be widened", name);
      moves_.emplace(
          name,
          Move{weight.shape(), places_among(old_labels.at(name).rows, new_labels.at(name).rows),
               places_among(old_labels.at(name).columns, new_labels.at(name).columns)});
    }
  }
}

// One of another size is left for whatever restores it to refuse.
Tensor Widening::moved(const Tensor& old, const Move& move) const {
  if (old.type() != DType::kFloat32 ||
      old.size() != std::ssize(move.rows) * std::ssize(move.columns))
    return old;
  std::vector<float> values(move.shape.size());
  const int64_t width = move.shape.extents().back();
  const auto from = old.host<const float>();
  for (size_t i = 0;
       const auto [row, column] : std::views::cartesian_product(move.rows, move.columns))
    values[row * width + column] = from[i++];
  return Tensor::of(allocator_, values).reshape(move.shape);
}

NamedTensors Widening::weights(NamedTensors saved) const {
  for (auto& [name, weight] : saved) {
    if (moves_.contains(name)) weight = moved(weight, moves_.at(name));
  }
  saved.insert(added_.begin(), added_.end());
  return saved;
}

NamedTensors Widening::state(NamedTensors saved) const {
  NamedTensors zeros;
  for (auto& [name, tensor] : saved) {
    const size_t at = name.find('@');
    if (at == std::string::npos) continue;
    const size_t start = name.starts_with(kOwnPrefix) ? kOwnPrefix.size() : 0;
    if (const auto move = moves_.find(name.substr(start, at - start)); move != moves_.end())
      tensor = moved(tensor, move->second);
    for (const auto& [weight, first] : added_) {
      const std::string own = name.substr(0, start) + weight + name.substr(at);
      if (zeros.contains(own)) continue;
      zeros[own] = Tensor::of(allocator_, std::vector<float>(first.size())).reshape(first.shape());
    }
  }
  saved.merge(zeros);
  return saved;
}

}  // namespace spate
