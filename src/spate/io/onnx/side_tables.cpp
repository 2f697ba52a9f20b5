#include "spate/io/onnx/side_tables.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "spate/io/input/join/side_table.h"

namespace spate::exporting {
namespace {

// A binary search, which defines NAME_rows. The keys are padded to a power of two.
void search_side_table(Graph& graph, const std::string& name, const input::SideTable& table,
                       int64_t cell) {
  const auto signed_key = [&](int64_t row) { return static_cast<int64_t>(table.keys()[row]); };
  std::vector<int64_t> rows(table.keys().size());
  std::ranges::iota(rows, 0);
  std::ranges::sort(rows, {}, signed_key);
  std::vector<int64_t> keys(std::bit_ceil(rows.size() + 1), std::numeric_limits<int64_t>::max());
  std::ranges::transform(rows, keys.begin(), signed_key);
  rows.push_back(table.missing_row());
  const int64_t reach = std::ssize(keys);
  const std::string sorted = graph.list("side_keys", std::move(keys));

  graph.add(R"({0}_start = Gather<axis = 1>(start_grid, {1})
               {0}_is_given = Gather<axis = 1>(is_filled, {1})
               {0}_padded = Pad(keys, one_more)
               {0}_key = Gather({0}_padded, {0}_start)
               {0}_below{2} = Expand({3}, row_count))",
            name, graph.scalar(cell), reach, graph.scalar<int64_t>(-1));
  for (int64_t step = reach / 2; step >= 1; step /= 2) {
    graph.add(R"({0}_probe{1} = Add({0}_below{2}, {3})
                 {0}_probed{1} = GatherElements({4}, {0}_probe{1})
                 {0}_is_below{1} = Less({0}_probed{1}, {0}_key)
                 {0}_below{1} = Where({0}_is_below{1}, {0}_probe{1}, {0}_below{2}))",
              name, step, 2 * step, graph.scalar(step), sorted);
  }
  graph.add(R"({0}_nearest = Add({0}_below1, one)
               {0}_nearest_key = GatherElements({1}, {0}_nearest)
               {0}_nearest_row = GatherElements({2}, {0}_nearest)
               {0}_is_same = Equal({0}_nearest_key, {0}_key)
               {0}_is_known = And({0}_is_same, {0}_is_given)
               {0}_rows = Where({0}_is_known, {0}_nearest_row, {3}))",
            name, sorted, graph.list("side_rows", std::move(rows)),
            graph.scalar<int64_t>(table.missing_row()));
}

// Each row takes its list's first item as its head. The others are tails, and a tail's row is the
// number of rows whose tails have ended by its position.
void add_joined_lists(Graph& graph, const std::string& name, const std::string& rows,
                      const input::SideColumn& kept, std::vector<int64_t> places, int64_t field) {
  const std::string offsets =
      graph.list("side_offsets", std::vector<int64_t>(kept.offsets.begin(), kept.offsets.end()));
  graph.add(R"({0}_firsts = Gather({2}, {1})
               {0}_heads = Unsqueeze({0}_firsts, at_1)
               {0}_places = Gather({3}, {0}_heads)
               {0}_weights = Gather({4}, {0}_heads)

               {0}_next_rows = Add({1}, one)
               {0}_stops = Gather({2}, {0}_next_rows)
               {0}_lengths = Sub({0}_stops, {0}_firsts)
               {0}_counts = Sub({0}_lengths, one)
               {0}_ends = CumSum({0}_counts, zero)
               {0}_padded_counts = Pad({0}_counts, one_more)
               {0}_total = ReduceSum({0}_padded_counts)
               {0}_boundaries = Add({0}_total, one)
               {0}_no_ends = Expand(zero, {0}_boundaries)
               {0}_marks = Expand(one, row_count)
               {0}_ends_here = ScatterElements<reduction = "add">({0}_no_ends, {0}_ends, {0}_marks)
               {0}_ended = CumSum({0}_ends_here, zero)
               {0}_tail_rows = Slice({0}_ended, at_0, at_last)

               {0}_last = Squeeze({0}_total)
               {0}_positions = Range(zero, {0}_last, one)
               {0}_row_shifts = Sub({0}_stops, {0}_ends)
               {0}_shifts = Gather({0}_row_shifts, {0}_tail_rows)
               {0}_items = Add({0}_positions, {0}_shifts)
               {0}_tail_places = Gather({3}, {0}_items)
               {0}_tail_weights = Gather({4}, {0}_items)
               {0}_tail_fields = Expand({5}, {0}_total))",
            name, rows, offsets, graph.list("side_places", std::move(places)),
            graph.list("side_weights", kept.weights), graph.scalar(field));
}

}  // namespace

void search_side_tables(Graph& graph, const input::GraphLayout& layout) {
  const size_t first_cell = layout.cells.size() - layout.joins.size();
  for (size_t join = 0; join < layout.joins.size(); ++join) {
    search_side_table(graph, fmt::format("side{}", join), input::table_of(layout.joins[join]),
                      static_cast<int64_t>(first_cell + join));
  }
}

JoinedValues add_joined_column(Graph& graph, const input::GraphLayout& layout, size_t joined,
                               const Lookup& lookup) {
  const SchemaColumn& column = *layout.joined[joined].column;
  const auto& fields = layout.joined[joined].fields;
  const input::SideTable& table = input::table_of(layout.joins[*column.join]);
  const input::SideColumn& kept = table.columns().at(column.name);
  const int64_t table_rows = table.missing_row() + 1;
  const std::string rows = fmt::format("side{}_rows", *column.join);
  JoinedValues values = {.prefix = fmt::format("side_column{}", joined),
                         .has_numbers = !kept.numbers.empty(),
                         .has_heads = !fields.empty(),
                         .has_tails = !kept.offsets.empty()};

  if (values.has_numbers) {
    const std::string numbers =
        graph.streamed("side_numbers", DType::kFloat32, {table_rows, std::ssize(column.scales)},
                       [&kept](TakeBytes take) { take(std::as_bytes(std::span(kept.numbers))); });
    graph.add("{}_numbers = Gather({}, {})", values.prefix, numbers, rows);
  }
  std::vector<int64_t> places(kept.keys.size());
  std::ranges::transform(kept.keys, places.begin(),
                         [&](uint64_t key) { return lookup.place_of(key); });
  if (values.has_tails) {
    add_joined_lists(graph, values.prefix, rows, kept, std::move(places), fields.front().index);
  } else if (values.has_heads) {
    graph.add(R"({0}_places = Gather({1}, {2})
                 {0}_shape = Shape({0}_places)
                 {0}_weights = Expand(unit_weight, {0}_shape))",
              values.prefix,
              graph.tensor("side_places", std::move(places), {table_rows, std::ssize(fields)}),
              rows);
  }
  if (!values.has_heads || layout.crosses.empty()) return values;
  const std::vector<int64_t> keys(kept.keys.begin(), kept.keys.end());
  if (values.has_tails) {  // a list is never crossed
    graph.add("{0}_keys = Identity({0}_places)", values.prefix);
  } else {
    graph.add("{}_keys = Gather({}, {})", values.prefix,
              graph.tensor("side_ids", keys, {table_rows, std::ssize(fields)}), rows);
  }
  return values;
}

}  // namespace spate::exporting
