#include "spate/io/input/encode/collate.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "spate/base/error.h"
#include "spate/base/part.h"
#include "spate/base/text.h"
#include "spate/data/slice.h"

namespace spate::input {
namespace {

void check_size(int64_t entries) {
  if (entries >= std::numeric_limits<int32_t>::max()) {
    throw InputError("a batch would hold {} IDs, which is too many. Pass a smaller --batch-size",
                     format_count(entries));
  }
}

// Copies one row of a block's tensor for each place. They are scattered over a window far larger
// than the cache, so each is fetched some rows ahead.
template <class T>
void gather_rows(std::span<const Block> blocks, Tensor Block::* tensor, int64_t width,
                 std::span<const RowPlace> rows, std::span<T> out) {
  constexpr size_t kAhead = 12;
  constexpr int64_t kPerCacheLine = 64 / sizeof(T);
  std::vector<const T*> sources(blocks.size());
  std::ranges::transform(blocks, sources.begin(), [&](const Block& block) {
    return (block.*tensor).host<const T>().data();
  });
  const auto start_of = [&](size_t i) { return sources[rows[i].block] + rows[i].row * width; };
  for (size_t i = 0; i < rows.size() && width > 0; ++i) {
    const T* later = start_of(std::min(i + kAhead, rows.size() - 1));
    for (int64_t at = 0; at < width; at += kPerCacheLine) __builtin_prefetch(later + at);
    __builtin_prefetch(later + width - 1);
    std::copy_n(start_of(i), width, out.begin() + i * width);
  }
}

// Calls visit(entry, row, field) for each ID of a batch, in order.
template <class Visit>
void for_each_id(const Batch& batch, int64_t fields, Visit visit) {
  const auto offsets = batch.inputs.ids.index.offsets.host<const int32_t>();
  for (int64_t row = 0; row < batch.rows; ++row) {
    const int64_t first = row * fields;
    if (offsets.empty()) {
      for (int64_t field = 0; field < fields; ++field) visit(first + field, row, field);
      continue;
    }
    for (int64_t field = 0; field < fields; ++field) {
      for (int64_t i = offsets[first + field]; i < offsets[first + field + 1]; ++i) {
        visit(i, row, field);
      }
    }
  }
}

}  // namespace

Batch Collator::collate(std::span<const Block> blocks, std::span<const RowPlace> rows) {
  Batch batch{.rows = std::ssize(rows)};
  gather_values(blocks, rows, batch.inputs);
  const auto is_ragged = [&](RowPlace place) { return !blocks[place.block].offsets.empty(); };
  if (std::ranges::any_of(rows, is_ragged)) {
    gather_lists(blocks, rows, batch.inputs.ids);
  } else {
    check_size(batch.rows * fields_);
    gathered_.resize(batch.rows * fields_);
    gather_rows(blocks, &Block::keys, fields_, rows, std::span(gathered_));
  }

  const auto positions = make<int32_t>(batch.inputs.ids.index.values, {std::ssize(gathered_)});
  const auto distinct = deduplicator_.run(gathered_, positions);
  group_keys(distinct, positions, make<uint64_t>(batch.keys.keys, {std::ssize(distinct)}));
  batch.keys.grouped = true;
  name_spaces(batch);
  if (for_training_) transpose(batch);
  for (const int64_t field : shape_.histories) {
    batch.inputs.histories.push_back(
        items_of(batch, fields_, field, std::ssize(distinct), for_training_, allocator_));
  }
  return batch;
}

void Collator::gather_values(std::span<const Block> blocks, std::span<const RowPlace> rows,
                             BatchInputs& inputs) const {
  gather_rows(blocks, &Block::numbers, shape_.numbers, rows,
              make<float>(inputs.numbers, {std::ssize(rows), shape_.numbers}));
  const auto gather = [&](std::vector<float> Block::* member, int64_t width, Tensor& tensor) {
    if (rows.empty() || (blocks[rows[0].block].*member).empty()) return;
    auto out = make<float>(tensor, {std::ssize(rows) * width}).begin();
    for (const auto [block, row] : rows) {
      for (int64_t i = 0; i < width; ++i) *out++ = (blocks[block].*member)[row * width + i];
    }
  };
  gather(&Block::labels, shape_.targets, inputs.labels);
  gather(&Block::weights, 1, inputs.weights);
}

void Collator::gather_lists(std::span<const Block> blocks, std::span<const RowPlace> rows,
                            Links& ids) {
  int64_t total = 0;
  for (const auto [block, row] : rows) {
    total += blocks[block].first_key((row + 1) * fields_) - blocks[block].first_key(row * fields_);
  }
  check_size(total);
  gathered_.resize(total);
  const auto weights = make<float>(ids.weights, {total});
  auto offset = make<int32_t>(ids.index.offsets, {std::ssize(rows) * fields_ + 1}).begin();

  int64_t end = 0;
  for (const RowPlace place : rows) {
    const Block& block = blocks[place.block];
    const int64_t cell = place.row * fields_;
    const int64_t first = block.first_key(cell);
    const int64_t count = block.first_key(cell + fields_) - first;
    for (int64_t field = 0; field < fields_; ++field) {
      *offset++ = static_cast<int32_t>(end + block.first_key(cell + field) - first);
    }
    std::copy_n(block.keys.host<const uint64_t>().begin() + first, count, gathered_.begin() + end);
    if (block.key_weights.empty()) {
      std::fill_n(weights.begin() + end, count, 1.0F);
    } else {
      std::copy_n(block.key_weights.begin() + first, count, weights.begin() + end);
    }
    end += count;
  }
  *offset = static_cast<int32_t>(end);
}

// A counting sort of the keys by group, which `positions` follows.
void Collator::group_keys(std::span<const uint64_t> keys, std::span<int32_t> positions,
                          std::span<uint64_t> grouped) {
  std::array<int32_t, kKeyGroups> next = {};
  cursors_.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) ++next[cursors_[i] = key_group(keys[i])];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
  for (size_t i = 0; i < keys.size(); ++i) {
    cursors_[i] = next[cursors_[i]]++;
    grouped[cursors_[i]] = keys[i];
  }
  for (int32_t& position : positions) position = cursors_[position];
}

void Collator::name_spaces(Batch& batch) const {
  const auto positions = batch.inputs.ids.index.values.host<const int32_t>();
  const auto spaces = make<uint16_t>(batch.keys.spaces, {batch.keys.keys.size()});
  for_each_id(batch, fields_, [&](int64_t entry, int64_t /*row*/, int64_t field) {
    spaces[positions[entry]] = shape_.spaces[field];
  });
}

// A counting sort of the entries by key.
void Collator::transpose(Batch& batch) {
  const Links& ids = batch.inputs.ids;
  const auto positions = ids.index.values.host<const int32_t>();
  const auto id_weights = ids.weights.host<const float>();
  const auto labels = batch.inputs.labels.host<const float>();
  const int64_t keys = batch.keys.keys.size();

  cursors_.assign(keys, 0);
  for (const int32_t position : positions) ++cursors_[position];
  std::ranges::transform(cursors_, make<float>(batch.keys.shows, {keys}).begin(),
                         [](int32_t count) { return static_cast<float>(count); });
  Links& uses = batch.inputs.uses;
  const auto offsets = make<int32_t>(uses.index.offsets, {keys + 1});
  offsets[0] = 0;
  std::partial_sum(cursors_.begin(), cursors_.end(), offsets.begin() + 1);
  std::ranges::copy(offsets.first(keys), cursors_.begin());

  const auto cells = make<int32_t>(uses.index.values, {std::ssize(positions)});
  const auto weights =
      ids.weights ? make<float>(uses.weights, {std::ssize(positions)}) : std::span<float>();
  const auto clicks = make<float>(batch.keys.clicks, {keys});
  std::ranges::fill(clicks, 0.0F);
  for_each_id(batch, fields_, [&](int64_t entry, int64_t row, int64_t field) {
    const int32_t use = cursors_[positions[entry]]++;
    cells[use] = static_cast<int32_t>(row * fields_ + field);
    if (!weights.empty()) weights[use] = id_weights[entry];
    if (labels[row * shape_.targets] > 0) ++clicks[positions[entry]];
  });
}

}  // namespace spate::input
