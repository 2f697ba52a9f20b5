#include "spate/data/batch_slice.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace spate {
namespace {

// Calls visit(entry, row) for each ID of one field, in order.
template <class Visit>
void for_each_in_field(std::span<const int32_t> offsets, int64_t rows, int64_t fields,
                       int64_t field, Visit visit) {
  if (offsets.empty()) {
    for (int64_t row = 0; row < rows; ++row) visit(row * fields + field, row);
    return;
  }
  for (int64_t row = 0, cell = field; row < rows; ++row, cell += fields) {
    for (int64_t entry = offsets[cell]; entry < offsets[cell + 1]; ++entry) visit(entry, row);
  }
}

// Other cores pulled most of them, so each is fetched some keys ahead.
void gather_keys(std::span<const float> from, std::span<const int32_t> keys, size_t width,
                 std::span<float> to) {
  constexpr size_t kAhead = 16;
  constexpr size_t kAtOnce = 4;  // a copy of a fixed size needs no call
  for (size_t i = 0; i < keys.size(); ++i) {
    const float* const later = &from[keys[std::min(i + kAhead, keys.size() - 1)] * width];
    __builtin_prefetch(later);
    __builtin_prefetch(later + width - 1);
    const float* const row = &from[keys[i] * width];
    size_t j = 0;
    for (; j + kAtOnce <= width; j += kAtOnce) {
      std::memcpy(&to[i * width + j], row + j, kAtOnce * sizeof(float));
    }
    for (; j < width; ++j) to[i * width + j] = row[j];
  }
}

}  // namespace

BatchSlice BatchSlicer::cut(const Batch& batch, const Tensor& rows, int64_t begin, int64_t end,
                            bool for_training) {
  BatchSlice slice = {.batch = {.rows = end - begin}};
  BatchInputs& inputs = slice.batch.inputs;
  // Copies, since views would have every thread count references to one buffer.
  const auto own_rows = [&](const Tensor& all, Tensor& own) {
    if (!all) return;
    const int64_t width = all.size() / batch.rows;
    own = Tensor::of(allocator_,
                     all.host<const float>().subspan(begin * width, (end - begin) * width));
  };
  own_rows(batch.inputs.numbers, inputs.numbers);
  own_rows(batch.inputs.labels, inputs.labels);
  own_rows(batch.inputs.weights, inputs.weights);
  own_rows(batch.inputs.corrections, inputs.corrections);
  if (batch.inputs.twins) inputs.twins = batch.inputs.twins.slice(begin, end);
  if (batch.inputs.places)
    inputs.places = batch.inputs.places.slice(batch.examples(begin), batch.examples(end));
  for (int64_t first = 0; const EventBlock& block : batch.blocks) {
    if (first >= begin && first < end) slice.batch.blocks.push_back(block);
    first += block.events + block.items;
  }
  if (const Tensor& crosses = batch.inputs.crosses) {
    const int64_t width = crosses.size() / batch.rows;
    inputs.crosses = crosses.slice(begin * width, end * width);
    inputs.all_rows = rows;
  }
  if (!batch.latest.empty()) {
    slice.batch.latest.assign(batch.latest.begin() + begin, batch.latest.begin() + end);
  }

  places_.assign(rows.rows(), -1);
  link(batch.inputs.ids, begin, slice);
  const int64_t keys = slice.keys.size();
  gather_keys(rows.host<const float>(), slice.keys.host<const int32_t>(), rows.columns(),
              make<float>(slice.rows, {keys, rows.columns()}));
  if (for_training) transpose(slice);
  for (const int64_t field : histories_) {
    inputs.histories.push_back(
        items_of(slice.batch, fields_, field, keys, for_training, allocator_));
  }
  return slice;
}

void BatchSlicer::link(const Links& ids, int64_t begin, BatchSlice& slice) {
  const int64_t rows = slice.batch.rows;
  Links& own = slice.batch.inputs.ids;
  ByField& by_field = slice.batch.inputs.by_field;

  int64_t first = begin * fields_;
  int64_t entries = rows * fields_;
  std::span<int32_t> offsets;
  if (ids.index.offsets) {
    const auto all = ids.index.offsets.host<const int32_t>().subspan(first, entries + 1);
    offsets = make<int32_t>(own.index.offsets, {entries + 1});
    std::ranges::transform(all, offsets.begin(), [&](int32_t at) { return at - all[0]; });
    first = all[0];
    entries = offsets.back();
  }
  if (ids.weights) own.weights = ids.weights.slice(first, first + entries);

  // One copy is read in order, and then down its columns from this core's cache.
  const auto given = ids.index.values.host<const int32_t>().subspan(first, entries);
  given_.assign(given.begin(), given.end());
  const std::span<const int32_t> positions = given_;
  const std::span<int32_t> places = places_;
  const auto index = make<int32_t>(own.index.values, {entries});
  const auto starts = make<int32_t>(by_field.starts, {fields_ + 1});
  int32_t count = 0;
  for (int64_t field = 0; field < fields_; ++field) {
    const int32_t start = starts[field] = count;
    // Whether a key is new cannot be predicted, so no branch or address depends on it.
    for_each_in_field(offsets, rows, fields_, field, [&](int64_t entry, int64_t /*row*/) {
      int32_t& place = places[positions[entry]];
      const int32_t is_new = place < start ? 1 : 0;
      index[entry] = place = std::max(place, -is_new & count);
      count += is_new;
    });
  }
  starts[fields_] = count;
  const auto keys = make<int32_t>(slice.keys, {count});
  for (int64_t entry = 0; entry < entries; ++entry) keys[index[entry]] = positions[entry];

  by_field.of_row = {{own.index.values}, own.weights};
  const auto ends = make<int32_t>(by_field.of_row.index.offsets, {rows + 1});
  for (int64_t row = 0; row <= rows; ++row) {
    ends[row] = offsets.empty() ? static_cast<int32_t>(row * fields_) : offsets[row * fields_];
  }
}

// A counting sort of the entries by key.
void BatchSlicer::transpose(BatchSlice& slice) {
  const Links& of_row = slice.batch.inputs.by_field.of_row;
  const auto index = of_row.index.values.host<const int32_t>();
  const auto ends = of_row.index.offsets.host<const int32_t>().subspan(1);
  cursors_.assign(slice.keys.size() + 1, 0);
  const std::span<int32_t> cursors = cursors_;
  for (const int32_t key : index) ++cursors[key + 1];
  std::partial_sum(cursors.begin(), cursors.end(), cursors.begin());

  Links& uses = slice.batch.inputs.by_field.rows;
  uses.index.offsets = Tensor::of(allocator_, cursors);
  const auto rows = make<int32_t>(uses.index.values, {std::ssize(index)});
  const auto given = of_row.weights.host<const float>();
  const auto weights =
      of_row.weights ? make<float>(uses.weights, {std::ssize(index)}) : std::span<float>();
  for (int32_t row = 0, entry = 0; const int32_t end : ends) {
    for (; entry < end; ++entry) {
      const int32_t use = cursors[index[entry]]++;
      rows[use] = row;
      if (!weights.empty()) weights[use] = given[entry];
    }
    ++row;
  }
}

std::vector<int64_t> slice_bounds(const Batch& batch, int64_t slices) {
  std::vector<int64_t> allowed = {0};
  for (const EventBlock& block : batch.blocks)
    allowed.push_back(allowed.back() + block.events + block.items);
  if (batch.blocks.empty()) {
    for (const int32_t rows : batch.groups) allowed.push_back(allowed.back() + rows);
  }
  std::vector<int64_t> bounds = {0};
  for (int64_t i = 1; i <= slices; ++i) {
    const int64_t even = batch.rows * i / slices;
    const int64_t bound = allowed.size() == 1 ? even : *std::ranges::lower_bound(allowed, even);
    if (bound > bounds.back()) bounds.push_back(bound);
  }
  return bounds;
}

Tensor places_in(std::span<const int32_t> groups, Allocator& allocator) {
  std::vector<int32_t> places;
  for (int32_t group = 0; const int32_t rows : groups) {
    for (int32_t row = 0; row < rows; ++row)
      places.insert(places.end(), {row, rows - 1 - row, group});
    ++group;
  }
  return Tensor::of(allocator, places).reshape({std::ssize(places) / 3, 3});
}

Items items_of(const Batch& batch, int64_t fields, int64_t field, int64_t keys, bool for_training,
               Allocator& allocator) {
  const Links& ids = batch.inputs.ids;
  const auto positions = ids.index.values.host<const int32_t>();
  const auto id_weights = ids.weights.host<const float>();

  std::vector<int32_t> of_item, rows, ends(batch.rows + 1);
  std::vector<float> weights;
  for_each_in_field(ids.index.offsets.host<const int32_t>(), batch.rows, fields, field,
                    [&](int64_t entry, int64_t row) {
                      of_item.push_back(positions[entry]);
                      rows.push_back(static_cast<int32_t>(row));
                      weights.push_back(id_weights.empty() ? 1 : id_weights[entry]);
                      ++ends[row + 1];
                    });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<int32_t> order(of_item.size());
  std::ranges::iota(order, 0);
  const auto of = [&](const auto& values) { return Tensor::of(allocator, values); };
  Items items = {.keys = {{of(of_item)}},
                 .rows = {{of(rows)}, of(weights)},
                 .of_row = {{of(order), of(ends)}, of(weights)}};
  if (!for_training) return items;

  std::vector<int32_t> cursors(keys + 1);
  for (const int32_t key : of_item) ++cursors[key + 1];
  std::partial_sum(cursors.begin(), cursors.end(), cursors.begin());
  items.of_key.index.offsets = of(cursors);
  for (int32_t item = 0; const int32_t key : of_item) order[cursors[key]++] = item++;
  items.of_key.index.values = of(order);
  return items;
}

}  // namespace spate
