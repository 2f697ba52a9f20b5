#include "spate/io/input/encode/collate.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "spate/base/error.h"
#include "spate/base/part.h"
#include "spate/base/text.h"
#include "spate/data/batch_slice.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/schema.h"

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

// Calls visit(position, row) for each crossed ID of a batch.
template <class Visit>
void for_each_cross(const Batch& batch, Visit visit) {
  const auto positions = batch.inputs.crosses.host<const int32_t>();
  if (positions.empty()) return;
  const int64_t crosses = std::ssize(positions) / batch.rows;
  for (int64_t row = 0; row < batch.rows; ++row) {
    for (int64_t i = 0; i < crosses; ++i) visit(positions[row * crosses + i], row);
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

  const int64_t ids = std::ssize(gathered_);
  add_crosses(batch);
  Tensor all;
  const auto positions = make<int32_t>(all, {std::ssize(gathered_)});
  batch.inputs.ids.index.values = all.slice(0, ids);
  if (!shape_.crosses.empty()) batch.inputs.crosses = all.slice(ids, all.size());
  const auto distinct = deduplicator_.run(gathered_, positions);
  group_keys(distinct, positions, batch);
  if (need_ != Need::kKeys) count(batch);
  if (need_ == Need::kUses) transpose(batch);
  for (const int64_t field : shape_.histories) {
    batch.inputs.histories.push_back(
        items_of(batch, fields_, field, std::ssize(distinct), need_ == Need::kUses, allocator_));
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

// Their keys follow those of the IDs. Should a cell have several, its first counts.
void Collator::add_crosses(const Batch& batch) {
  const auto offsets = batch.inputs.ids.index.offsets.host<const int32_t>();
  check_size(std::ssize(gathered_) + batch.rows * std::ssize(shape_.crosses));
  for (int64_t row = 0; row < batch.rows; ++row) {
    const auto key = [&, first = row * fields_](int64_t field) {
      return gathered_[offsets.empty() ? first + field : offsets[first + field]];
    };
    for (int64_t number = 0; const auto& [first, second] : shape_.crosses) {
      gathered_.push_back(key_of_cross(key(first), key(second), number++));
    }
  }
}

// A counting sort of the keys by group. The IDs follow them, and name their spaces.
void Collator::group_keys(std::span<const uint64_t> distinct, std::span<int32_t> positions,
                          Batch& batch) {
  const int64_t keys = std::ssize(distinct);
  const auto grouped = make<uint64_t>(batch.keys.keys, {keys});
  std::array<int32_t, kKeyGroups> next = {};
  cursors_.resize(keys);
  const std::span<int32_t> places = cursors_;
  std::ranges::transform(distinct, places.begin(), key_group);
  for (const int32_t group : places) ++next[group];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
  for (int32_t& place : places) place = next[place]++;
  for (int64_t i = 0; i < keys; ++i) grouped[places[i]] = distinct[i];
  batch.keys.grouped = true;

  const auto spaces = make<uint16_t>(batch.keys.spaces, {keys});
  for (int32_t& position : positions) position = places[position];
  for_each_id(batch, fields_, [&](int64_t entry, int64_t /*row*/, int64_t field) {
    spaces[positions[entry]] = shape_.spaces[field];
  });
  for_each_cross(batch, [&](int32_t position, int64_t /*row*/) { spaces[position] = kCrossSpace; });
}

void Collator::count(Batch& batch) {
  const int64_t keys = batch.keys.keys.size();
  const auto positions = batch.inputs.ids.index.values.host<const int32_t>();
  const auto labels = batch.inputs.labels.host<const float>();
  counts_.assign(keys, 0);
  const std::span<uint64_t> counts = counts_;
  const int64_t targets = shape_.targets;
  for_each_id(batch, fields_, [=](int64_t entry, int64_t row, int64_t /*field*/) {
    counts[positions[entry]] += uint64_t{labels[row * targets] > 0} << 32 | 1;
  });
  for_each_cross(batch, [=](int32_t position, int64_t row) {
    counts[position] += uint64_t{labels[row * targets] > 0} << 32 | 1;
  });
  const auto shows = make<float>(batch.keys.shows, {keys});
  const auto clicks = make<float>(batch.keys.clicks, {keys});
  for (int64_t i = 0; i < keys; ++i) {
    shows[i] = static_cast<float>(static_cast<int32_t>(counts[i]));
    clicks[i] = static_cast<float>(static_cast<int32_t>(counts[i] >> 32));
  }
}

// A counting sort of the entries by key.
void Collator::transpose(Batch& batch) {
  const Links& ids = batch.inputs.ids;
  const auto positions = ids.index.values.host<const int32_t>();
  const auto id_weights = ids.weights.host<const float>();
  Links& uses = batch.inputs.uses;
  const auto offsets = make<int32_t>(uses.index.offsets, {batch.keys.keys.size() + 1});
  std::ranges::fill(offsets, 0);
  for (const int32_t position : positions) ++offsets[position + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  cursors_.assign(offsets.begin(), offsets.end());

  const auto cells = make<int32_t>(uses.index.values, {std::ssize(positions)});
  const auto weights =
      ids.weights ? make<float>(uses.weights, {std::ssize(positions)}) : std::span<float>();
  for_each_id(batch, fields_, [&](int64_t entry, int64_t row, int64_t field) {
    const int32_t use = cursors_[positions[entry]]++;
    cells[use] = static_cast<int32_t>(row * fields_ + field);
    if (!weights.empty()) weights[use] = id_weights[entry];
  });
}

}  // namespace spate::input
