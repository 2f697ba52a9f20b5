#include "spate/io/onnx/operations.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "spate/base/error.h"

namespace spate::exporting {
namespace {

// In the text of an operation {0} is its output, with which the names of its own values start.
class TapeExporter {
 public:
  TapeExporter(Graph& graph, const Tape& tape, Lookup& lookup, int64_t fields)
      : graph_(graph), tape_(tape), lookup_(lookup), fields_(fields) {}

  void run() {
    using Write = void (TapeExporter::*)();
    static const std::map<std::string_view, Write> kOperations = {
        {"add", &TapeExporter::add},
        {"attention", &TapeExporter::attention},
        {"blend", &TapeExporter::blend},
        {"constant", &TapeExporter::constant},
        {"crossed", &TapeExporter::crossed},
        {"dots", &TapeExporter::dots},
        {"for_each_item", &TapeExporter::for_each_item},
        {"for_each_member", &TapeExporter::for_each_member},
        {"group_sum", &TapeExporter::group_sum},
        {"item_vectors", &TapeExporter::item_vectors},
        {"join", &TapeExporter::join},
        {"linear", &TapeExporter::linear},
        {"mean", &TapeExporter::mean},
        {"multiply", &TapeExporter::multiply},
        {"normalize", &TapeExporter::normalize},
        {"pairs", &TapeExporter::pairs},
        {"parameter", &TapeExporter::parameter},
        {"pool", &TapeExporter::pool},
        {"pool_items", &TapeExporter::pool_items},
        {"row_dots", &TapeExporter::row_dots},
        {"scale", &TapeExporter::scale},
        {"slice", &TapeExporter::slice},
        {"softmax", &TapeExporter::softmax},
        {"subtract", &TapeExporter::subtract},
        {"sum", &TapeExporter::sum},
        {"weighted_pairs", &TapeExporter::weighted_pairs},
    };
    for (const Tape::Node& node : tape_.nodes()) {
      node_ = &node;
      out_ = fmt::format("{}{}", node.operation.name, names_.size());
      // Runtimes are unsure of matrices without columns, so those are left out. The one input is
      // the table's rows, which its users read for themselves.
      if (node.value.columns() > 0 && node.operation.name != "input") {
        const auto known = kOperations.find(node.operation.name);
        ensure(known != kOperations.end(), "the operation {} has no form in ONNX",
               node.operation.name);
        (this->*known->second)();
      }
      names_[&node.value] = out_;
    }
  }

  const std::string& name_of(Var var) const { return names_.at(&var.tensor()); }

 private:
  const std::vector<Var>& inputs() const { return node_->operation.inputs; }
  const std::string& in(size_t i = 0) const { return name_of(inputs()[i]); }
  int64_t columns() const { return node_->value.columns(); }

  int64_t attribute(std::string_view name) const {
    const auto& all = node_->operation.attributes;
    const auto found = std::ranges::find(all, name, [](const auto& each) { return each.first; });
    ensure(found != all.end(), "the operation {} has no {}", node_->operation.name, name);
    return found->second;
  }

  // The first constant on a network's tape is its numbers.
  void constant() {
    ensure(!std::exchange(has_numbers_, true), "only the numbers can be a constant in ONNX");
    out_ = "normal_numbers";
  }

  void parameter() {
    const Tensor value = node_->value;
    if (value.size() == 0) return;
    const auto extents = value.shape().extents();
    out_ = graph_.streamed("parameter", DType::kFloat32, {extents.begin(), extents.end()},
                           [=](TakeBytes take) { take(value.bytes()); });
  }

  void add() { graph_.add("{} = Add({}, {})", out_, in(0), in(1)); }
  void subtract() { graph_.add("{} = Sub({}, {})", out_, in(0), in(1)); }
  void multiply() { graph_.add("{} = Mul({}, {})", out_, in(0), in(1)); }
  void softmax() { graph_.add("{} = Softmax({})", out_, in()); }
  void join() { concat(out_, inputs()); }

  void scale() {
    const auto factor = std::bit_cast<float>(static_cast<int32_t>(attribute("bits")));
    graph_.add("{} = Mul({}, {})", out_, in(), graph_.scalar(factor));
  }

  void mean() {
    const auto names = inputs() | std::views::transform([&](Var term) { return name_of(term); });
    graph_.add("{} = Mean({})", out_, fmt::join(names, ", "));
  }

  void slice() {
    const int64_t first = attribute("first");
    graph_.add("{} = {}", out_, graph_.columns(in(), first, first + columns()));
  }

  void sum() {
    if (inputs()[0].columns() == 0) return zeros(out_);
    graph_.add("{} = ReduceSum({}, {})", out_, in(), graph_.ints({1}));
  }

  void row_dots() {
    graph_.add(R"({0}_products = Mul({1}, {2})
                  {0} = ReduceSum({0}_products, {3}))",
               out_, in(0), in(1), graph_.ints({1}));
  }

  void normalize() {
    graph_.add("{} = LayerNormalization<epsilon = {:e}>({}, {})", out_, kernel::Normalize::kEpsilon,
               in(), graph_.list("gain", std::vector<float>(columns(), 1)));
  }

  void linear() {
    const size_t parts = inputs().size() - 2;
    if (inputs()[parts].rows() == 0) {
      zeros(out_ + "_zeros");
      graph_.add("{0}_sum = Add({0}_zeros, {1})", out_, in(parts + 1));
    } else {
      concat(out_ + "_in", std::span(inputs()).first(parts));
      graph_.add("{0}_sum = Gemm({0}_in, {1}, {2})", out_, in(parts), in(parts + 1));
    }
    graph_.add("{0} = {1}({0}_sum)", out_, attribute("relu") != 0 ? "Relu" : "Identity");
  }

  void blend() {
    const int64_t parts = std::ssize(inputs()) - 1;
    std::vector<std::string> terms;
    for (int64_t i = 0; i < parts; ++i) {
      graph_.add(R"({0}_weight = {1}
                    {0} = Mul({2}, {0}_weight))",
                 terms.emplace_back(fmt::format("{}_{}", out_, i)),
                 graph_.columns(in(parts), i, i + 1), in(i));
    }
    graph_.add("{} = Sum({})", out_, fmt::join(terms, ", "));
  }

  void pairs() {
    if (inputs()[0].columns() == 0) return zeros(out_);
    split_vectors();
    graph_.add(R"({0}_sum = ReduceSum<keepdims = 0>({0}_vectors, {1})
                  {0}_square = Mul({0}_sum, {0}_sum)
                  {0}_each_square = Mul({0}_vectors, {0}_vectors)
                  {0}_squares = ReduceSum<keepdims = 0>({0}_each_square, {1})
                  {0}_twice = Sub({0}_square, {0}_squares)
                  {0} = Mul({0}_twice, {2}))",
               out_, graph_.ints({1}), graph_.scalar(0.5F));
  }

  // The weights become a triangular matrix, whose zeros are the one that follows them.
  void weighted_pairs() {
    const int64_t pairs = inputs()[1].columns();
    if (pairs == 0) return zeros(out_);
    const int64_t fields = split_vectors();
    std::vector<int64_t> places;
    for (int64_t f = 0; f < fields; ++f) {
      for (int64_t g = 0; g < fields; ++g) places.push_back(g < f ? kernel::pair_of(f, g) : pairs);
    }
    graph_.add(R"({0}_weights = Reshape({1}, {2})
                  {0}_padded = Pad({0}_weights, {3})
                  {0}_triangle = Gather({0}_padded, {4})
                  {0}_turned = Transpose<perm = [0, 2, 1]>({0}_vectors)
                  {0}_columns = Reshape({0}_turned, {5})
                  {0}_mixed = MatMul({0}_columns, {0}_triangle)
                  {0}_products = Mul({0}_mixed, {0}_columns)
                  {0}_sums = ReduceSum({0}_products, {6})
                  {0} = Reshape({0}_sums, {7}))",
               out_, in(1), graph_.ints({-1}), graph_.ints({0, 1}),
               graph_.tensor("pairs", places, {fields, fields}), graph_.ints({-1, fields}),
               graph_.ints({1}), graph_.ints({-1, columns()}));
  }

  void dots() {
    const int64_t fields = split_vectors();
    std::vector<int64_t> below_diagonal;
    for (int64_t f = 0; f < fields; ++f) {
      for (int64_t g = 0; g < f; ++g) below_diagonal.push_back(f * fields + g);
    }
    graph_.add(R"({0}_turned = Transpose<perm = [0, 2, 1]>({0}_vectors)
                  {0}_square = MatMul({0}_vectors, {0}_turned)
                  {0}_all = Reshape({0}_square, {1})
                  {0} = Gather<axis = 1>({0}_all, {2}))",
               out_, graph_.ints({-1, fields * fields}), graph_.ints(below_diagonal));
  }

  void pool() {
    const int64_t width = attribute("width");
    const std::string& table = lookup_.columns(attribute("first"), width);
    graph_.add(R"({0}_rows = Gather({1}, head_places)
                  {0}_scales = Unsqueeze(head_weights, {2})
                  {0}_scaled = Mul({0}_rows, {0}_scales)
                  {0}_heads = Reshape({0}_scaled, {3})
                  {0}_tails = Gather({1}, tail_places)
                  {0}_row_starts = Mul(tail_rows, {4})
                  {0}_cells = Add({0}_row_starts, tail_fields))",
               out_, table, graph_.ints({2}), graph_.ints({-1, width}), graph_.scalar(fields_));
    add_into(out_ + "_pooled", out_ + "_heads", out_ + "_tails", "tail_weights", out_ + "_cells");
    graph_.add("{0} = Reshape({0}_pooled, {1})", out_, graph_.ints({-1, columns()}));
  }

  void crossed() {
    graph_.add(R"({0}_rows = Gather({1}, cross_places)
                  {0} = Reshape({0}_rows, {2}))",
               out_, lookup_.columns(attribute("first"), attribute("width")),
               graph_.ints({-1, columns()}));
  }

  void item_vectors() {
    const std::string list = items();
    graph_.add("{} = Gather({}, {}_places)", out_, lookup_.columns(attribute("first"), columns()),
               list);
  }

  void for_each_item() {
    const std::string list = items();
    graph_.add("{} = Gather({}, {}_rows)", out_, in(), list);
  }

  void pool_items() {
    const std::string list = items();
    zeros(out_ + "_zeros");
    add_into(out_, out_ + "_zeros", in(), list + "_weights", list + "_rows");
  }

  // In these three, the graph's rows are one group.

  void group_sum() { graph_.add("{} = ReduceSum({}, {})", out_, in(), graph_.ints({0})); }

  void for_each_member() {
    zeros(out_ + "_zeros");
    graph_.add("{0} = Add({0}_zeros, {1})", out_, in());
  }

  // A pair of rows that is out of reach takes its bias from a column that follows the window.
  void attention() {
    const int64_t heads = inputs()[1].rows();
    const int64_t window = inputs()[1].columns();
    const int64_t dim = columns() / heads;
    for (int64_t part = 0; const char* order : {"1, 0, 2", "1, 2, 0", "1, 0, 2"}) {
      graph_.add(R"({0}_columns{1} = {2}
                    {0}_heads{1} = Reshape({0}_columns{1}, {3})
                    {0}_part{1} = Transpose<perm = [{4}]>({0}_heads{1}))",
                 out_, part, graph_.columns(in(), part * columns(), (part + 1) * columns()),
                 graph_.ints({-1, heads, dim}), order);
      ++part;
    }
    graph_.add(R"({0}_count = Squeeze(row_count)
                  {0}_earlier = Range({1}, {0}_count, {2})
                  {0}_later = Unsqueeze({0}_earlier, {3})
                  {0}_distances = Sub({0}_later, {0}_earlier)
                  {0}_is_ahead = Less({0}_distances, {1})
                  {0}_behind = Min({0}_distances, {4})
                  {0}_places = Where({0}_is_ahead, {4}, {0}_behind)
                  {0}_padded = Pad({5}, {6}, {7})
                  {0}_bias = Gather<axis = 1>({0}_padded, {0}_places)
                  {0}_products = MatMul({0}_part0, {0}_part1)
                  {0}_scaled = Mul({0}_products, {8})
                  {0}_scores = Add({0}_scaled, {0}_bias)
                  {0}_shares = Softmax({0}_scores)
                  {0}_mixed = MatMul({0}_shares, {0}_part2)
                  {0}_rows = Transpose<perm = [1, 0, 2]>({0}_mixed)
                  {0} = Reshape({0}_rows, {9}))",
               out_, graph_.scalar<int64_t>(0), graph_.scalar<int64_t>(1), graph_.ints({1}),
               graph_.scalar(window), in(1), graph_.ints({0, 0, 0, 1}),
               graph_.scalar(kernel::LogPartition::kNever),
               graph_.scalar(kernel::Heads{heads, dim}.scale()), graph_.ints({-1, columns()}));
  }

  // What follows is shared by the operations.

  void zeros(std::string_view name) {
    graph_.add(R"({0}_shape = Concat<axis = 0>(row_count, {1})
                  {0} = ConstantOfShape({0}_shape))",
               name, graph_.ints({columns()}));
  }

  void concat(std::string_view name, std::span<const Var> parts) {
    std::vector<std::string_view> names;
    for (const Var part : parts) {
      if (part.columns() > 0) names.emplace_back(name_of(part));
    }
    graph_.add("{} = {}({})", name, names.size() == 1 ? "Identity" : "Concat<axis = 1>",
               fmt::join(names, ", "));
  }

  // Defines OUT_vectors, the input as [rows, fields, dim], and returns the number of fields.
  int64_t split_vectors() {
    const int64_t dim = attribute("dim");
    const int64_t fields = inputs()[0].columns() / dim;
    graph_.add("{}_vectors = Reshape({}, {})", out_, in(), graph_.ints({-1, fields, dim}));
    return fields;
  }

  // `base`, with each row of `terms` times its weight added to the row that it names.
  void add_into(std::string_view name, std::string_view base, std::string_view terms,
                std::string_view weights, std::string_view rows) {
    graph_.add(R"({0}_factors = Unsqueeze({3}, {5})
                  {0}_terms = Mul({2}, {0}_factors)
                  {0}_extents = Shape({0}_terms)
                  {0}_target = Unsqueeze({4}, {5})
                  {0}_targets = Expand({0}_target, {0}_extents)
                  {0} = ScatterElements<reduction = "add">({1}, {0}_targets, {0}_terms))",
               name, base, terms, weights, rows, graph_.ints({1}));
  }

  // The name that starts those of the _places, _weights and _rows of the items of this operation's
  // field: its heads, and then its tails.
  std::string items() {
    const int64_t field = attribute("field");
    std::string name = fmt::format("field{}", field);
    if (!listed_.insert(field).second) return name;
    graph_.add(R"({0}_head_places = Gather<axis = 1>(head_places, {1})
                  {0}_head_weights = Gather<axis = 1>(head_weights, {1})
                  {0}_row_count = Squeeze(row_count)
                  {0}_head_rows = Range({2}, {0}_row_count, {3})
                  {0}_is_tail = Equal(tail_fields, {1}))",
               name, graph_.scalar(field), graph_.scalar<int64_t>(0), graph_.scalar<int64_t>(1));
    for (const std::string_view part : {"places", "weights", "rows"}) {
      graph_.add(R"({0}_tail_{1} = Compress(tail_{1}, {0}_is_tail)
                    {0}_{1} = Concat<axis = 0>({0}_head_{1}, {0}_tail_{1}))",
                 name, part);
    }
    return name;
  }

  Graph& graph_;
  const Tape& tape_;
  Lookup& lookup_;
  const int64_t fields_;

  const Tape::Node* node_ = nullptr;  // the one being written
  std::string out_;
  std::map<const Tensor*, std::string> names_;
  std::set<int64_t> listed_;
  bool has_numbers_ = false;
};

}  // namespace

std::string add_network(Graph& graph, Network& network, Lookup& lookup) {
  // A step over no rows records every operation, and every shape but for its rows.
  Scope scope;
  Tape tape(network.compute(), scope, network.weights(), Precision::kFp32);
  const Var rows = tape.input(network.compute().empty({0, network.row_layout().width()}));
  const Var outputs = network.forward(rows, network.empty_batch());

  TapeExporter walk(graph, tape, lookup, network.architecture().fields);
  walk.run();
  return walk.name_of(outputs);
}

}  // namespace spate::exporting
