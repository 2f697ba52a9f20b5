#include "spate/io/onnx/preprocessing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "spate/io/input/encode/key_lists.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/encode/number_coder.h"
#include "spate/io/input/encode/vector_coder.h"
#include "spate/io/onnx/side_tables.h"

namespace spate::exporting {
namespace {

using input::GraphLayout;
using Field = GraphLayout::Field;

class Preprocessing {
 public:
  Preprocessing(Graph& graph, const GraphLayout& layout, Lookup& lookup)
      : graph_(graph), layout_(layout), lookup_(lookup) {}

  void add() {
    graph_.add("row_count = Shape<end = 1>(numbers)");
    if (!layout_.cells.empty()) add_cells();
    add_vectors();
    if (!scalars_.empty()) add_numbers();
    if (!layout_.times.empty()) add_times();
    add_joined();
    if (!numbers_.empty())
      join_columns("normal_numbers", numbers_, number_order_, std::ssize(number_order_));
    if (layout_.fields == 0) return;
    layout_.cells.empty() ? add_no_tails() : join_tails();
    join_columns("head_places", places_, order_, layout_.fields);
    join_columns("head_weights", weights_, order_, layout_.fields);
    if (!layout_.crosses.empty()) add_crosses();
  }

 private:
  template <class Items, class Get>
  std::string each(std::string_view hint, const Items& items, Get get) {
    std::vector<std::remove_cvref_t<decltype(get(items.front()))>> values(items.size());
    std::ranges::transform(items, values.begin(), get);
    return graph_.list(hint, std::move(values));
  }

  int64_t empty_place(const Field& field) const {
    return lookup_.place_of(input::key_of("", field.seed));
  }

  void add_cells() {
    graph_.add(R"(zero = Constant<value = int64 {{0}}>()
                  one = Constant<value = int64 {{1}}>()
                  at_0 = Constant<value_ints = [0]>()
                  at_1 = Constant<value_ints = [1]>()
                  at_last = Constant<value_ints = [-1]>()
                  one_more = Constant<value_ints = [0, 1]>()
                  unit_weight = Constant<value_float = 1.0>())");
    lookup_.search("keys", "key_places");
    find_cells();
    weigh_keys();
    take_heads();
    take_tails();
  }

  // A key's cell is the number of cells that have ended by its position. The Reshape refuses
  // offsets that are not as many as the rows of `numbers` call for.
  void find_cells() {
    graph_.add(R"(offset_count = Shape(offsets)
                  starts = Slice(offsets, at_0, at_last)
                  ends = Slice(offsets, at_1, offset_count)
                  counts = Sub(ends, starts)
                  cell_count = Shape(counts)
                  grid = Concat<axis = 0>(row_count, {})
                  start_grid = Reshape<allowzero = 1>(starts, grid)
                  count_grid = Reshape<allowzero = 1>(counts, grid)

                  key_count = Shape(keys)
                  boundary_count = Add(key_count, one)
                  no_ends = Expand(zero, boundary_count)
                  end_marks = Expand(one, cell_count)
                  ends_here = ScatterElements<reduction = "add">(no_ends, ends, end_marks)
                  ended = CumSum(ends_here, zero)
                  key_cells = Slice(ended, at_0, at_last))",
               graph_.ints({std::ssize(layout_.cells)}));
  }

  // As hash_lists() does.
  void weigh_keys() {
    if (layout_.weighted) {
      graph_.add(R"(given_sizes = Abs(weights)
                    excess = Div(given_sizes, {0})
                    log_excess = Log(excess)
                    growth = Add(log_excess, unit_weight)
                    tamed_sizes = Mul(growth, {0})
                    is_large = Greater(given_sizes, {0})
                    sizes = Where(is_large, tamed_sizes, given_sizes)
                    weight_signs = Sign(weights)
                    unpooled = Mul(sizes, weight_signs)
                    no_totals = ConstantOfShape(cell_count)
                    totals = ScatterElements<reduction = "add">(no_totals, key_cells, sizes)
                    total_grid = Reshape<allowzero = 1>(totals, grid))",
                 graph_.scalar(input::kLargestLinearWeight));
    } else {
      graph_.add(R"(unpooled = Identity(unit_weight)
                    total_grid = Cast<to = 1>(count_grid))");
    }
    const auto is_mean = [](const GraphLayout::Cell& cell) {
      return cell.column->sum ? 0.0F : 1.0F;
    };
    graph_.add(R"(mean_totals = Mul(total_grid, {})
                  is_averaged = Greater(mean_totals, {})
                  divisor_grid = Where(is_averaged, mean_totals, unit_weight)
                  divisors = Reshape(divisor_grid, at_last)
                  key_divisors = GatherElements(divisors, key_cells)
                  key_weights = Div(unpooled, key_divisors))",
               each("is_mean", layout_.cells, is_mean), graph_.scalar(0.0F));
  }

  // Empty cells at the end start just past the last key.
  void take_heads() {
    const auto empty = [&](const GraphLayout::Cell& cell) { return empty_place(cell.field); };
    graph_.add(R"(is_filled = Greater(count_grid, zero)
                  padded_places = Pad(key_places, one_more)
                  padded_weights = Pad(key_weights, one_more)
                  first_places = Gather(padded_places, start_grid)
                  first_weights = Gather(padded_weights, start_grid)
                  cell_places = Where(is_filled, first_places, {})
                  cell_weights = Where(is_filled, first_weights, unit_weight))",
               each("empty_places", layout_.cells, empty));
    places_.emplace_back("cell_places");
    if (!layout_.crosses.empty()) {
      const auto empty_key = [](const GraphLayout::Cell& cell) {
        return static_cast<int64_t>(input::key_of("", cell.field.seed));
      };
      graph_.add(R"(padded_keys = Pad(keys, one_more)
                    first_keys = Gather(padded_keys, start_grid)
                    cell_keys = Where(is_filled, first_keys, {}))",
                 each("empty_keys", layout_.cells, empty_key));
      keys_.emplace_back("cell_keys");
    }
    weights_.emplace_back("cell_weights");
    for (const GraphLayout::Cell& cell : layout_.cells) order_.push_back(cell.field.index);
  }

  void take_tails() {
    const auto field = [](const GraphLayout::Cell& cell) { return cell.field.index; };
    graph_.add(R"(last_position = Squeeze(key_count)
                  positions = Range(zero, last_position, one)
                  key_starts = GatherElements(starts, key_cells)
                  is_tail = Greater(positions, key_starts)
                  cell_tail_places = Compress(key_places, is_tail)
                  cell_tail_weights = Compress(key_weights, is_tail)
                  tail_cells = Compress(key_cells, is_tail)
                  cell_tail_rows = Div(tail_cells, {0})
                  tail_columns = Mod(tail_cells, {0})
                  cell_tail_fields = Gather({1}, tail_columns))",
               graph_.scalar<int64_t>(std::ssize(layout_.cells)),
               each("cell_fields", layout_.cells, field));
  }

  void join_tails() {
    for (const std::string_view part : {"places", "weights", "rows", "fields"}) {
      std::string names = fmt::format("cell_tail_{}", part);
      for (const std::string& prefix : joined_tails_)
        names += fmt::format(", {}_tail_{}", prefix, part);
      graph_.add("tail_{} = Concat<axis = 0>({})", part, names);
    }
  }

  void add_no_tails() {
    graph_.add(R"(tail_places = Identity({})
                  tail_rows = Identity(tail_places)
                  tail_fields = Identity(tail_places)
                  tail_weights = Cast<to = 1>(tail_places))",
               graph_.ints({}));
  }

  void add_number_columns(std::string name, int64_t first, size_t count) {
    numbers_.push_back(std::move(name));
    number_order_.resize(number_order_.size() + count);
    std::ranges::iota(std::span(number_order_).last(count), first);
  }

  // As VectorCoder does. It leaves the other numbers in `scalars_`.
  void add_vectors() {
    constexpr auto kMost = static_cast<float>(input::kMostDeviations);
    for (int64_t at = 0; at < std::ssize(layout_.numbers); ++at) {
      const GraphLayout::Value& number = layout_.numbers[at];
      if (number.column->kind != SchemaColumn::Kind::kVector) {
        scalars_.push_back(number);
        scalar_columns_.push_back(at);
      } else if (number.item == 0) {
        const input::VectorCoder coder(number.column->scales);
        const std::string name = fmt::format("vector{}", at);
        graph_.add(R"({0}_raw = {1}
                      {0}_floats = Cast<to = 1>({0}_raw)
                      {0}_is_missing = IsNaN({0}_floats)
                      {0}_centred = Sub({0}_floats, {2})
                      {0}_deviations = Mul({0}_centred, {3})
                      {0}_clipped = Clip({0}_deviations, {4}, {5})
                      {0} = Where({0}_is_missing, {6}, {0}_clipped))",
                   name, graph_.columns("numbers", at, at + std::ssize(coder.means)),
                   graph_.list("means", coder.means), graph_.scalar(coder.factor),
                   graph_.scalar(-kMost), graph_.scalar(kMost), graph_.scalar(0.0F));
        add_number_columns(name, number.index, coder.means.size());
      }
    }
  }

  void add_joined() {
    search_side_tables(graph_, layout_);
    for (size_t i = 0; const auto& [column, fields, first_number] : layout_.joined) {
      const JoinedValues values = add_joined_column(graph_, layout_, i++, lookup_);
      if (values.has_numbers)
        add_number_columns(values.prefix + "_numbers", first_number, column->scales.size());
      if (values.has_tails) joined_tails_.push_back(values.prefix);
      if (!values.has_heads) continue;
      places_.push_back(values.prefix + "_places");
      keys_.push_back(values.prefix + "_keys");
      weights_.push_back(values.prefix + "_weights");
      for (const Field& field : fields) order_.push_back(field.index);
    }
  }

  // As normalise() does.
  void add_numbers() {
    const auto scales = [&](std::string_view hint, double NumberScale::* part) {
      return each(hint, scalars_, [&](const GraphLayout::Value& number) {
        return number.column->scales[number.item].*part;
      });
    };
    graph_.add(R"(raw_numbers = Gather<axis = 1>(numbers, {})
                  is_missing = IsNaN(raw_numbers)
                  magnitudes = Abs(raw_numbers)
                  in_units = Div(magnitudes, {})
                  finite_units = Min(in_units, {})
                  from_one = Add(finite_units, {})
                  logarithms = Log(from_one)
                  number_signs = Sign(raw_numbers)
                  compressed = Mul(logarithms, number_signs)
                  centred = Sub(compressed, {})
                  deviations = Div(centred, {})
                  clipped = Clip(deviations, {}, {})
                  filled = Where(is_missing, {}, clipped)
                  normal_scalars = Cast<to = 1>(filled))",
               graph_.ints(scalar_columns_), scales("units", &NumberScale::unit),
               graph_.scalar(std::numeric_limits<double>::max()), graph_.scalar(1.0),
               scales("means", &NumberScale::mean), scales("spreads", &NumberScale::deviation),
               graph_.scalar(-input::kMostDeviations), graph_.scalar(input::kMostDeviations),
               graph_.scalar(0.0));
    numbers_.emplace_back("normal_scalars");
    for (const GraphLayout::Value& number : scalars_) number_order_.push_back(number.index);
    if (!scalars_.front().fields.empty()) add_buckets();
  }

  // As bucket_of() does. Columns with fewer edges have some that no number is above.
  void add_buckets() {
    const auto edges_of = [](const GraphLayout::Value& number) -> const std::vector<double>& {
      return number.column->scales[number.item].edges;
    };
    size_t most = 1;
    for (const auto& number : scalars_) most = std::max(most, edges_of(number).size());
    std::vector<double> edges;
    std::vector<Field> fields;
    for (const auto& number : scalars_) {
      edges.insert(edges.end(), edges_of(number).begin(), edges_of(number).end());
      fields.push_back(number.fields.front());
      edges.resize(fields.size() * most, std::numeric_limits<double>::infinity());
    }
    const auto width = static_cast<int64_t>(most);
    graph_.add(R"(upright = Unsqueeze(raw_numbers, {0})
                  is_above = Greater(upright, {1})
                  passed = Cast<to = 7>(is_above)
                  buckets = ReduceSum<keepdims = 0>(passed, {0}))",
               graph_.ints({2}), graph_.tensor("edges", edges, {std::ssize(fields), width}));
    add_indexed("buckets", "is_missing", fields, width + 1);
  }

  // As Moment does. 1970 began on a Thursday.
  void add_times() {
    graph_.add(R"(raw_times = {0}
                  is_unknown = IsNaN(raw_times)
                  seconds = Where(is_unknown, {1}, raw_times)
                  in_days = Div(seconds, {2})
                  days = Floor(in_days)
                  whole_days = Cast<to = 7>(days)
                  from_monday = Add(whole_days, {3})
                  in_week = Mod(from_monday, {4})
                  weekdays = Add(in_week, {5}))",
               graph_.columns("numbers", std::ssize(layout_.numbers), layout_.numbers_per_row()),
               graph_.scalar(0.0), graph_.scalar(kDay), graph_.scalar<int64_t>(3),
               graph_.scalar<int64_t>(7), graph_.scalar<int64_t>(1));
    std::vector<Field> weekdays, hours;
    std::vector<int64_t> timed;
    for (const GraphLayout::Value& time : layout_.times) {
      if (time.fields.size() > 1) {
        timed.push_back(std::ssize(weekdays));
        hours.push_back(time.fields[1]);
      }
      weekdays.push_back(time.fields[0]);
    }
    add_indexed("weekdays", "is_unknown", weekdays, 1 + 7);
    if (hours.empty()) return;
    graph_.add(R"(midnights = Mul(days, {0})
                  since_midnight = Sub(seconds, midnights)
                  in_hours = Div(since_midnight, {1})
                  all_hours = Cast<to = 7>(in_hours)
                  hours = Gather<axis = 1>(all_hours, {2})
                  has_no_hour = Gather<axis = 1>(is_unknown, {2}))",
               graph_.scalar(kDay), graph_.scalar(kDay / 24), graph_.ints(timed));
    add_indexed("hours", "has_no_hour", hours, 24);
  }

  // Fields whose keys are those of indices below `count`, so that their rows can be found now.
  void add_indexed(std::string_view indices, std::string_view missing,
                   const std::vector<Field>& fields, int64_t count) {
    std::vector<int64_t> starts, places;
    std::vector<int64_t> keys;
    for (const Field& field : fields) {
      starts.push_back(std::ssize(keys));
      for (int64_t index = 0; index < count; ++index)
        keys.push_back(static_cast<int64_t>(input::key_of_index(index, field.seed)));
      keys.push_back(static_cast<int64_t>(input::key_of("", field.seed)));
      order_.push_back(field.index);
    }
    for (const int64_t key : keys) places.push_back(lookup_.place_of(key));
    graph_.add(R"({0}_or_empty = Where({1}, {2}, {0})
                  {0}_entries = Add({0}_or_empty, {3})
                  {0}_places = Gather({4}, {0}_entries)
                  {0}_shape = Shape({0})
                  {0}_weights = Expand({5}, {0}_shape))",
               indices, missing, graph_.scalar(count), graph_.list("starts", starts),
               graph_.list("places", places), graph_.scalar(1.0F));
    if (!layout_.crosses.empty()) {
      graph_.add("{0}_keys = Gather({1}, {0}_entries)", indices, graph_.list("keys", keys));
      keys_.push_back(fmt::format("{}_keys", indices));
    }
    places_.push_back(fmt::format("{}_places", indices));
    weights_.push_back(fmt::format("{}_weights", indices));
  }

  // As key_of_cross() does.
  void add_crosses() {
    join_columns("head_keys", keys_, order_, layout_.fields);
    std::vector<int64_t> numbers(layout_.crosses.size());
    std::ranges::iota(numbers, 0);
    graph_.add(R"(first_crossed = Gather<axis = 1>(head_keys, {})
                  second_crossed = Gather<axis = 1>(head_keys, {})
                  crossed_halves = Div(first_crossed, {})
                  crossed_thirds = Div(second_crossed, {})
                  crossed_sums = Add(crossed_halves, crossed_thirds)
                  crossed_hashes = Add(crossed_sums, {})
                  crossed_slots = Mod(crossed_hashes, {})
                  signed_crossed_slots = Sub(crossed_slots, {})
                  cross_key_grid = Mul(signed_crossed_slots, {})
                  cross_keys = Reshape(cross_key_grid, {}))",
               each("firsts", layout_.crosses, std::mem_fn(&Cross::first)),
               each("seconds", layout_.crosses, std::mem_fn(&Cross::second)),
               graph_.scalar<int64_t>(2), graph_.scalar<int64_t>(3), graph_.ints(numbers),
               graph_.scalar(input::kCrossKeys), graph_.scalar(input::kCrossKeys / 2),
               graph_.scalar(input::kCrossKeyGap), graph_.ints({-1}));
    lookup_.search("cross_keys", "cross_places");
  }

  // Side by side, and then the first `count` in the model's order. `order` has each one's place.
  void join_columns(std::string_view name, const std::vector<std::string>& parts,
                    const std::vector<int64_t>& order, int64_t count) {
    std::vector<int64_t> sources(order.size());
    for (int64_t source = 0; const int64_t place : order) sources[place] = source++;
    graph_.add("joined_{} = Concat<axis = 1>({})", name, fmt::join(parts, ", "));
    if (std::ranges::is_sorted(sources) && std::ssize(sources) == count) {
      graph_.add("{0} = Identity(joined_{0})", name);
    } else {
      sources.resize(count);
      graph_.add("{0} = Gather<axis = 1>(joined_{0}, {1})", name, graph_.ints(sources));
    }
  }

  static constexpr double kDay = 86'400;

  Graph& graph_;
  const GraphLayout& layout_;
  Lookup& lookup_;
  // The matrices of heads so far, and the field of each of their columns.
  std::vector<std::string> places_;
  std::vector<std::string> weights_;
  std::vector<std::string> keys_;  // only defined for a model with crosses
  std::vector<int64_t> order_;
  // Likewise of normalised numbers.
  std::vector<std::string> numbers_;
  std::vector<int64_t> number_order_;
  // The numbers that are not of a vector, and their columns in the input.
  std::vector<GraphLayout::Value> scalars_;
  std::vector<int64_t> scalar_columns_;
  std::vector<std::string> joined_tails_;  // the prefixes of their names
};

}  // namespace

std::string add_preprocessing(Graph& graph, const GraphLayout& layout, Lookup& lookup) {
  Preprocessing(graph, layout, lookup).add();
  return fmt::format("int64[items] keys, int64[cells_and_1] offsets, {}double[rows, {}] numbers",
                     layout.weighted ? "float[items] weights, " : "", layout.numbers_per_row());
}

}  // namespace spate::exporting
