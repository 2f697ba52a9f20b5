#include "spate/assess/row_sample.h"

#include <algorithm>
#include <cmath>

#include "spate/base/random.h"
#include "spate/io/input/encode/collate.h"

namespace spate {
namespace {

int64_t rows_that_fit(const Schema& schema) {
  constexpr double kMostValues = 1 << 22;
  auto values = static_cast<double>(schema.fields() + schema.numbers());
  for (const SchemaColumn& column : schema.columns) values += column.mean_length - 1;
  return std::llround(std::ceil(kMostValues / std::max(values, 1.0)));
}

}  // namespace

RowSample::RowSample(const Schema& schema, int64_t most_rows, Allocator& allocator)
    : allocator_(allocator),
      fields_(schema.fields()),
      numbers_(schema.numbers()),
      targets_(std::ssize(schema.targets)),
      most_rows_(std::min(most_rows, rows_that_fit(schema))) {
  crosses_ = schema.crosses;
  for (const auto& [list, candidate] : schema.histories()) histories_.push_back(list);
}

void RowSample::add(const Batch& batch) {
  has_lists_ = has_lists_ || batch.inputs.ids.index.offsets;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const uint64_t lot = hash_of(0x5A3B1E, seen_++);
    if (size() < most_rows_) {
      heap_.emplace_back(lot, rows_.size());
      rows_.emplace_back();
    } else if (lot < heap_.front().first) {
      std::ranges::pop_heap(heap_);
    } else {
      continue;
    }
    Row& kept = rows_[heap_.back().second];
    kept.lot = heap_.back().first = lot;
    copy_row(batch, row, kept);
    std::ranges::push_heap(heap_);
  }
}

void RowSample::copy_row(const Batch& batch, int64_t from, Row& to) const {
  const auto assign = [](std::vector<float>& values, const Tensor& all, int64_t first, int64_t n) {
    const auto start = all.host<const float>().begin() + first;
    values.assign(start, start + n);
  };
  const BatchInputs& inputs = batch.inputs;
  assign(to.numbers, inputs.numbers, from * numbers_, numbers_);
  assign(to.labels, inputs.labels, from * targets_, targets_);
  to.weight = inputs.weights ? inputs.weights.host<const float>()[from] : 1;

  int64_t first = from * fields_;
  int64_t count = fields_;
  to.starts.clear();
  if (const Tensor& offsets = inputs.ids.index.offsets) {
    const auto starts = offsets.host<const int32_t>().subspan(first, fields_ + 1);
    for (const int32_t start : starts) to.starts.push_back(start - starts.front());
    first = starts.front();
    count = to.starts.back();
    assign(to.key_weights, inputs.ids.weights, first, count);
  }
  const auto keys = batch.keys.keys.host<const uint64_t>();
  to.keys.resize(count);
  std::ranges::transform(inputs.ids.index.values.host<const int32_t>().subspan(first, count),
                         to.keys.begin(), [&](int32_t position) { return keys[position]; });
}

void RowSample::finish() {
  heap_.clear();
  std::ranges::sort(rows_, {}, &Row::lot);
}

Batch RowSample::batch(int64_t first, int64_t end, const Feature* shuffled) const {
  const Feature none;
  const Feature& taken = shuffled != nullptr ? *shuffled : none;
  input::Block block;
  std::vector<input::RowPlace> places;
  std::vector<uint64_t> keys;
  std::vector<float> numbers;
  const auto add_cell = [&](const Row& row, int64_t field) {
    if (!has_lists_) return keys.push_back(row.keys[field]);
    const bool flat = row.starts.empty();
    const int64_t last = flat ? field + 1 : row.starts[field + 1];
    for (int64_t i = flat ? field : row.starts[field]; i < last; ++i) {
      keys.push_back(row.keys[i]);
      block.key_weights.push_back(flat ? 1 : row.key_weights[i]);
    }
    block.offsets.push_back(static_cast<int32_t>(keys.size()));
  };

  if (has_lists_) block.offsets = {0};
  for (int64_t at = first; at < end; ++at) {
    const Row& own = rows_[at];
    const Row& next = rows_[(at + 1) % size()];
    for (int64_t i = 0; i < fields_; ++i) add_cell(taken.fields.holds(i) ? next : own, i);
    for (int64_t i = 0; i < numbers_; ++i) {
      numbers.push_back((taken.numbers.holds(i) ? next : own).numbers[i]);
    }
    block.labels.insert(block.labels.end(), own.labels.begin(), own.labels.end());
    block.weights.push_back(own.weight);
    places.push_back({0, static_cast<int32_t>(at - first)});
  }
  block.keys = Tensor::of(allocator_, keys);
  block.numbers = Tensor::of(allocator_, numbers);

  // Only training needs to know a key's namespace.
  const input::RowShape shape = {.spaces = std::vector<uint16_t>(fields_),
                                 .numbers = numbers_,
                                 .targets = targets_,
                                 .histories = histories_,
                                 .crosses = crosses_};
  return input::Collator(shape, input::Collator::Need::kKeys, allocator_)
      .collate(std::span(&block, 1), places);
}

}  // namespace spate
